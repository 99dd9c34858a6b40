"""Blocks publish plain partial sums behind __threadfence and an atomic ticket; the last one to arrive adds them up."""

import numpy as np

LANG = "cuda"
KERNEL = "sum_single_pass"
LAUNCH = {"grid": (10,), "block": (64,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

#define BLOCK 64

__device__ int block_total(int v, int* buf)
{
    buf[threadIdx.x] = v;
    __syncthreads();
    for (unsigned half = BLOCK / 2; half > 0; half >>= 1) {
        if (threadIdx.x < half) buf[threadIdx.x] += buf[threadIdx.x + half];
        __syncthreads();
    }
    v = buf[0];
    __syncthreads();
    return v;
}

__global__ void sum_single_pass(int* result, volatile int* partial, unsigned* tickets, const int* __restrict__ x, int n)
{
    __shared__ int buf[BLOCK];
    __shared__ bool came_last;

    int v = 0;
    for (int i = blockIdx.x * BLOCK + threadIdx.x; i < n; i += gridDim.x * BLOCK) v += x[i];
    v = block_total(v, buf);

    if (threadIdx.x == 0) {
        partial[blockIdx.x] = v;
        __threadfence();
        came_last = atomicAdd(tickets, 1u) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();

    if (came_last) {
        v = block_total(threadIdx.x < gridDim.x ? partial[threadIdx.x] : 0, buf);
        if (threadIdx.x == 0) *result = v;
    }
}
"""


def args():
    x = np.random.default_rng(21).integers(-100, 100, 2000, np.int32)
    return [np.zeros(1, np.int32), np.zeros(10, np.int32), np.zeros(1, np.uint32), x, np.int32(2000)]


def expected(result, partial, tickets, x, n):
    partial = np.bincount(np.arange(x.size) // 64 % 10, x).astype(np.int32)
    return {0: np.array([x.sum()], np.int32), 1: partial, 2: np.array([10], np.uint32)}
