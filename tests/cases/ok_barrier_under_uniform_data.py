"""Barriers under a branch and in a loop that depend on data, where every thread of a block gets the same answer."""

import numpy as np

LANG = "python"
KERNEL = "spread_labels"
LAUNCH = {"grid": (4,), "block": (48,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
from numba import cuda, int32

WIDTH = 48

@cuda.jit
def spread_labels(wanted, colour, labels):
    lab = cuda.shared.array(WIDTH, int32)
    t = cuda.threadIdx.x
    row = cuda.grid(1) // WIDTH     # looks per-thread, but is the block's number
    if wanted[row] > 0:
        lab[t] = t
        cuda.syncthreads()
        busy = 1
        while busy:
            mine = lab[t]
            new = mine
            if t > 0 and colour[row, t - 1] == colour[row, t]:
                new = lab[t - 1]
            cuda.syncthreads()
            lab[t] = new
            busy = cuda.syncthreads_or(1 if new != mine else 0)
        labels[row, t] = lab[t]
    else:
        lab[t] = colour[row, t]
        cuda.syncthreads()
        labels[row, t] = lab[WIDTH - 1 - t]
"""


def args():
    colour = np.random.default_rng(22).integers(0, 2, (4, 48)).astype(np.int32)
    return [np.array([1, 0, 3, 1], np.int32), colour, np.zeros((4, 48), np.int32)]


def expected(wanted, colour, labels):
    starts = np.diff(colour, axis=1, prepend=-1) != 0
    runs = np.maximum.accumulate(np.where(starts, np.arange(48), 0), axis=1)
    return {2: np.where(wanted[:, None] > 0, runs, colour[:, ::-1]).astype(np.int32)}
