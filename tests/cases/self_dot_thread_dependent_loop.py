"""The barrier stands in a loop whose trip count depends on the thread."""

import numpy as np

LANG = "python"
KERNEL = "self_dot"
LAUNCH = {"grid": (4,), "block": (32,)}
ERRORS = {"race", "barrier-divergence"}
ALSO = {"non-termination"}
SOURCE = r"""
from numba import cuda, float32

@cuda.jit
def self_dot(out, x):
    part = cuda.shared.array(32, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] * x[i] if i < x.size else float32(0)
    cuda.syncthreads()
    s = 1
    while t + s < 32:
        part[t] += part[t + s]  # <- race
        cuda.syncthreads()  # <- barrier-divergence
        s *= 2
    cuda.syncthreads()  # <- barrier-divergence
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""


def args():
    return [np.zeros(1, np.float32), np.ones(100, np.float32)]
