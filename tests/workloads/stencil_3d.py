"""A seven-point stencil: each thread marches along z with rolling registers and a shared tile of the plane."""

import numpy as np

KERNEL = "stencil_3d"
SIZES = {"test": 18, "cpu": 194, "gpu": 578}
PYTHON = r"""
from numba import cuda, float32

BX, BY = 16, 8

@cuda.jit
def stencil_3d(out, u, centre, side, n):
    tile = cuda.shared.array((BY + 2, BX + 2), float32)
    tx, ty = cuda.threadIdx.x + 1, cuda.threadIdx.y + 1
    x, y = cuda.blockIdx.x * BX + tx, cuda.blockIdx.y * BY + ty
    behind, current = u[0, y, x], u[1, y, x]
    for z in range(1, n - 1):
        ahead = u[z + 1, y, x]
        tile[ty, tx] = current
        if tx == 1:
            tile[ty, 0] = u[z, y, x - 1]
            tile[ty, BX + 1] = u[z, y, x + BX]
        if ty == 1:
            tile[0, tx] = u[z, y - 1, x]
            tile[BY + 1, tx] = u[z, y + BY, x]
        cuda.syncthreads()
        around = tile[ty, tx - 1] + tile[ty, tx + 1] + tile[ty - 1, tx] + tile[ty + 1, tx]
        out[z, y, x] = centre * current + side * (around + behind + ahead)
        cuda.syncthreads()
        behind, current = current, ahead
"""
CUDA = r"""
#define BX 16
#define BY 8
__global__ void stencil_3d(float* __restrict__ out, const float* __restrict__ u, float centre, float side, int n) {
    __shared__ float tile[BY + 2][BX + 2];
    const int tx = threadIdx.x + 1, ty = threadIdx.y + 1, plane = n * n;
    int at = (blockIdx.y * BY + ty) * n + blockIdx.x * BX + tx;
    float behind, current = u[at], ahead = u[at + plane];
    for (int z = 1; z < n - 1; z++) {
        at += plane;
        behind = current;
        current = ahead;
        ahead = u[at + plane];
        __syncthreads();
        tile[ty][tx] = current;
        if (threadIdx.x == 0) {
            tile[ty][0] = u[at - 1];
            tile[ty][BX + 1] = u[at + BX];
        }
        if (threadIdx.y == 0) {
            tile[0][tx] = u[at - n];
            tile[BY + 1][tx] = u[at + BY * n];
        }
        __syncthreads();
        float around = tile[ty][tx - 1] + tile[ty][tx + 1] + tile[ty - 1][tx] + tile[ty + 1][tx];
        out[at] = centre * current + side * (around + behind + ahead);
    }
}
"""


def problem(n):
    u = np.random.default_rng(0).random((n, n, n), np.float32)
    args = [np.zeros_like(u), u, np.float32(0.4), np.float32(0.1), np.int32(n)]
    return {"grid": ((n - 2) // 16, (n - 2) // 8), "block": (16, 8)}, args


def tensor(out, u, centre, side, n):
    m = slice(1, -1)
    around = u[m, m, :-2] + u[m, m, 2:] + u[m, :-2, m] + u[m, 2:, m] + u[:-2, m, m] + u[2:, m, m]
    return {0: out.at[m, m, m].set(centre * u[m, m, m] + side * around)}
