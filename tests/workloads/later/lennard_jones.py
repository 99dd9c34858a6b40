"""Lennard-Jones forces and energies in a periodic box, from Verlet lists of one length, with a table of
coefficients for each pair of species.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "lennard_jones"
SIZES = {"test": 5, "cpu": 26, "gpu": 150}
RTOL, ATOL = 1e-3, 1e-3
PYTHON = r"""
import math
from numba import cuda, float32

@cuda.jit(device=True)
def nearest_image(d, box):
    return d - box * float32(math.floor(d / box + float32(0.5)))

@cuda.jit
def lennard_jones(force, atoms, neighbours, c12, c6, box, cutoff2, listed, n):
    i = cuda.grid(1)
    if i < n:
        xi, yi, zi = atoms[i, 0], atoms[i, 1], atoms[i, 2]
        kind = int(atoms[i, 3])
        fx = fy = fz = energy = float32(0)
        for k in range(listed):
            j = neighbours[k, i]
            dx = nearest_image(xi - atoms[j, 0], box)
            dy = nearest_image(yi - atoms[j, 1], box)
            dz = nearest_image(zi - atoms[j, 2], box)
            r2 = dx * dx + dy * dy + dz * dz
            if r2 < cutoff2:
                other = int(atoms[j, 3])
                inv2 = float32(1) / r2
                inv6 = inv2 * inv2 * inv2
                repel, attract = c12[kind, other] * inv6 * inv6, c6[kind, other] * inv6
                f = (float32(12) * repel - float32(6) * attract) * inv2
                fx += f * dx
                fy += f * dy
                fz += f * dz
                energy += repel - attract
        force[i, 0] = fx
        force[i, 1] = fy
        force[i, 2] = fz
        force[i, 3] = 0.5 * energy
"""
CUDA = r"""
#define SPECIES 3

// An atom's w is its species, and a force's w is the atom's energy.
__global__ void lennard_jones(float4* force, const float4* atoms, const int* neighbours, const float* c12,
                              const float* c6, float box, float cutoff2, int listed, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        const float4 me = atoms[i];
        const int row = (int)me.w * SPECIES;
        float4 sum = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
        for (int k = 0; k < listed; k++) {
            float4 other = atoms[neighbours[k * n + i]];
            float dx = me.x - other.x, dy = me.y - other.y, dz = me.z - other.z;
            dx -= box * rintf(dx / box);
            dy -= box * rintf(dy / box);
            dz -= box * rintf(dz / box);
            float r2 = dx * dx + dy * dy + dz * dz;
            if (r2 < cutoff2) {
                int pair = row + (int)other.w;
                float inv2 = 1.0f / r2, inv6 = inv2 * inv2 * inv2;
                float repel = c12[pair] * inv6 * inv6, attract = c6[pair] * inv6;
                float f = (12.0f * repel - 6.0f * attract) * inv2;
                sum.x += f * dx;
                sum.y += f * dy;
                sum.z += f * dz;
                sum.w += repel - attract;
            }
        }
        sum.w *= 0.5f;
        force[i] = sum;
    }
}
"""


def problem(side):
    rng, n = np.random.default_rng(0), side**3
    sites = np.indices((side,) * 3, np.int32).reshape(3, n)
    # Coordinates are multiples of 1/256, so rounding moves no pair across the cutoff.
    pos = sites.T + 0.5 + rng.integers(-24, 25, (n, 3)) / 256
    atoms = np.ascontiguousarray(np.column_stack([pos, rng.integers(0, 3, n)]), np.float32)
    steps = [step for step in np.indices((5, 5, 5)).reshape(3, -1).T - 2 if 0 < step @ step <= 5]
    lists = [np.ravel_multi_index(sites + step[:, None], (side,) * 3, mode="wrap") for step in steps]
    sigma, epsilon = np.array([0.8, 0.85, 0.9]), np.array([1.0, 0.6, 0.8])
    sigma, epsilon = (sigma + sigma[:, None]) / 2, np.sqrt(epsilon * epsilon[:, None])
    tables = [(4 * epsilon * sigma**power).astype(np.float32) for power in (12, 6)]
    scalars = [np.float32(side), np.float32(4.4), np.int32(len(steps)), np.int32(n)]
    args = [np.zeros_like(atoms), atoms, np.array(lists, np.int32), *tables, *scalars]
    return {"grid": (-(-n // 160),), "block": (160,)}, args


def tensor(force, atoms, neighbours, c12, c6, box, cutoff2, listed, n):
    kind = atoms[:, 3].astype(jnp.int32)

    def add(sums, j):
        other = atoms[j]
        d = (atoms - other).T[:3]
        d -= box * jnp.rint(d / box)
        r2, pair = sum(d * d), (kind, other[:, 3].astype(jnp.int32))
        inv2 = jnp.where(r2 < cutoff2, 1 / r2, 0)
        repel, attract = c12[pair] * inv2**6, c6[pair] * inv2**3
        return (sums[0] + (12 * repel - 6 * attract) * inv2 * d, sums[1] + repel - attract), None

    zeros = jnp.zeros((3, n), force.dtype), jnp.zeros(n, force.dtype)
    (total, energy), _ = jax.lax.scan(add, zeros, neighbours)
    return {0: jnp.column_stack([total.T, 0.5 * energy])}
