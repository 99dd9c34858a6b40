"""The same red-black source launched on one block, where syncthreads does separate the colours."""

import numpy as np

LANG = "python"
KERNEL = "relax"
LAUNCH = {"grid": (1, 1), "block": (8, 8)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
from numba import cuda

@cuda.jit(device=True)
def sweep(u, colour):
    i0, j0 = cuda.grid(2)
    di, dj = cuda.gridsize(2)
    for i in range(1 + i0, u.shape[0] - 1, di):
        for j in range(1 + j0, u.shape[1] - 1, dj):
            if (i + j) % 2 == colour:
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                u[i, j] = 0.25 * around

@cuda.jit
def relax(u, steps):
    for _ in range(steps):
        sweep(u, 0)
        cuda.syncthreads()
        sweep(u, 1)
        cuda.syncthreads()
"""


def args():
    return [np.random.default_rng(4).random((18, 18), np.float32), np.int32(3)]


def expected(u, steps):
    u = u.copy()
    parity = np.add.outer(np.arange(1, 17), np.arange(1, 17)) % 2
    for colour in [0, 1] * int(steps):
        mean = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u[1:-1, 1:-1] = np.where(parity == colour, mean, u[1:-1, 1:-1])
    return {0: u}
