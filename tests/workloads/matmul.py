"""One thread an output element."""

import jax.numpy as jnp
import numpy as np

KERNEL = "matmul"
SIZES = {"test": 40, "cpu": 1000, "gpu": 4096}
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def matmul(c, a, b, n):
    col, row = cuda.grid(2)
    if row < n and col < n:
        acc = float32(0)
        for k in range(n):
            acc += a[row, k] * b[k, col]
        c[row, col] = acc
"""
CUDA = r"""
__global__ void matmul(float* c, const float* a, const float* b, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < n && col < n) {
        float acc = 0.0f;
        for (int k = 0; k < n; ++k) acc += a[row * n + k] * b[k * n + col];
        c[row * n + col] = acc;
    }
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros((n, n), np.float32), *rng.random((2, n, n), np.float32), np.int32(n)]
    return {"grid": (-(-n // 16),) * 2, "block": (16, 16)}, args


def tensor(c, a, b, n):
    return {0: jnp.matmul(a, b, precision="highest")}
