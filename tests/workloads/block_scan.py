"""An inclusive prefix sum of each block, by doubling steps."""

import jax.numpy as jnp
import numpy as np

KERNEL = "block_scan"
SIZES = {"test": 1024, "cpu": 4_096_000, "gpu": 102_400_000}
PYTHON = r"""
from numba import cuda, int32

@cuda.jit
def block_scan(y, x):
    buf = cuda.shared.array(256, int32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    buf[t] = x[i]
    step = 1
    while step < 256:
        cuda.syncthreads()
        left = buf[t - step] if t >= step else int32(0)
        cuda.syncthreads()
        buf[t] += left
        step *= 2
    y[i] = buf[t]
"""
CUDA = r"""
__global__ void block_scan(int* y, const int* x) {
    __shared__ int buf[256];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    buf[t] = x[i];
    for (int step = 1; step < 256; step *= 2) {
        __syncthreads();
        int left = t >= step ? buf[t - step] : 0;
        __syncthreads();
        buf[t] += left;
    }
    y[i] = buf[t];
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros(n, np.int32), rng.integers(0, 100, n, np.int32)]
    return {"grid": (n // 256,), "block": (256,)}, args


def tensor(y, x):
    return {0: jnp.cumsum(x.reshape(-1, 256), axis=1).reshape(-1)}
