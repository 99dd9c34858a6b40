"""A shared-memory tree sum, then one atomic add a block."""

import jax.numpy as jnp
import numpy as np

KERNEL = "self_dot"
SIZES = {"test": 1000, "cpu": 8_000_003, "gpu": 200_000_003}
RTOL = 2e-3
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def self_dot(out, x, n):
    part = cuda.shared.array(256, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] * x[i] if i < n else float32(0)
    cuda.syncthreads()
    s = cuda.blockDim.x // 2
    while s > 0:
        if t < s:
            part[t] += part[t + s]
        cuda.syncthreads()
        s //= 2
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""
CUDA = r"""
__global__ void self_dot(float* out, const float* x, int n) {
    __shared__ float part[256];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = i < n ? x[i] * x[i] : 0.0f;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s >>= 1) {
        if (t < s) part[t] += part[t + s];
        __syncthreads();
    }
    if (t == 0) atomicAdd(out, part[0]);
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros(1, np.float32), rng.random(n, np.float32), np.int32(n)]
    return {"grid": (-(-n // 256),), "block": (256,)}, args


def tensor(out, x, n):
    return {0: out + jnp.sum(x * x)}
