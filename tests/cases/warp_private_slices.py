"""Each warp reduces its own slice of a shared array with tile.sync() alone, a different number of times, and there is no block barrier."""

import numpy as np

LANG = "cuda"
KERNEL = "ragged_row_min"
LAUNCH = {"grid": (2,), "block": (96,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>
#include <cooperative_groups.h>
#include <cfloat>
namespace cg = cooperative_groups;

constexpr int kWarps = 3;

// Row r is values[starts[r] : starts[r + 1]]; the warps of the grid take rows in turn
__global__ void ragged_row_min(float* out, const float* __restrict__ values, const int* __restrict__ starts, int rows)
{
    __shared__ float pool[kWarps * 32];
    auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    const int warp = threadIdx.x / 32, lane = tile.thread_rank();
    float* slice = pool + warp * 32;

    for (int r = blockIdx.x * kWarps + warp; r < rows; r += gridDim.x * kWarps) {
        float low = FLT_MAX;
        for (int i = starts[r] + lane; i < starts[r + 1]; i += 32) low = fminf(low, values[i]);
        slice[lane] = low;
        tile.sync();
        for (int half = 16; half > 0; half >>= 1) {
            if (lane < half) slice[lane] = fminf(slice[lane], slice[lane + half]);
            tile.sync();
        }
        if (lane == 0) out[r] = slice[0];
    }
}
"""


def args():
    rng = np.random.default_rng(26)
    starts = np.concatenate([[0], np.cumsum(rng.integers(1, 90, 14))]).astype(np.int32)
    return [np.zeros(14, np.float32), rng.standard_normal(int(starts[-1]), np.float32), starts, np.int32(14)]


def expected(out, values, starts, rows):
    return {0: np.minimum.reduceat(values, starts[:-1])}
