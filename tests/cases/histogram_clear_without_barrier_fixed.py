"""Shared bins are cleared, and a barrier comes before the atomic adds."""

import numpy as np

LANG = "python"
KERNEL = "orientation_histogram"
LAUNCH = {"grid": (2,), "block": (96,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
from numba import cuda, float32

BINS = 36

@cuda.jit
def orientation_histogram(degrees, weights, hist):
    bins = cuda.shared.array(BINS, dtype=float32)
    t = cuda.threadIdx.x
    patch = cuda.blockIdx.x
    if t < BINS:
        bins[t] = 0.0
    cuda.syncthreads()
    k = t
    while k < degrees.shape[1]:
        cuda.atomic.add(bins, degrees[patch, k] // 10, weights[patch, k])
        k += cuda.blockDim.x
    cuda.syncthreads()
    if t < BINS:
        hist[patch, t] = bins[t]
"""


def args():
    rng = np.random.default_rng(12)
    degrees = rng.integers(0, 360, (2, 225)).astype(np.int32)
    return [degrees, rng.random((2, 225), np.float32), np.zeros((2, 36), np.float32)]


def expected(degrees, weights, hist):
    return {
        2: np.array([np.bincount(d // 10, w, 36) for d, w in zip(degrees, weights, strict=True)], np.float32)
    }
