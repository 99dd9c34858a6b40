"""A binary search that keeps its lower bound when two candidates are left."""

import numpy as np

LANG = "python"
KERNEL = "locate"
LAUNCH = {"grid": (1,), "block": (32,)}
ERRORS = {"non-termination"}
ALSO = set()
SOURCE = r"""
from numba import cuda

@cuda.jit
def locate(slot, edges, x):
    i = cuda.grid(1)
    low, high = 0, edges.size - 1
    while low < high:  # <- non-termination
        mid = (low + high) // 2  # <- non-termination
        if edges[mid] < x[i]:  # <- non-termination
            low = mid  # <- non-termination
        else:
            high = mid
    slot[i] = low
"""


def args():
    return [
        np.zeros(32, np.int32),
        np.linspace(0, 1, 9, dtype=np.float32),
        np.random.default_rng(0).random(32, np.float32),
    ]
