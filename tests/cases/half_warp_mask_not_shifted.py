"""Both halves of a warp shuffle with the lower half's mask, which leaves the upper half's callers out."""

import numpy as np

LANG = "cuda"
KERNEL = "normalize_groups<16>"
LAUNCH = {"grid": (2,), "block": (16, 4)}
ERRORS = {"warp-mask"}
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

// blockDim.x == GROUP; each threadIdx.y scales one vector to unit length
template <int GROUP>
__global__ void normalize_groups(float* vectors)
{
    const unsigned mask = (1u << GROUP) - 1u;
    float& slot = vectors[(blockIdx.x * blockDim.y + threadIdx.y) * GROUP + threadIdx.x];

    const float v = slot;
    float norm2 = v * v;
#pragma unroll
    for (int bit = 1; bit < GROUP; bit *= 2)
        norm2 += __shfl_xor_sync(mask, norm2, bit, GROUP);  // <- warp-mask
    slot = v * rsqrtf(norm2);
}
"""


def args():
    return [np.random.default_rng(13).standard_normal((8, 16), np.float32)]
