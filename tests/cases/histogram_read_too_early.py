"""Bins are read while other threads still add to them atomically."""

import numpy as np

LANG = "python"
KERNEL = "count"
LAUNCH = {"grid": (1,), "block": (64,)}
ERRORS = {"race"}
ALSO = set()
SOURCE = r"""
from numba import cuda, int32

@cuda.jit
def count(bins, x):
    mine = cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    mine[t] = 0
    cuda.syncthreads()
    cuda.atomic.add(mine, x[t], 1)  # <- race
    bins[t] = mine[t]  # <- race
"""


def args():
    return [np.zeros(64, np.int32), np.random.default_rng(0).integers(0, 64, 64, np.int32)]
