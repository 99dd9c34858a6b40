"""Each half of a warp shuffles with a mask of its own sixteen lanes."""

import numpy as np

LANG = "cuda"
KERNEL = "normalize_groups<16>"
LAUNCH = {"grid": (2,), "block": (16, 4)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

// blockDim.x == GROUP; each threadIdx.y scales one vector to unit length
template <int GROUP>
__global__ void normalize_groups(float* vectors)
{
    const unsigned mask = ((1u << GROUP) - 1u) << (threadIdx.y * GROUP % 32);
    float& slot = vectors[(blockIdx.x * blockDim.y + threadIdx.y) * GROUP + threadIdx.x];

    const float v = slot;
    float norm2 = v * v;
#pragma unroll
    for (int bit = 1; bit < GROUP; bit *= 2)
        norm2 += __shfl_xor_sync(mask, norm2, bit, GROUP);
    slot = v * rsqrtf(norm2);
}
"""


def args():
    return [np.random.default_rng(13).standard_normal((8, 16), np.float32)]


def expected(vectors):
    return {0: vectors / np.linalg.norm(vectors, axis=1, keepdims=True)}
