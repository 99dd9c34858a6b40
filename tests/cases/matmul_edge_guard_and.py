"""A tiled product whose edge test joins its two conditions with `and`, so spare rows run on."""

import numpy as np

LANG = "python"
KERNEL = "matmul"
LAUNCH = {"grid": (2, 3), "block": (8, 8)}
ERRORS = {"out-of-bounds"}
ALSO = set()
SOURCE = r"""
from numba import cuda, float32

TPB = 8

@cuda.jit
def matmul(A, B, C):
    left = cuda.shared.array(shape=(TPB, TPB), dtype=float32)
    right = cuda.shared.array(shape=(TPB, TPB), dtype=float32)
    col, row = cuda.grid(2)
    c = cuda.threadIdx.x
    r = cuda.threadIdx.y
    if row >= C.shape[0] and col >= C.shape[1]:
        return
    dot = float32(0.0)
    for k0 in range(0, A.shape[1], TPB):
        left[r, c] = A[row, k0 + c]  # <- out-of-bounds
        right[r, c] = B[k0 + r, col]
        cuda.syncthreads()
        for k in range(TPB):
            dot += left[r, k] * right[k, c]
        cuda.syncthreads()
    C[row, col] = dot  # <- out-of-bounds
"""


def args():
    rng = np.random.default_rng(1)
    return [
        rng.random((20, 24), np.float32),
        rng.random((24, 16), np.float32),
        np.zeros((20, 16), np.float32),
    ]
