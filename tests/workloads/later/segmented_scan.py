"""Running sums that restart at head flags, a warp a row: a ballot tells each lane where its segment
starts, and a carry joins the chunks.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "segmented_scan"
SIZES = {"test": 6, "cpu": 3000, "gpu": 150_000}
PYTHON = r"""
from numba import cuda, float32, uint32

FULL_MASK = 0xFFFFFFFF

@cuda.jit
def segmented_scan(out, values, heads, length):
    lane = cuda.threadIdx.x % 32
    row = cuda.grid(1) // 32
    up_to_me = FULL_MASK >> (31 - lane)
    carry = float32(0)
    for base in range(0, length, 32):
        i = base + lane
        total = values[row, i] if i < length else float32(0)
        is_head = i < length and heads[row, i] != 0
        before = uint32(cuda.ballot_sync(FULL_MASK, is_head) & up_to_me)
        first = 31 - cuda.clz(before) if before else 0
        offset = 1
        while offset < 32:
            other = cuda.shfl_up_sync(FULL_MASK, total, offset)
            if lane - offset >= first:
                total += other
            offset *= 2
        if before == 0:
            total += carry
        if i < length:
            out[row, i] = total
        carry = cuda.shfl_sync(FULL_MASK, total, 31)
"""
CUDA = r"""
#include <cstdint>

#define FULL_MASK 0xffffffffu

__device__ float scan_from(float total, int lane, int first) {
#pragma unroll
    for (int offset = 1; offset < 32; offset <<= 1) {
        float other = __shfl_up_sync(FULL_MASK, total, offset);
        if (lane - offset >= first) total += other;
    }
    return total;
}

__global__ void segmented_scan(float* out, const float* values, const uint8_t* heads, int length) {
    const int lane = threadIdx.x % warpSize;
    const size_t row = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize;
    const unsigned up_to_me = FULL_MASK >> (31 - lane);
    float carry = 0.0f;
    for (int base = 0; base < length; base += warpSize) {
        const bool valid = base + lane < length;
        const size_t i = row * length + base + lane;
        const unsigned before = __ballot_sync(FULL_MASK, valid && heads[i]) & up_to_me;
        float total = scan_from(valid ? values[i] : 0.0f, lane, before ? 31 - __clz(before) : 0);
        if (!before) total += carry;
        if (valid) out[i] = total;
        carry = __shfl_sync(FULL_MASK, total, 31);
    }
}
"""


def problem(n):
    rng, length = np.random.default_rng(0), min(17 * n, 750)
    values = rng.random((n, length), np.float32)
    heads = (rng.random((n, length), np.float32) < 0.04).astype(np.uint8)
    return {"grid": (n // 3,), "block": (96,)}, [np.zeros_like(values), values, heads, np.int32(length)]


def tensor(out, values, heads, length):
    def join(a, b):
        return jnp.where(b[1], b[0], a[0] + b[0]), a[1] | b[1]

    return {0: jax.lax.associative_scan(join, (values, heads != 0), axis=1)[0]}
