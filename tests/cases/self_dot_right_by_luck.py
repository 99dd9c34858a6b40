"""Gives 32 a block on an input of ones, since thread 0 doubles its own value five times."""

import numpy as np

LANG = "python"
KERNEL = "self_dot"
LAUNCH = {"grid": (4,), "block": (32,)}
ERRORS = {"race"}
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
        if 2 * d * t + t < 32:
            part[t] += part[2 * d * t + t]  # <- race
        d *= 2
    cuda.syncthreads()
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""


def args():
    return [np.zeros(1, np.float32), np.ones(128, np.float32)]
