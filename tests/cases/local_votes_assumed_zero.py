"""A per-thread local array is accumulated into as if it started at zero."""

import numpy as np

LANG = "python"
KERNEL = "weighted_vote"
LAUNCH = {"grid": (2,), "block": (32,)}
ERRORS = {"uninitialized-read"}
ALSO = set()
SOURCE = r"""
from numba import cuda, float64

CLASSES = 5

@cuda.jit
def weighted_vote(labels, weights, choice):
    q = cuda.grid(1)
    if q >= labels.shape[0]:
        return
    votes = cuda.local.array(CLASSES, float64)
    for k in range(labels.shape[1]):
        votes[labels[q, k]] += weights[q, k]  # <- uninitialized-read
    top = 0
    for c in range(1, CLASSES):
        if votes[c] > votes[top]:  # <- uninitialized-read
            top = c
    choice[q] = top
"""


def args():
    rng = np.random.default_rng(15)
    return [rng.integers(0, 5, (50, 7)).astype(np.int32), rng.random((50, 7)), np.zeros(50, np.int32)]
