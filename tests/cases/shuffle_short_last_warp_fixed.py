"""A shuffle sum that names, and reads from, only the lanes its warp has."""

import numpy as np

LANG = "python"
KERNEL = "row_sums"
LAUNCH = {"grid": (3,), "block": (52,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
from numba import cuda

@cuda.jit
def row_sums(table, sums):
    t = cuda.threadIdx.x
    lane = t % 32
    v = table[cuda.blockIdx.x, t]
    lanes = min(32, cuda.blockDim.x - (t - lane))
    mask = (1 << lanes) - 1
    hop = 16
    while hop > 0:
        source = lane + hop if lane + hop < lanes else lane
        other = cuda.shfl_sync(mask, v, source)
        if source != lane:
            v += other
        hop //= 2
    if lane == 0:
        cuda.atomic.add(sums, cuda.blockIdx.x, v)
"""


def args():
    return [np.random.default_rng(18).random((3, 52), np.float32), np.zeros(3, np.float32)]


def expected(table, sums):
    return {1: table.sum(1)}
