"""A float maximum built from a compare-and-swap retry loop that starts from a plain read of the contended slot."""

import numpy as np

LANG = "cuda"
KERNEL = "column_max"
LAUNCH = {"grid": (4,), "block": (64,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

__device__ void raise_to(float* slot, float value)
{
    int* bits = (int*)slot;
    int seen = *(volatile int*)bits;
    while (__int_as_float(seen) < value) {
        const int before = atomicCAS(bits, seen, __float_as_int(value));
        if (before == seen) break;
        seen = before;
    }
}

__global__ void column_max(float* top, const float* __restrict__ table, int cells, int cols)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < cells; i += gridDim.x * blockDim.x)
        raise_to(top + i % cols, table[i]);
}
"""


def args():
    table = np.random.default_rng(22).standard_normal((90, 5), np.float32)
    table[:, 3] -= 10  # one column is negative throughout
    return [np.full(5, -np.inf, np.float32), table, np.int32(450), np.int32(5)]


def expected(top, table, cells, cols):
    return {0: table.max(0)}
