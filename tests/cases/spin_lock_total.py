"""Every thread takes one lock in turn, lanes of the same warp included."""

import numpy as np

LANG = "cuda"
KERNEL = "total"
LAUNCH = {"grid": (2,), "block": (48,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
__global__ void total(int* sum, int* lock, const int* x) {
    int mine = x[blockIdx.x * blockDim.x + threadIdx.x];
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    *sum += mine;
    __threadfence();
    atomicExch(lock, 0);
}
"""


def args():
    return [np.zeros(1, np.int32), np.zeros(1, np.int32), np.arange(96, dtype=np.int32)]


def expected(total, lock, x):
    return {0: total + x.sum(dtype=np.int32), 1: lock}
