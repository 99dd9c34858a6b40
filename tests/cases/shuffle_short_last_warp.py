"""A butterfly sum in a block of 52 threads: the second warp has 20 lanes and shuffles from lanes that do not exist."""

import numpy as np

LANG = "python"
KERNEL = "row_sums"
LAUNCH = {"grid": (3,), "block": (52,)}
ERRORS = {"warp-mask"}
ALSO = set()
SOURCE = r"""
from numba import cuda

FULL = 0xFFFFFFFF

@cuda.jit
def row_sums(table, sums):
    t = cuda.threadIdx.x
    lane = t % 32
    v = table[cuda.blockIdx.x, t]
    hop = 16
    while hop > 0:
        v += cuda.shfl_xor_sync(FULL, v, hop)  # <- warp-mask
        hop //= 2
    if lane == 0:
        cuda.atomic.add(sums, cuda.blockIdx.x, v)
"""


def args():
    return [np.random.default_rng(18).random((3, 52), np.float32), np.zeros(3, np.float32)]
