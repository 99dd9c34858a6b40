"""Monte Carlo: each thread walks on a lattice, with its own xorshift generator, until it leaves a disc."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "random_walk"
SIZES = {"test": 100, "cpu": 60_000, "gpu": 20_000_000}
IRREGULAR = True
LIMIT = 1000
PYTHON = r"""
from numba import cuda, uint32

LIMIT = 1000

@cuda.jit(device=True)
def xorshift(state):
    state = uint32(state ^ (state << 13))
    state = uint32(state ^ (state >> 17))
    return uint32(state ^ (state << 5))

@cuda.jit
def random_walk(steps, seeds, radius, n):
    i = cuda.grid(1)
    if i >= n:
        return
    state = seeds[i]
    x = y = taken = 0
    while x * x + y * y < radius * radius and taken < LIMIT:
        state = xorshift(state)
        direction = state >> 30
        if direction == 0:
            x += 1
        elif direction == 1:
            x -= 1
        elif direction == 2:
            y += 1
        else:
            y -= 1
        taken += 1
    steps[i] = taken
"""
CUDA = r"""
#define LIMIT 1000
__device__ unsigned int xorshift(unsigned int state) {
    state ^= state << 13;
    state ^= state >> 17;
    return state ^ (state << 5);
}

__global__ void random_walk(int* steps, const unsigned int* seeds, int radius, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned int state = seeds[i];
    int x = 0, y = 0, taken = 0;
    do {
        state = xorshift(state);
        switch (state >> 30) {
            case 0: ++x; break;
            case 1: --x; break;
            case 2: ++y; break;
            default: --y;
        }
    } while (++taken < LIMIT && x * x + y * y < radius * radius);
    steps[i] = taken;
}
"""


def problem(n):
    seeds = np.random.default_rng(0).integers(1, 1 << 32, n, np.uint32)
    return {"grid": (-(-n // 128),), "block": (128,)}, [
        np.zeros(n, np.int32),
        seeds,
        np.int32(8),
        np.int32(n),
    ]


def tensor(steps, seeds, radius, n):
    def inside(walk):
        _, x, y, taken = walk
        return (x * x + y * y < radius * radius) & (taken < LIMIT)

    def step(walk):
        state, x, y, taken = walk
        state ^= state << 13
        state ^= state >> 17
        state ^= state << 5
        sign, along_x = jnp.where(state >> 30 & 1, -1, 1), state >> 31 == 0
        return state, x + sign * along_x, y + sign * ~along_x, taken + 1

    zero = jnp.int32(0)
    return {0: jax.vmap(lambda seed: jax.lax.while_loop(inside, step, (seed, zero, zero, zero))[3])(seeds)}
