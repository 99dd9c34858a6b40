"""A transpose through a padded shared tile, four rows a thread."""

import numpy as np

KERNEL = "transpose"
SIZES = {"test": 96, "cpu": 2496, "gpu": 14_016}
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def transpose(b, a, n):
    tile = cuda.shared.array((32, 33), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    x0, y0 = cuda.blockIdx.x * 32, cuda.blockIdx.y * 32
    for j in range(0, 32, 8):
        tile[ty + j, tx] = a[y0 + ty + j, x0 + tx]
    cuda.syncthreads()
    for j in range(0, 32, 8):
        b[x0 + ty + j, y0 + tx] = tile[tx, ty + j]
"""
CUDA = r"""
__global__ void transpose(float* b, const float* a, int n) {
    __shared__ float tile[32][33];
    int tx = threadIdx.x, ty = threadIdx.y, x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
    for (int j = 0; j < 32; j += 8) tile[ty + j][tx] = a[(y0 + ty + j) * n + x0 + tx];
    __syncthreads();
    for (int j = 0; j < 32; j += 8) b[(x0 + ty + j) * n + y0 + tx] = tile[tx][ty + j];
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros((n, n), np.float32), rng.random((n, n), np.float32), np.int32(n)]
    return {"grid": (n // 32, n // 32), "block": (32, 8)}, args


def tensor(b, a, n):
    return {0: a.T}
