"""The way down a multigrid V-cycle in float64: each coarse cell averages the residuals of its eight fine
cells, under a diffusion operator whose coefficient varies. The fine arrays have a layer of ghost cells.
"""

import itertools

import numpy as np

KERNEL = "multigrid_restrict"
SIZES = {"test": 5, "cpu": 77, "gpu": 250}
RTOL, ATOL = 1e-9, 1e-9
PYTHON = r"""
from numba import cuda

@cuda.jit(device=True)
def residual(u, f, beta, k, j, i, inv_h2):
    centre, b = u[k, j, i], beta[k, j, i]
    flux = ((b + beta[k, j, i - 1]) * (u[k, j, i - 1] - centre)
            + (b + beta[k, j, i + 1]) * (u[k, j, i + 1] - centre)
            + (b + beta[k, j - 1, i]) * (u[k, j - 1, i] - centre)
            + (b + beta[k, j + 1, i]) * (u[k, j + 1, i] - centre)
            + (b + beta[k - 1, j, i]) * (u[k - 1, j, i] - centre)
            + (b + beta[k + 1, j, i]) * (u[k + 1, j, i] - centre))
    return f[k, j, i] + 0.5 * inv_h2 * flux

@cuda.jit
def multigrid_restrict(coarse, u, f, beta, inv_h2, n):
    i, j, k = cuda.grid(3)
    if i >= n or j >= n or k >= n:
        return
    total = 0.0
    for dk in range(1, 3):
        for dj in range(1, 3):
            for di in range(1, 3):
                total += residual(u, f, beta, 2 * k + dk, 2 * j + dj, 2 * i + di, inv_h2)
    coarse[k, j, i] = 0.125 * total
"""
CUDA = r"""
#define FACE(step) ((beta[at] + beta[at + (step)]) * (u[at + (step)] - u[at]))

__global__ void multigrid_restrict(double* __restrict__ coarse, const double* __restrict__ u,
                                   const double* __restrict__ f, const double* __restrict__ beta,
                                   double inv_h2, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const int j = blockIdx.y * blockDim.y + threadIdx.y;
    const int k = blockIdx.z * blockDim.z + threadIdx.z;
    if (i >= n || j >= n || k >= n) return;
    const int pencil = 2 * n + 2, plane = pencil * pencil;
    const int corner = (2 * k + 1) * plane + (2 * j + 1) * pencil + 2 * i + 1;
    double total = 0.0;
    for (int child = 0; child < 8; child++) {
        int at = corner + (child & 1) + ((child >> 1) & 1) * pencil + (child >> 2) * plane;
        double flux = FACE(-1) + FACE(1) + FACE(-pencil) + FACE(pencil) + FACE(-plane) + FACE(plane);
        total += f[at] + 0.5 * inv_h2 * flux;
    }
    coarse[(k * n + j) * n + i] = 0.125 * total;
}
"""


def problem(n):
    rng, fine = np.random.default_rng(0), (2 * n + 2,) * 3
    arrays = [np.zeros((n, n, n)), rng.random(fine), rng.standard_normal(fine), rng.uniform(1, 10, fine)]
    launch = {"grid": (-(-n // 16), -(-n // 4), -(-n // 3)), "block": (16, 4, 3)}
    return launch, [*arrays, np.float64(4 * n * n), np.int32(n)]


def tensor(coarse, u, f, beta, inv_h2, n):
    def cells(a, first):
        return a[tuple(slice(start, start + 2 * n - 1, 2) for start in first)]

    def residual(child):
        flux = sum(
            (cells(beta, child) + cells(beta, child + face)) * (cells(u, child + face) - cells(u, child))
            for face in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int))
        )
        return cells(f, child) + 0.5 * inv_h2 * flux

    # On a CPU, XLA is many times faster on strided slices than on a reshape and a mean.
    return {0: sum(residual(child) for child in itertools.product((1, 2), repeat=3)) / 8}
