"""Cloud-in-cell deposition: each particle spreads its charge over four cells of a periodic mesh, by atomics."""

import jax.numpy as jnp
import numpy as np

KERNEL = "deposit"
SIZES = {"test": 300, "cpu": 500_000, "gpu": 20_000_000}
IRREGULAR = True
PYTHON = r"""
import math
from numba import cuda, float32

@cuda.jit
def deposit(rho, px, py, charge, cells, n):
    p = cuda.grid(1)
    if p < n:
        i, j = int(math.floor(px[p])), int(math.floor(py[p]))
        fx, fy = px[p] - float32(i), py[p] - float32(j)
        for dj in range(2):
            wy = fy if dj else float32(1) - fy
            for di in range(2):
                wx = fx if di else float32(1) - fx
                cuda.atomic.add(rho, ((j + dj) % cells, (i + di) % cells), charge[p] * wx * wy)
"""
CUDA = r"""
__global__ void deposit(float* rho, const float* px, const float* py, const float* charge, int cells, int n) {
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= n) return;
    int i = (int)floorf(px[p]), j = (int)floorf(py[p]);
    int i1 = (i + 1) % cells, j1 = (j + 1) % cells;
    float fx = px[p] - i, fy = py[p] - j, q = charge[p];
    atomicAdd(&rho[j * cells + i], q * (1.0f - fx) * (1.0f - fy));
    atomicAdd(&rho[j * cells + i1], q * fx * (1.0f - fy));
    atomicAdd(&rho[j1 * cells + i], q * (1.0f - fx) * fy);
    atomicAdd(&rho[j1 * cells + i1], q * fx * fy);
}
"""


def problem(n):
    cells = 1 << int(np.log2(n / 4) / 2)
    x, y, charge = np.random.default_rng(0).random((3, n), np.float32)
    args = [np.zeros((cells, cells), np.float32), x * cells, y * cells, charge, np.int32(cells), np.int32(n)]
    return {"grid": (-(-n // 256),), "block": (256,)}, args


def tensor(rho, px, py, charge, cells, n):
    i, j = px.astype(jnp.int32), py.astype(jnp.int32)
    fx, fy = px - i, py - j
    for dj, wy in enumerate((1 - fy, fy)):
        for di, wx in enumerate((1 - fx, fx)):
            rho = rho.at[(j + dj) % cells, (i + di) % cells].add(charge * wx * wy)
    return {0: rho}
