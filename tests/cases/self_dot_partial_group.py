"""Launched over 100 items in groups of 32, so the 28 threads that would zero the rest do not exist."""

import numpy as np

LANG = "python"
KERNEL = "self_dot"
LAUNCH = {"ndrange": (100,), "block": (32,)}
ERRORS = {"uninitialized-read"}
ALSO = set()
SOURCE = r"""
from numba import cuda, float32

@cuda.jit
def self_dot(out, x):
    part = cuda.shared.array(32, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] * x[i] if i < x.size else float32(0)
    d = 1
    while d < 32:
        cuda.syncthreads()
        left = 2 * d * t
        if left + d < 32:
            part[left] += part[left + d]  # <- uninitialized-read
        d *= 2
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""


def args():
    return [np.zeros(1, np.float32), np.ones(100, np.float32)]
