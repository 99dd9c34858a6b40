"""A grid-stride loop that updates its output in place."""

import numpy as np

KERNEL = "saxpy"
SIZES = {"test": 70_001, "cpu": 8_000_003, "gpu": 200_000_003}
PYTHON = r"""
from numba import cuda

@cuda.jit
def saxpy(y, x, a, n):
    for i in range(cuda.grid(1), n, cuda.gridsize(1)):
        y[i] += a * x[i]
"""
CUDA = r"""
__global__ void saxpy(float* y, const float* x, float a, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] += a * x[i];
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [rng.random(n, np.float32), rng.random(n, np.float32), np.float32(2.5), np.int32(n)]
    return {"grid": (min(4224, n // 4096),), "block": (256,)}, args


def tensor(y, x, a, n):
    return {0: y + a * x}
