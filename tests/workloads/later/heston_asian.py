"""Monte Carlo prices of Asian options under stochastic volatility: a thread a path, a block row an
option, normals from a hashed counter, and a sum by shuffles with one atomic a warp.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "heston_asian"
SIZES = {"test": 70, "cpu": 4000, "gpu": 4_000_000}
RTOL = 1e-3
OPTIONS = 5
RATE, KAPPA, THETA, XI, RHO = 0.03, 2.0, 0.04, 0.3, -0.6
PYTHON = r"""
import math
from numba import cuda, float32, uint32

RATE, KAPPA, THETA, XI, RHO = float32(0.03), float32(2.0), float32(0.04), float32(0.3), float32(-0.6)
TWO_PI = float32(2 * math.pi)

@cuda.jit(device=True)
def uniform(counter):
    h = uint32(counter)
    h = uint32((h ^ (h >> 16)) * uint32(0x85EBCA6B))
    h = uint32((h ^ (h >> 13)) * uint32(0xC2B2AE35))
    h = uint32(h ^ (h >> 16))
    return float32((h >> 8) + 1) * float32(2.0**-24)

@cuda.jit
def heston_asian(price, spot, strike, maturity, paths, steps):
    path = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    option = cuda.blockIdx.y
    payoff = float32(0)
    if path < paths:
        dt = maturity[option] / float32(steps)
        s, v, total = spot[option], THETA, float32(0)
        counter = 2 * steps * (option * paths + path)
        for t in range(steps):
            radius = math.sqrt(float32(-2) * math.log(uniform(counter + 2 * t)))
            angle = TWO_PI * uniform(counter + 2 * t + 1)
            z1 = radius * math.cos(angle)
            z2 = RHO * z1 + math.sqrt(float32(1) - RHO * RHO) * radius * math.sin(angle)
            positive = max(v, float32(0))
            spread = math.sqrt(positive * dt)
            s *= math.exp((RATE - float32(0.5) * positive) * dt + spread * z1)
            v += KAPPA * (THETA - positive) * dt + XI * spread * z2
            total += s
        payoff = max(total / float32(steps) - strike[option], float32(0))

    mask = 16
    while mask > 0:
        payoff += cuda.shfl_xor_sync(0xFFFFFFFF, payoff, mask)
        mask //= 2
    if cuda.laneid == 0:
        cuda.atomic.add(price, option, payoff * math.exp(-RATE * maturity[option]) / float32(paths))
"""
CUDA = r"""
#define RATE 0.03f
#define KAPPA 2.0f
#define THETA 0.04f
#define XI 0.3f
#define RHO (-0.6f)

// In (0, 1], so that its logarithm is finite.
__device__ float uniform01(unsigned int h) {
    h = (h ^ (h >> 16)) * 0x85ebca6bu;
    h = (h ^ (h >> 13)) * 0xc2b2ae35u;
    h ^= h >> 16;
    return ((h >> 8) + 1) * (1.0f / 16777216.0f);
}

__device__ float2 box_muller(float u1, float u2) {
    float radius = sqrtf(-2.0f * logf(u1)), angle = 6.2831853f * u2;
    return make_float2(radius * cosf(angle), radius * sinf(angle));
}

__global__ void heston_asian(float* price, const float* spot, const float* strike, const float* maturity,
                             int paths, int steps) {
    int path = blockIdx.x * blockDim.x + threadIdx.x, option = blockIdx.y;
    float payoff = 0.0f;
    if (path < paths) {
        float dt = maturity[option] / steps;
        float s = spot[option], v = THETA, total = 0.0f;
        unsigned int counter = 2u * steps * (option * paths + path);
        for (int t = 0; t < steps; t++, counter += 2) {
            float2 z = box_muller(uniform01(counter), uniform01(counter + 1));
            float correlated = RHO * z.x + sqrtf(1.0f - RHO * RHO) * z.y;
            float positive = fmaxf(v, 0.0f), spread = sqrtf(positive * dt);
            s *= expf((RATE - 0.5f * positive) * dt + spread * z.x);
            v += KAPPA * (THETA - positive) * dt + XI * spread * correlated;
            total += s;
        }
        payoff = fmaxf(total / steps - strike[option], 0.0f);
    }

    for (int mask = 16; mask > 0; mask >>= 1) payoff += __shfl_xor_sync(0xffffffff, payoff, mask);
    if ((threadIdx.x & 31) == 0) atomicAdd(&price[option], payoff * expf(-RATE * maturity[option]) / paths);
}
"""


def problem(n):
    terms = np.random.default_rng(0).uniform([95, 90, 0.5], [105, 105, 2], (OPTIONS, 3))
    args = [np.zeros(OPTIONS, np.float32), *terms.T.astype(np.float32, order="C"), np.int32(n), np.int32(24)]
    return {"grid": (-(-n // 160), OPTIONS), "block": (160,)}, args


def _uniform(h):
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    return (((h ^ (h >> 16)) >> 8) + 1).astype(jnp.float32) * 2.0**-24


def tensor(price, spot, strike, maturity, paths, steps):
    dt = maturity[:, None] / steps

    def step(_, carry):
        counter, s, v, total = carry
        radius, angle = jnp.sqrt(-2 * jnp.log(_uniform(counter))), 2 * np.pi * _uniform(counter + 1)
        z1 = radius * jnp.cos(angle)
        z2 = RHO * z1 + (1 - RHO**2) ** 0.5 * radius * jnp.sin(angle)
        positive = jnp.maximum(v, 0)
        spread = jnp.sqrt(positive * dt)
        s *= jnp.exp((RATE - 0.5 * positive) * dt + spread * z1)
        return counter + 2, s, v + KAPPA * (THETA - positive) * dt + XI * spread * z2, total + s

    counter = 2 * steps * jnp.arange(price.size * paths, dtype=jnp.uint32).reshape(-1, paths)
    zero = jnp.zeros(counter.shape, jnp.float32)
    total = jax.lax.fori_loop(0, steps, step, (counter, zero + spot[:, None], zero + THETA, zero))[3]
    return {0: price + jnp.maximum(total / steps - strike[:, None], 0).mean(1) * jnp.exp(-RATE * maturity)}
