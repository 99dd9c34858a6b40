"""Spare threads of the last block fill their slots with zero and stay."""

import numpy as np

LANG = "python"
KERNEL = "block_totals"
LAUNCH = {"grid": (3,), "block": (32,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
import numba
from numba import cuda

TPB = 32
LEVELS = 5

@cuda.jit
def block_totals(totals, data, n):
    slots = cuda.shared.array(TPB, numba.float32)
    me = cuda.threadIdx.x
    pos = cuda.grid(1)
    slots[me] = data[pos] if pos < n else 0.0
    for level in range(LEVELS):
        cuda.syncthreads()
        reach = 1 << level
        if me & (2 * reach - 1) == 0:
            slots[me] += slots[me + reach]
    if me == 0:
        totals[cuda.blockIdx.x] = slots[0]
"""


def args():
    return [np.zeros(3, np.float32), np.random.default_rng(13).random(75, np.float32), np.int32(75)]


def expected(totals, data, n):
    return {0: np.add.reduceat(data, [0, 32, 64])}
