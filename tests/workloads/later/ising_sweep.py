"""A Metropolis half-sweep of the Ising model, in place on one colour of a periodic chequerboard. Random
numbers are hashes of the site, and each warp adds its change of energy by one atomic.
"""

import jax.numpy as jnp
import numpy as np

KERNEL = "ising_sweep"
SIZES = {"test": 22, "cpu": 1600, "gpu": 20_000}
PYTHON = r"""
from numba import cuda, float32, int32, uint32

@cuda.jit(device=True)
def uniform(site, seed):
    h = uint32(uint32(site) * uint32(0x9E3779B9) + uint32(seed))
    h = uint32((h ^ (h >> 16)) * uint32(0x85EBCA6B))
    h = uint32((h ^ (h >> 13)) * uint32(0xC2B2AE35))
    h = uint32(h ^ (h >> 16))
    return float32(h >> 8) * float32(2.0**-24)

@cuda.jit
def ising_sweep(spins, energy, acceptance, seed, colour, n):
    pair, row = cuda.grid(2)
    col = 2 * pair + (row + colour) % 2
    change = int32(0)
    if row < n and col < n:
        s = spins[row, col]
        field = (spins[(row - 1) % n, col] + spins[(row + 1) % n, col]
                 + spins[row, (col - 1) % n] + spins[row, (col + 1) % n])
        cost = 2 * s * field
        if cost <= 0 or uniform(row * n + col, seed) < acceptance[cost // 4]:
            spins[row, col] = -s
            change = int32(cost)

    offset = 16
    while offset > 0:
        change = int32(change + cuda.shfl_down_sync(0xFFFFFFFF, change, offset))
        offset //= 2
    if cuda.laneid == 0:
        cuda.atomic.add(energy, 0, change)
"""
CUDA = r"""
#include <cstdint>

__device__ __forceinline__ float site_uniform(uint32_t site, uint32_t seed) {
    uint32_t h = site * 0x9E3779B9u + seed;
    h = (h ^ (h >> 16)) * 0x85EBCA6Bu;
    h = (h ^ (h >> 13)) * 0xC2B2AE35u;
    h ^= h >> 16;
    return (h >> 8) * (1.0f / 16777216.0f);
}

__global__ void ising_sweep(int8_t* spins, int* energy, const float* acceptance,
                            int seed, int colour, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int col = 2 * (blockIdx.x * blockDim.x + threadIdx.x) + ((row + colour) & 1);
    int change = 0;
    if (row < n && col < n) {
        int up = row > 0 ? row - 1 : n - 1, down = row + 1 < n ? row + 1 : 0;
        int left = col > 0 ? col - 1 : n - 1, right = col + 1 < n ? col + 1 : 0;
        int site = row * n + col;
        int s = spins[site];
        int field = spins[up * n + col] + spins[down * n + col]
                  + spins[row * n + left] + spins[row * n + right];
        int cost = 2 * s * field;
        if (cost <= 0 || site_uniform(site, seed) < acceptance[cost / 4]) {
            spins[site] = -s;
            change = cost;
        }
    }

    for (int offset = 16; offset > 0; offset /= 2) change += __shfl_down_sync(0xffffffff, change, offset);
    if (threadIdx.x == 0) atomicAdd(energy, change);
}
"""


def problem(n):
    """`n` must be even, or sites of one colour would meet across the edge."""
    spins = 2 * np.random.default_rng(0).integers(0, 2, (n, n), np.int8) - 1
    acceptance = np.exp(-0.3 * np.array([0, 4, 8])).astype(np.float32)
    args = [spins, np.zeros(1, np.int32), acceptance, np.int32(20_240_607), np.int32(1), np.int32(n)]
    return {"grid": (-(-n // 64), -(-n // 6)), "block": (32, 6)}, args


def tensor(spins, energy, acceptance, seed, colour, n):
    row, col = jnp.indices(spins.shape, jnp.uint32, sparse=True)
    h = (row * np.uint32(n) + col) * np.uint32(0x9E3779B9) + np.uint32(seed)
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    uniform = ((h ^ (h >> 16)) >> 8).astype(jnp.float32) * 2.0**-24
    around = jnp.pad(spins, 1, mode="wrap")
    cost = 2 * spins * (around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:])
    accepted = (cost <= 0) | (uniform < jnp.where(cost == 4, acceptance[1], acceptance[2]))
    flips = accepted & ((row + col) & 1 == colour)
    return {0: jnp.where(flips, -spins, spins), 1: energy + jnp.where(flips, cost, 0).sum(dtype=energy.dtype)}
