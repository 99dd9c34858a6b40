"""Even and odd warps each call __syncthreads in their own branch, as if two barriers were one."""

import numpy as np

LANG = "cuda"
KERNEL = "merge_warp_pairs"
LAUNCH = {"grid": (3,), "block": (128,)}
ERRORS = {"barrier-divergence"}
ALSO = {"race", "uninitialized-read", "non-termination"}
SOURCE = r"""
#include <cuda_runtime.h>
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

constexpr int WARPS = 4;

// Each pair of warps blends two rows of 32 values into one
__global__ void merge_warp_pairs(float* out, const float* rows, const float* weight)
{
    __shared__ float handed[WARPS / 2][32];
    cg::thread_block block = cg::this_thread_block();
    const unsigned warp = block.thread_rank() / 32, lane = block.thread_rank() % 32;
    const unsigned row = blockIdx.x * WARPS + warp;
    const float mine = weight[row] * rows[row * 32 + lane];

    if (warp & 1) {
        handed[warp / 2][lane] = mine;
        __syncthreads();  // <- barrier-divergence
    } else {
        __syncthreads();  // <- barrier-divergence
        out[row / 2 * 32 + lane] = mine + handed[warp / 2][lane];
    }
}
"""


def args():
    rng = np.random.default_rng(16)
    return [np.zeros((6, 32), np.float32), rng.random((12, 32), np.float32), rng.random(12, np.float32)]
