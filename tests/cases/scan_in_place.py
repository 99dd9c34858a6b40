"""A doubling scan reads a neighbour's slot and writes its own in the same step, with one barrier a step."""

import numpy as np

LANG = "cuda"
KERNEL = "prefix_rows<int, 128>"
LAUNCH = {"grid": (3,), "block": (128,)}
ERRORS = {"race"}
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

template <typename T, int WIDTH>
__global__ void __launch_bounds__(WIDTH) prefix_rows(T* rows, int len)
{
    static_assert((WIDTH & (WIDTH - 1)) == 0, "WIDTH must be a power of two");
    __shared__ T run[WIDTH];
    const int t = threadIdx.x;
    T* mine = rows + blockIdx.x * len + (t < len ? t : 0);

    run[t] = t < len ? *mine : T(0);
    __syncthreads();
    for (int reach = 1; reach < WIDTH; reach <<= 1) {
        const T behind = t >= reach ? run[t - reach] : T(0);  // <- race
        run[t] += behind;  // <- race
        __syncthreads();
    }
    if (t < len) *mine = run[t];
}
"""


def args():
    return [np.random.default_rng(6).integers(1, 50, (3, 100), np.int32), np.int32(100)]
