"""The local step of a radix sort: each block orders its keys and values by one four-bit
digit, a stable split a bit.
"""

import jax.numpy as jnp
import numpy as np

KERNEL = "radix_split"
SIZES = {"test": 3, "cpu": 1600, "gpu": 200_000}
PYTHON = r"""
from numba import cuda, int32, uint32

BLOCK, WARPS, BITS = 256, 8, 4

@cuda.jit
def radix_split(keys_out, values_out, keys, values, start_bit):
    s_keys = cuda.shared.array(BLOCK, uint32)
    s_values = cuda.shared.array(BLOCK, int32)
    warp_ones = cuda.shared.array(WARPS, int32)
    tid, i = cuda.threadIdx.x, cuda.grid(1)
    lane, warp = tid % 32, tid // 32
    key, value = keys[i], values[i]

    for bit in range(start_bit, start_bit + BITS):
        one = (key >> bit) & 1
        votes = cuda.ballot_sync(0xFFFFFFFF, one == 1)
        if lane == 0:
            warp_ones[warp] = cuda.popc(votes)
        cuda.syncthreads()

        before = int32(cuda.popc(votes & cuda.lanemask_lt()))
        total = 0
        for w in range(WARPS):
            if w < warp:
                before += warp_ones[w]
            total += warp_ones[w]
        slot = BLOCK - total + before if one else tid - before
        s_keys[slot] = key
        s_values[slot] = value
        cuda.syncthreads()
        key, value = s_keys[tid], s_values[tid]

    keys_out[i] = key
    values_out[i] = value
"""
CUDA = r"""
#define BLOCK 256
#define WARPS (BLOCK / 32)
#define BITS 4

__global__ void radix_split(unsigned int* keys_out, int* values_out, const unsigned int* keys,
                            const int* values,
                            int start_bit) {
    __shared__ unsigned int s_keys[BLOCK];
    __shared__ int s_values[BLOCK];
    __shared__ int warp_ones[WARPS];
    int tid = threadIdx.x, i = blockIdx.x * BLOCK + tid;
    int lane = tid & 31, warp = tid >> 5;
    unsigned int key = keys[i];
    int value = values[i];

    for (int bit = start_bit; bit < start_bit + BITS; bit++) {
        int one = (key >> bit) & 1;
        unsigned int votes = __ballot_sync(0xffffffff, one);
        if (lane == 0) warp_ones[warp] = __popc(votes);
        __syncthreads();

        int before = __popc(votes & ((1u << lane) - 1)), total = 0;
        for (int w = 0; w < WARPS; w++) {
            if (w < warp) before += warp_ones[w];
            total += warp_ones[w];
        }
        int slot = one ? BLOCK - total + before : tid - before;
        s_keys[slot] = key;
        s_values[slot] = value;
        __syncthreads();
        key = s_keys[tid];
        value = s_values[tid];
    }
    keys_out[i] = key;
    values_out[i] = value;
}
"""


def problem(n):
    keys = np.random.default_rng(0).integers(0, 2**32, 256 * n, np.uint32)
    values = np.arange(keys.size, dtype=np.int32)
    args = [np.zeros_like(keys), np.zeros_like(values), keys, values, np.int32(8)]
    return {"grid": (n,), "block": (256,)}, args


def tensor(keys_out, values_out, keys, values, start_bit):
    keys, values = keys.reshape(-1, 256), values.reshape(-1, 256)
    digit = (keys >> jnp.uint32(start_bit)).astype(jnp.int32) & 15
    # With the position in its low bits, a sort of one operand is stable and gives the permutation.
    order = jnp.sort(digit << 8 | jnp.arange(256, dtype=jnp.int32), stable=False) & 255
    return {0: jnp.take_along_axis(keys, order, 1).ravel(), 1: jnp.take_along_axis(values, order, 1).ravel()}
