"""A split-K product whose output is cleared before the launch."""

import numpy as np

LANG = "cuda"
KERNEL = "gemv_split_k"
LAUNCH = {"grid": (2, 4), "block": (64,)}
ERRORS = set()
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
    __syncthreads();
    if (col >= cols) return;

    const float* w = W + (size_t)k0 * cols + col;
    float acc = 0.0f;
#pragma unroll 4
    for (int k = 0; k < kSlice; ++k, w += cols)
        acc += xs[k] * __ldg(w);
    atomicAdd(y + col, acc);
}
"""


def args():
    rng = np.random.default_rng(7)
    y = np.zeros(100, np.float32)
    return [y, rng.random(128, np.float32), rng.random((128, 100), np.float32), np.int32(100)]


def expected(y, x, W, cols):
    return {0: (x.astype(np.float64) @ W).astype(np.float32)}
