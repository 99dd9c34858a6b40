"""Sums of long integers, a warp a pair: two ballots and one addition look ahead over the carries of
32 limbs.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "bignum_add"
SIZES = {"test": 7, "cpu": 15_000, "gpu": 2_000_000}
LIMBS = 75
PYTHON = r"""
from numba import cuda, uint32, uint64

FULL = 0xFFFFFFFF

@cuda.jit
def bignum_add(total, overflow, a, b, limbs, n):
    number = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    carry = uint64(0)
    for first in range(0, limbs, 32):
        limb = first + lane
        active = number < n and limb < limbs
        # A lane past the end passes its carry on.
        x, y = uint32(FULL), uint32(0)
        if active:
            x, y = a[number, limb], b[number, limb]
        s = uint32(x + y)
        generate = uint64(uint32(cuda.ballot_sync(FULL, s < x)))
        propagate = uint64(uint32(cuda.ballot_sync(FULL, s == FULL)))
        carries = ((generate | propagate) + generate + carry) ^ propagate
        if active:
            total[number, limb] = uint32(s + ((carries >> uint64(lane)) & uint64(1)))
        carry = carries >> uint64(32)
    if lane == 0 and number < n:
        overflow[number] = carry
"""
CUDA = r"""
#include <cstdint>

#define FULL 0xffffffffu

__global__ void bignum_add(uint32_t* __restrict__ total, uint32_t* __restrict__ overflow,
                           const uint32_t* __restrict__ a, const uint32_t* __restrict__ b, int limbs, int n) {
    int number = (blockIdx.x * blockDim.x + threadIdx.x) >> 5;
    int lane = threadIdx.x & 31;
    uint32_t carry = 0;
    for (int first = 0; first < limbs; first += 32) {
        int at = number * limbs + first + lane;
        bool active = number < n && first + lane < limbs;
        // A lane past the end passes its carry on.
        uint32_t x = active ? a[at] : FULL;
        uint32_t s = x + (active ? b[at] : 0u);
        uint32_t generate = __ballot_sync(FULL, s < x);
        uint32_t propagate = __ballot_sync(FULL, s == FULL);
        uint64_t carries = ((uint64_t)(generate | propagate) + generate + carry) ^ propagate;
        if (active) total[at] = s + (uint32_t)((carries >> lane) & 1);
        carry = (uint32_t)(carries >> 32);
    }
    if (lane == 0 && number < n) overflow[number] = carry;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 2**32, (2, n, LIMBS), np.uint32)
    # Random limbs would almost never pass a carry on.
    b = np.where(rng.random(a.shape, np.float32) < 0.4, ~a, b)
    args = [np.zeros_like(a), np.zeros(n, np.uint32), a, b, np.int32(LIMBS), np.int32(n)]
    return {"grid": (-(-n // 4),), "block": (128,)}, args


def tensor(total, overflow, a, b, limbs, n):
    def join(low, high):
        return high[0] | (high[1] & low[0]), low[1] & high[1]

    s = a + b
    carries, _ = jax.lax.associative_scan(join, (s < a, ~s == 0), axis=1)
    return {0: s + jnp.pad(carries[:, :-1], ((0, 0), (1, 0))), 1: carries[:, -1].astype(overflow.dtype)}
