"""Two dynamic shared arrays start at the same address, so one thread's int32 index lands in another's float64 score."""

import numpy as np

LANG = "python"
KERNEL = "row_argmax"
LAUNCH = {"grid": (3,), "block": (64,), "shared_bytes": 768}
ERRORS = {"race"}
ALSO = set()
SOURCE = r"""
from numba import cuda, float64, int32

@cuda.jit
def row_argmax(scores, winner):
    n = cuda.blockDim.x
    t = cuda.threadIdx.x
    row = cuda.blockIdx.x
    best = cuda.shared.array(0, dtype=float64)
    where = cuda.shared.array(0, dtype=int32)
    best[t] = scores[row, t]  # <- race
    where[t] = t  # <- race
    cuda.syncthreads()
    half = n // 2
    while half > 0:
        if t < half and best[t + half] > best[t]:  # <- race
            best[t] = best[t + half]  # <- race
            where[t] = where[t + half]  # <- race
        cuda.syncthreads()
        half //= 2
    if t == 0:
        winner[row] = where[0]
"""


def args():
    return [np.random.default_rng(8).random((3, 64)), np.zeros(3, np.int32)]
