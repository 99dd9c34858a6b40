"""One warp fills a shared list, calls __syncwarp and reads it back."""

import numpy as np

LANG = "cuda"
KERNEL = "group_tokens"
LAUNCH = {"grid": (4,), "block": (32,), "shared_bytes": 100 * 4}
ERRORS = set()
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>
#include <limits.h>

static constexpr unsigned ALL_LANES = 0xffffffffu;

// One warp an expert: order lists the tokens of expert 0, then those of expert 1, ...
__global__ void group_tokens(int* __restrict__ order, const int* __restrict__ expert_of, int tokens)
{
    extern __shared__ int chosen[];
    const int lane = threadIdx.x, expert = blockIdx.x;

    int found = 0, ahead = 0;
    for (int base = 0; base < tokens; base += 32) {
        const int token = base + lane;
        const int e = token < tokens ? expert_of[token] : INT_MAX;
        const unsigned hits = __ballot_sync(ALL_LANES, e == expert);
        if (e == expert)
            chosen[found + __popc(hits & ((1u << lane) - 1u))] = token;
        found += __popc(hits);
        ahead += e < expert;
    }
#pragma unroll
    for (int bit = 16; bit; bit >>= 1) ahead += __shfl_xor_sync(ALL_LANES, ahead, bit);
    __syncwarp();

    for (int j = lane; j < found; j += 32)
        order[ahead + j] = chosen[j];
}
"""


def args():
    return [
        np.full(100, -1, np.int32),
        np.random.default_rng(14).integers(0, 4, 100, np.int32),
        np.int32(100),
    ]


def expected(order, expert_of, tokens):
    return {0: np.argsort(expert_of, kind="stable").astype(np.int32)}
