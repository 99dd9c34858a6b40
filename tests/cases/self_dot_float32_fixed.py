"""A tree sum in which no thread reads a slot that another writes in the same step."""

import numpy as np

LANG = "python"
KERNEL = "self_dot"
LAUNCH = {"grid": (10,), "block": (32,)}
ERRORS = set()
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
            part[left] += part[left + d]
        d *= 2
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""


def args():
    return [np.zeros(1, np.float32), np.random.default_rng(0).integers(1, 9, 314).astype(np.float32)]


def expected(out, x):
    return {0: out + (x * x).sum(dtype=x.dtype)}
