"""Elementwise, guarded, with a partial last block."""

import numpy as np

KERNEL = "square"
SIZES = {"test": 1000, "cpu": 8_000_003, "gpu": 200_000_003}
PYTHON = r"""
from numba import cuda

@cuda.jit
def square(y, x, n):
    i = cuda.grid(1)
    if i < n:
        y[i] = x[i] * x[i]
"""
CUDA = r"""
__global__ void square(float* y, const float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] * x[i];
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros(n, np.float32), rng.random(n, np.float32), np.int32(n)]
    return {"grid": (-(-n // 256),), "block": (256,)}, args


def tensor(y, x, n):
    return {0: x * x}
