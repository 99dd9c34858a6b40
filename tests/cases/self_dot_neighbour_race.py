"""Every thread adds its neighbour while the neighbour updates itself."""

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
    cuda.syncthreads()
    for s in (1, 2, 4, 8, 16):
        if t + s < 32:
            part[t] += part[t + s]  # <- race
        cuda.syncthreads()
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""


def args():
    return [np.zeros(1, np.float32), np.ones(100, np.float32)]
