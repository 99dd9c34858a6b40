"""A per-thread local array is cleared before it is accumulated into."""

import numpy as np

LANG = "python"
KERNEL = "weighted_vote"
LAUNCH = {"grid": (2,), "block": (32,)}
ERRORS = set()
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
    for c in range(CLASSES):
        votes[c] = 0.0
    for k in range(labels.shape[1]):
        votes[labels[q, k]] += weights[q, k]
    top = 0
    for c in range(1, CLASSES):
        if votes[c] > votes[top]:
            top = c
    choice[q] = top
"""


def args():
    rng = np.random.default_rng(15)
    return [rng.integers(0, 5, (50, 7)).astype(np.int32), rng.random((50, 7)), np.zeros(50, np.int32)]


def expected(labels, weights, choice):
    return {
        2: np.array([np.bincount(a, w, 5).argmax() for a, w in zip(labels, weights, strict=True)], np.int32)
    }
