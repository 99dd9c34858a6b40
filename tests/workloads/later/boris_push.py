"""Charged particles in float64, pushed through a periodic mesh of fields by the Boris scheme.
Those in a strong magnetic field take more substeps.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "boris_push"
SIZES = {"test": 130, "cpu": 50_000, "gpu": 10_000_000}
IRREGULAR = True
RTOL, ATOL = 1e-7, 1e-8
MAX_ANGLE = 0.25
PYTHON = r"""
import math
from numba import cuda

MAX_ANGLE = 0.25

@cuda.jit(device=True)
def interpolate(field, x, y, cells):
    i, j = int(math.floor(x)), int(math.floor(y))
    fx, fy = x - i, y - j
    i0, i1, j0, j1 = i % cells, (i + 1) % cells, j % cells, (j + 1) % cells
    below = (1.0 - fx) * field[j0, i0] + fx * field[j0, i1]
    above = (1.0 - fx) * field[j1, i0] + fx * field[j1, i1]
    return (1.0 - fy) * below + fy * above

@cuda.jit
def boris_push(pos, vel, ex, ey, bz, dt, cells, n):
    p = cuda.grid(1)
    if p < n:
        x, y = pos[p, 0], pos[p, 1]
        vx, vy = vel[p, 0], vel[p, 1]
        substeps = 1 + int(abs(interpolate(bz, x, y, cells)) * dt / MAX_ANGLE)
        h = dt / substeps
        for _ in range(substeps):
            kick_x = 0.5 * h * interpolate(ex, x, y, cells)
            kick_y = 0.5 * h * interpolate(ey, x, y, cells)
            t = 0.5 * h * interpolate(bz, x, y, cells)
            s = 2.0 * t / (1.0 + t * t)
            ux, uy = vx + kick_x, vy + kick_y
            vx = ux + (uy - ux * t) * s + kick_x
            vy = uy - (ux + uy * t) * s + kick_y
            x += h * vx
            y += h * vy
        pos[p, 0], pos[p, 1] = x % cells, y % cells
        vel[p, 0], vel[p, 1] = vx, vy
"""
CUDA = r"""
#define MAX_ANGLE 0.25

struct Corners {
    int i0, i1, j0, j1;
    double fx, fy;
};

__device__ int wrap(int i, int cells) { return (i % cells + cells) % cells; }

__device__ Corners locate(double2 r, int cells) {
    int i = (int)floor(r.x), j = (int)floor(r.y);
    Corners c;
    c.i0 = wrap(i, cells);
    c.i1 = wrap(i + 1, cells);
    c.j0 = wrap(j, cells) * cells;
    c.j1 = wrap(j + 1, cells) * cells;
    c.fx = r.x - i;
    c.fy = r.y - j;
    return c;
}

__device__ double interpolate(const double* field, Corners c) {
    double below = (1.0 - c.fx) * field[c.j0 + c.i0] + c.fx * field[c.j0 + c.i1];
    double above = (1.0 - c.fx) * field[c.j1 + c.i0] + c.fx * field[c.j1 + c.i1];
    return (1.0 - c.fy) * below + c.fy * above;
}

__global__ void boris_push(double2* pos, double2* vel, const double* ex, const double* ey, const double* bz,
                           double dt, int cells, int n) {
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= n) return;
    double2 r = pos[p], v = vel[p];
    int substeps = 1 + (int)(fabs(interpolate(bz, locate(r, cells))) * dt / MAX_ANGLE);
    double h = dt / substeps;
    for (int step = 0; step < substeps; step++) {
        Corners c = locate(r, cells);
        double kick_x = 0.5 * h * interpolate(ex, c), kick_y = 0.5 * h * interpolate(ey, c);
        double t = 0.5 * h * interpolate(bz, c), s = 2.0 * t / (1.0 + t * t);
        double ux = v.x + kick_x, uy = v.y + kick_y;
        v.x = ux + (uy - ux * t) * s + kick_x;
        v.y = uy - (ux + uy * t) * s + kick_y;
        r.x += h * v.x;
        r.y += h * v.y;
    }
    pos[p] = make_double2(r.x - cells * floor(r.x / cells), r.y - cells * floor(r.y / cells));
    vel[p] = v;
}
"""


def problem(n):
    rng, cells = np.random.default_rng(0), max(round((n / 8) ** 0.5), 5)
    wave = np.sin(np.pi * np.arange(cells) / cells) ** 2
    # The magnetic field peaks in the middle of the mesh.
    fields = [*rng.normal(0, 0.3, (2, cells, cells)), 0.2 + 5 * np.outer(wave, wave)]
    particles = [rng.uniform(0, cells, (n, 2)), rng.standard_normal((n, 2))]
    args = [*particles, *fields, np.float64(0.5), np.int32(cells), np.int32(n)]
    return {"grid": (-(-n // 100),), "block": (100,)}, args


def tensor(pos, vel, ex, ey, bz, dt, cells, n):
    fields = jnp.stack([ex, ey, bz], -1)

    def interpolate(x, y):
        i, j = jnp.floor(x).astype(jnp.int32), jnp.floor(y).astype(jnp.int32)
        fx, fy = (x - i)[:, None], (y - j)[:, None]
        i0, i1, j0, j1 = i % cells, (i + 1) % cells, j % cells, (j + 1) % cells
        below = (1 - fx) * fields[j0, i0] + fx * fields[j0, i1]
        above = (1 - fx) * fields[j1, i0] + fx * fields[j1, i1]
        return ((1 - fy) * below + fy * above).T

    substeps = 1 + (jnp.abs(interpolate(*pos.T)[2]) * dt / MAX_ANGLE).astype(jnp.int32)

    def step(k, state):
        x, y, vx, vy = state
        h = jnp.where(k < substeps, dt / substeps, 0)  # A step of no length changes nothing.
        kick_x, kick_y, t = 0.5 * h * interpolate(x, y)
        s, ux, uy = 2 * t / (1 + t * t), vx + kick_x, vy + kick_y
        vx, vy = ux + (uy - ux * t) * s + kick_x, uy - (ux + uy * t) * s + kick_y
        return x + h * vx, y + h * vy, vx, vy

    x, y, vx, vy = jax.lax.fori_loop(0, substeps.max(), step, (*pos.T, *vel.T))
    return {0: jnp.stack([x, y], 1) % cells, 1: jnp.stack([vx, vy], 1)}
