"""Diffusion on a ring with one barrier a step, which is enough because the two shared arrays swap roles."""

import numpy as np

LANG = "python"
KERNEL = "diffuse"
LAUNCH = {"grid": (2,), "block": (64,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
import numba
from numba import cuda

CELLS = 64

@cuda.jit
def diffuse(rings, rate, steps):
    now = cuda.shared.array(CELLS, numba.float32)
    then = cuda.shared.array(CELLS, numba.float32)
    t = cuda.threadIdx.x
    now[t] = rings[cuda.blockIdx.x, t]
    for _ in range(steps):
        cuda.syncthreads()
        bend = now[(t + CELLS - 1) % CELLS] - 2 * now[t] + now[(t + 1) % CELLS]
        then[t] = now[t] + rate * bend
        now, then = then, now
    rings[cuda.blockIdx.x, t] = now[t]
"""


def args():
    return [np.random.default_rng(24).random((2, 64), np.float32), np.float32(0.2), np.int32(5)]


def expected(rings, rate, steps):
    for _ in range(steps):
        rings = rings + rate * (np.roll(rings, 1, 1) - 2 * rings + np.roll(rings, -1, 1))
    return {0: rings}
