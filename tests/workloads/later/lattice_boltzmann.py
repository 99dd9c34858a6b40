"""A D2Q9 lattice Boltzmann step: pull from the neighbours, then collide, or bounce back in an obstacle."""

import jax.numpy as jnp
import numpy as np

KERNEL = "lattice_boltzmann"
SIZES = {"test": 13, "cpu": 400, "gpu": 4000}
CX = (0, 1, 0, -1, 0, 1, -1, -1, 1)
CY = (0, 0, 1, 0, -1, 1, 1, -1, -1)
OPPOSITE = (0, 3, 4, 1, 2, 7, 8, 5, 6)
WEIGHTS = (4 / 9, *[1 / 9] * 4, *[1 / 36] * 4)
PYTHON = r"""
import numpy as np
from numba import cuda, float32

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1], np.int32)
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1], np.int32)
OPPOSITE = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6], np.int32)
WEIGHTS = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4, np.float32)

@cuda.jit
def lattice_boltzmann(f_new, f_old, solid, omega, nx, ny):
    cx = cuda.const.array_like(CX)
    cy = cuda.const.array_like(CY)
    opposite = cuda.const.array_like(OPPOSITE)
    w = cuda.const.array_like(WEIGHTS)
    x, y = cuda.grid(2)
    if x >= nx or y >= ny:
        return

    f = cuda.local.array(9, float32)
    for q in range(9):
        f[q] = f_old[q, (y - cy[q] + ny) % ny, (x - cx[q] + nx) % nx]

    if solid[y, x]:
        for q in range(9):
            f_new[q, y, x] = f[opposite[q]]
        return

    rho = ux = uy = float32(0)
    for q in range(9):
        rho += f[q]
        ux += float32(cx[q]) * f[q]
        uy += float32(cy[q]) * f[q]
    ux /= rho
    uy /= rho
    base = float32(1) - float32(1.5) * (ux * ux + uy * uy)
    for q in range(9):
        cu = float32(3) * (float32(cx[q]) * ux + float32(cy[q]) * uy)
        feq = w[q] * rho * (base + cu + float32(0.5) * cu * cu)
        f_new[q, y, x] = f[q] + omega * (feq - f[q])
"""
CUDA = r"""
#define Q 9
#define AT(q, y, x) (((q) * ny + (y)) * nx + (x))

__constant__ int cx[Q] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
__constant__ int cy[Q] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
__constant__ int opposite[Q] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
__constant__ float w[Q] = {4.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 9,
                           1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};

__global__ void lattice_boltzmann(float* __restrict__ f_new, const float* __restrict__ f_old,
                                  const unsigned char* __restrict__ solid, float omega, int nx, int ny) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= nx || y >= ny) return;

    float f[Q];
#pragma unroll
    for (int q = 0; q < Q; q++) f[q] = f_old[AT(q, (y - cy[q] + ny) % ny, (x - cx[q] + nx) % nx)];

    if (solid[y * nx + x]) {
        for (int q = 0; q < Q; q++) f_new[AT(q, y, x)] = f[opposite[q]];
        return;
    }

    float rho = 0.f, ux = 0.f, uy = 0.f;
#pragma unroll
    for (int q = 0; q < Q; q++) {
        rho += f[q];
        ux += cx[q] * f[q];
        uy += cy[q] * f[q];
    }
    ux /= rho;
    uy /= rho;
    const float base = 1.f - 1.5f * (ux * ux + uy * uy);
#pragma unroll
    for (int q = 0; q < Q; q++) {
        const float cu = 3.f * (cx[q] * ux + cy[q] * uy);
        const float feq = w[q] * rho * (base + cu + 0.5f * cu * cu);
        f_new[AT(q, y, x)] = f[q] + omega * (feq - f[q]);
    }
}
"""


def problem(n):
    nx, ny = 2 * n + 11, n
    noise = np.random.default_rng(0).random((9, ny, nx), np.float32)
    f = np.float32(WEIGHTS)[:, None, None] * (0.9 + 0.2 * noise)
    y, x = np.ogrid[:ny, :nx]
    # A cylinder in a channel.
    solid = ((x - nx / 4) ** 2 + (y - ny / 2) ** 2 < (ny / 7) ** 2) | (y == 0) | (y == ny - 1)
    args = [np.zeros_like(f), f, solid.astype(np.uint8), np.float32(1.7), np.int32(nx), np.int32(ny)]
    return {"grid": (-(-nx // 32), -(-ny // 6)), "block": (32, 6)}, args


def tensor(f_new, f_old, solid, omega, nx, ny):
    f = [jnp.roll(f_old[q], (CY[q], CX[q]), (0, 1)) for q in range(9)]
    rho = sum(f)
    ux, uy = (sum(c * each for c, each in zip(axis, f, strict=True) if c) / rho for axis in (CX, CY))
    base = 1 - 1.5 * (ux * ux + uy * uy)

    def collided(q):
        cu = 3 * (CX[q] * ux + CY[q] * uy)
        return f[q] + omega * (WEIGHTS[q] * rho * (base + cu + 0.5 * cu * cu) - f[q])

    return {0: jnp.stack([jnp.where(solid, f[OPPOSITE[q]], collided(q)) for q in range(9)])}
