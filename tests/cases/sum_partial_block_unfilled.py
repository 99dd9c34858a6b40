"""Spare threads of the last block return before filling their slots, which the tree then adds in."""

import numpy as np

LANG = "python"
KERNEL = "block_totals"
LAUNCH = {"grid": (3,), "block": (32,)}
ERRORS = {"uninitialized-read"}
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
    if pos >= n:
        return
    slots[me] = data[pos]
    for level in range(LEVELS):
        cuda.syncthreads()
        reach = 1 << level
        if me & (2 * reach - 1) == 0:
            slots[me] += slots[me + reach]  # <- uninitialized-read
    if me == 0:
        totals[cuda.blockIdx.x] = slots[0]
"""


def args():
    return [np.zeros(3, np.float32), np.random.default_rng(13).random(75, np.float32), np.int32(75)]
