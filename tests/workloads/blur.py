"""A nine-tap filter over a shared tile with halos."""

import jax.numpy as jnp
import numpy as np

KERNEL = "blur"
SIZES = {"test": 1024, "cpu": 8_000_000, "gpu": 200_000_000}
PYTHON = r"""
from numba import cuda, float32

R = 4
WIDTH = 256 + 2 * R

@cuda.jit
def blur(y, x, w, n):
    tile = cuda.shared.array(WIDTH, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    tile[t + R] = x[i]
    if t < R:
        tile[t] = x[i - R] if i >= R else float32(0)
        tile[t + R + 256] = x[i + 256] if i + 256 < n else float32(0)
    cuda.syncthreads()
    acc = float32(0)
    for k in range(2 * R + 1):
        acc += w[k] * tile[t + k]
    y[i] = acc
"""
CUDA = r"""
constexpr int R = 4;
__global__ void blur(float* y, const float* x, const float* w, int n) {
    __shared__ float tile[256 + 2 * R];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t + R] = x[i];
    if (t < R) {
        tile[t] = i >= R ? x[i - R] : 0.0f;
        tile[t + R + 256] = i + 256 < n ? x[i + 256] : 0.0f;
    }
    __syncthreads();
    float acc = 0.0f;
    for (int k = 0; k <= 2 * R; ++k) acc += w[k] * tile[t + k];
    y[i] = acc;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros(n, np.float32), rng.random(n, np.float32), rng.random(9, np.float32), np.int32(n)]
    return {"grid": (n // 256,), "block": (256,)}, args


def tensor(y, x, w, n):
    padded = jnp.pad(x, 4)
    return {0: sum(w[k] * padded[k : k + x.size] for k in range(9))}
