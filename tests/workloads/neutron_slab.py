"""Monte Carlo transport through a slab: each neutron scatters until it is absorbed or
leaves, and its fate is tallied.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "neutron_slab"
SIZES = {"test": 450, "cpu": 200_000, "gpu": 50_000_000}
IRREGULAR = True
RTOL = 1e-3
OUTLIERS = 0.001  # Rounding decides whether a flight that ends at a face leaves the slab.
PYTHON = r"""
import math
from numba import cuda, float32, int32, uint32

REFLECTED, ABSORBED, TRANSMITTED = 0, 1, 2

@cuda.jit(device=True)
def draw(state):
    state = uint32(state * uint32(1664525) + uint32(1013904223))
    return state, (float32(state >> 9) + float32(0.5)) / float32(8388608)

@cuda.jit
def neutron_slab(tally, collisions, seeds, thickness, albedo, n):
    block_tally = cuda.shared.array(3, int32)
    tid, i = cuda.threadIdx.x, cuda.grid(1)
    if tid < 3:
        block_tally[tid] = 0
    cuda.syncthreads()

    if i < n:
        state = seeds[i]
        x, mu = float32(0), float32(1)
        count, fate = 0, ABSORBED
        while True:
            state, u = draw(state)
            x -= mu * math.log(u)
            if x < 0 or x > thickness:
                fate = REFLECTED if x < 0 else TRANSMITTED
                break
            count += 1
            state, u = draw(state)
            if u > albedo:
                break
            state, u = draw(state)
            mu = float32(2) * u - float32(1)
        collisions[i] = count
        cuda.atomic.add(block_tally, fate, 1)
    cuda.syncthreads()

    if tid < 3:
        cuda.atomic.add(tally, tid, block_tally[tid])
"""
CUDA = r"""
enum { REFLECTED, ABSORBED, TRANSMITTED };

__device__ unsigned int advance(unsigned int state) { return state * 1664525u + 1013904223u; }
__device__ float to_unit(unsigned int state) { return ((state >> 9) + 0.5f) / 8388608.0f; }

__global__ void neutron_slab(int* tally, int* collisions, const unsigned int* seeds,
                             float thickness, float albedo, int n) {
    __shared__ int block_tally[3];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < 3) block_tally[threadIdx.x] = 0;
    __syncthreads();

    if (i < n) {
        unsigned int state = seeds[i];
        float x = 0.0f, mu = 1.0f;  // Depth in mean free paths, and the cosine of the direction.
        int count = 0, fate = ABSORBED;
        while (true) {
            state = advance(state);
            x -= mu * logf(to_unit(state));
            if (x < 0.0f || x > thickness) {
                fate = x < 0.0f ? REFLECTED : TRANSMITTED;
                break;
            }
            count++;
            state = advance(state);
            if (to_unit(state) > albedo) break;
            state = advance(state);
            mu = 2.0f * to_unit(state) - 1.0f;
        }
        collisions[i] = count;
        atomicAdd(&block_tally[fate], 1);
    }
    __syncthreads();

    if (threadIdx.x < 3) atomicAdd(&tally[threadIdx.x], block_tally[threadIdx.x]);
}
"""


def problem(n):
    seeds = np.random.default_rng(0).integers(0, 2**32, n, np.uint32)
    args = [np.zeros(3, np.int32), np.zeros(n, np.int32), seeds, np.float32(4), np.float32(0.9), np.int32(n)]
    return {"grid": (-(-n // 200),), "block": (200,)}, args


def _draw(state):
    state = state * np.uint32(1664525) + np.uint32(1013904223)
    return state, ((state >> 9).astype(jnp.float32) + 0.5) / 8388608


def tensor(tally, collisions, seeds, thickness, albedo, n):
    def step(carry):
        alive, state, x, mu, count = carry
        state, flight = _draw(state)
        state, survival = _draw(state)
        state, turn = _draw(state)
        x = jnp.where(alive, x - mu * jnp.log(flight), x)
        collides = alive & (x >= 0) & (x <= thickness)
        return collides & (survival <= albedo), state, x, 2 * turn - 1, count + collides

    zero = jnp.zeros(seeds.size, jnp.float32)
    start = jnp.ones(seeds.size, bool), seeds, zero, zero + 1, jnp.zeros_like(collisions)
    _, _, x, _, count = jax.lax.while_loop(lambda carry: carry[0].any(), step, start)
    reflected, transmitted = (x < 0).sum(), (x > thickness).sum()
    return {0: tally + jnp.stack([reflected, x.size - reflected - transmitted, transmitted]), 1: count}
