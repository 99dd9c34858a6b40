"""Shared tiles, two barriers a step, and a size that is no multiple of the tile."""

import jax.numpy as jnp
import numpy as np

KERNEL = "matmul_tiled"
SIZES = {"test": 40, "cpu": 1000, "gpu": 4090}
PYTHON = r"""
from numba import cuda, float32

TILE = 16

@cuda.jit
def matmul_tiled(c, a, b, n):
    sa = cuda.shared.array((TILE, TILE), float32)
    sb = cuda.shared.array((TILE, TILE), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    col, row = cuda.grid(2)
    acc = float32(0)
    for k0 in range(0, n, TILE):
        sa[ty, tx] = a[row, k0 + tx] if row < n and k0 + tx < n else float32(0)
        sb[ty, tx] = b[k0 + ty, col] if col < n and k0 + ty < n else float32(0)
        cuda.syncthreads()
        for k in range(TILE):
            acc += sa[ty, k] * sb[k, tx]
        cuda.syncthreads()
    if row < n and col < n:
        c[row, col] = acc
"""
CUDA = r"""
#define TILE 16
__global__ void matmul_tiled(float* c, const float* a, const float* b, int n) {
    __shared__ float sa[TILE][TILE], sb[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y, col = blockIdx.x * TILE + tx, row = blockIdx.y * TILE + ty;
    float acc = 0.0f;
    for (int k0 = 0; k0 < n; k0 += TILE) {
        sa[ty][tx] = (row < n && k0 + tx < n) ? a[row * n + k0 + tx] : 0.0f;
        sb[ty][tx] = (col < n && k0 + ty < n) ? b[(k0 + ty) * n + col] : 0.0f;
        __syncthreads();
        for (int k = 0; k < TILE; ++k) acc += sa[ty][k] * sb[k][tx];
        __syncthreads();
    }
    if (row < n && col < n) c[row * n + col] = acc;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros((n, n), np.float32), *rng.random((2, n, n), np.float32), np.int32(n)]
    return {"grid": (-(-n // 16),) * 2, "block": (16, 16)}, args


def tensor(c, a, b, n):
    return {0: jnp.matmul(a, b, precision="highest")}
