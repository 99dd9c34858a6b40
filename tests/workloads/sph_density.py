"""Smoothed-particle density in float64: each particle visits the 27 cells around it,
which are unevenly full.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "sph_density"
SIZES = {"test": 200, "cpu": 30_000, "gpu": 4_000_000}
IRREGULAR = True
PYTHON = r"""
import math
from numba import cuda

@cuda.jit
def sph_density(rho, pos, mass, cell_start, h, cells, n):
    i = cuda.grid(1)
    if i >= n:
        return
    x, y, z = pos[i, 0], pos[i, 1], pos[i, 2]
    cx, cy, cz = int(x / h), int(y / h), int(z / h)
    total = 0.0
    for gz in range(max(cz - 1, 0), min(cz + 2, cells)):
        for gy in range(max(cy - 1, 0), min(cy + 2, cells)):
            for gx in range(max(cx - 1, 0), min(cx + 2, cells)):
                cell = (gz * cells + gy) * cells + gx
                for j in range(cell_start[cell], cell_start[cell + 1]):
                    r2 = (x - pos[j, 0]) ** 2 + (y - pos[j, 1]) ** 2 + (z - pos[j, 2]) ** 2
                    if r2 < h * h:
                        total += mass[j] * (h * h - r2) ** 3
    rho[i] = total * 315.0 / (64.0 * math.pi * h**9)
"""
CUDA = r"""
#define PI 3.14159265358979323846

__global__ void sph_density(double* rho, const double* pos, const double* mass,
                            const int* cell_start, double h,
                            int cells, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double x = pos[3 * i], y = pos[3 * i + 1], z = pos[3 * i + 2];
    int cx = (int)(x / h), cy = (int)(y / h), cz = (int)(z / h);
    double h2 = h * h, total = 0.0;
    for (int oz = -1; oz <= 1; oz++) {
        for (int oy = -1; oy <= 1; oy++) {
            for (int ox = -1; ox <= 1; ox++) {
                int gx = cx + ox, gy = cy + oy, gz = cz + oz;
                if (gx < 0 || gy < 0 || gz < 0 || gx >= cells || gy >= cells || gz >= cells) continue;
                int cell = (gz * cells + gy) * cells + gx;
                for (int j = cell_start[cell]; j < cell_start[cell + 1]; j++) {
                    double dx = x - pos[3 * j], dy = y - pos[3 * j + 1], dz = z - pos[3 * j + 2];
                    double w = h2 - (dx * dx + dy * dy + dz * dz);
                    if (w > 0.0) total += mass[j] * w * w * w;
                }
            }
        }
    }
    rho[i] = total * 315.0 / (64.0 * PI * pow(h, 9.0));
}
"""


def problem(n):
    rng, h = np.random.default_rng(0), 0.25
    cells = round((n / 4) ** (1 / 3))
    # The fluid is denser towards the floor.
    pos = rng.random((n, 3)) ** [1, 1, 1.25] * (cells * h)
    cell = (pos / h).astype(int) @ [1, cells, cells**2]
    order = np.argsort(cell, kind="stable")
    cell_start = np.searchsorted(cell[order], np.arange(cells**3 + 1)).astype(np.int32)
    arrays = [np.zeros(n), pos[order], rng.uniform(0.5, 1.5, n), cell_start]
    return {"grid": (-(-n // 128),), "block": (128,)}, [*arrays, np.float64(h), np.int32(cells), np.int32(n)]


def tensor(rho, pos, mass, cell_start, h, cells, n):
    cx, cy, cz = (pos / h).astype(jnp.int32).T[:, :, None]
    # Three cells along x hold one run of particles, so there are nine runs.
    gy, gz = cy + np.arange(9) % 3 - 1, cz + np.arange(9) // 3 - 1
    inside, row = (gy >= 0) & (gy < cells) & (gz >= 0) & (gz < cells), (gz * cells + gy) * cells
    first = cell_start[row + jnp.maximum(cx - 1, 0)]
    count = jnp.where(inside, cell_start[row + jnp.minimum(cx + 2, cells)] - first, 0)

    def step(k, total):
        j = first + k
        w = jnp.maximum(h * h - sum((axis[:, None] - axis[j]) ** 2 for axis in pos.T), 0)
        return total + jnp.where(k < count, mass[j] * w**3, 0)

    total = jax.lax.fori_loop(0, count.max(), step, jnp.zeros(first.shape, rho.dtype))
    return {0: total.sum(1) * 315 / (64 * np.pi * h**9)}
