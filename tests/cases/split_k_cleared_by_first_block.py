"""The first slice of a split-K product clears the output and calls __syncthreads, as if that held back the other blocks' atomic adds."""

import numpy as np

LANG = "cuda"
KERNEL = "gemv_split_k"
LAUNCH = {"grid": (2, 4), "block": (64,)}
ERRORS = {"race"}
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

constexpr int kSlice = 32;

// y = x @ W, with W of shape (gridDim.y * kSlice, cols)
__global__ void gemv_split_k(float* y, const float* __restrict__ x, const float* __restrict__ W, int cols)
{
    __shared__ float xs[kSlice];
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    const int k0 = blockIdx.y * kSlice;

    if (threadIdx.x < kSlice) xs[threadIdx.x] = x[k0 + threadIdx.x];
    if (blockIdx.y == 0 && col < cols) y[col] = 0.0f;  // <- race
    __syncthreads();
    if (col >= cols) return;

    const float* w = W + (size_t)k0 * cols + col;
    float acc = 0.0f;
#pragma unroll 4
    for (int k = 0; k < kSlice; ++k, w += cols)
        acc += xs[k] * __ldg(w);
    atomicAdd(y + col, acc);  // <- race
}
"""


def args():
    rng = np.random.default_rng(7)
    y = np.full(100, 9, np.float32)
    return [y, rng.random(128, np.float32), rng.random((128, 100), np.float32), np.int32(100)]
