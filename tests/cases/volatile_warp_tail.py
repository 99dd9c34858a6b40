"""The last six steps of a dot product trust `volatile` and lockstep lanes in place of a warp barrier."""

import numpy as np

LANG = "cuda"
KERNEL = "dot_partial<float, 128>"
LAUNCH = {"grid": (4,), "block": (128,)}
ERRORS = {"race"}
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

template <typename T>
__device__ __forceinline__ void finish_in_warp(volatile T* part, unsigned lane)
{
#pragma unroll
    for (int gap = 32; gap >= 1; gap /= 2) {
        part[lane] = part[lane] + part[lane + gap];  // <- race
    }
}

template <typename T, unsigned BLOCK>
__global__ void dot_partial(T* __restrict__ out, const T* __restrict__ a, const T* __restrict__ b, unsigned n)
{
    __shared__ T part[BLOCK];
    const unsigned t = threadIdx.x;

    T acc = 0;
    for (unsigned i = blockIdx.x * BLOCK + t; i < n; i += gridDim.x * BLOCK)
        acc += a[i] * b[i];
    part[t] = acc;
    __syncthreads();

    for (unsigned gap = BLOCK / 2; gap > 32; gap >>= 1) {
        if (t < gap) part[t] += part[t + gap];
        __syncthreads();
    }
    if (t < 32) finish_in_warp<T>(part, t);
    if (t == 0) out[blockIdx.x] = part[0];
}
"""


def args():
    rng = np.random.default_rng(1)
    return [
        np.zeros(4, np.float32),
        rng.random(1500, np.float32),
        rng.random(1500, np.float32),
        np.uint32(1500),
    ]
