"""A histogram that clamps the bin, since a sample below the limit can still round up to it."""

import numpy as np

LANG = "python"
KERNEL = "histogram"
LAUNCH = {"grid": (2,), "block": (64,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
from numba import cuda

@cuda.jit(device=True)
def bin_of(v, lo, per_unit):
    return int((v - lo) * per_unit)

@cuda.jit
def histogram(samples, lo, hi, per_unit, counts):
    for i in range(cuda.grid(1), samples.size, cuda.gridsize(1)):
        v = samples[i]
        if lo <= v < hi:
            b = min(bin_of(v, lo, per_unit), len(counts) - 1)
            cuda.atomic.add(counts, b, 1)
"""


def args():
    samples = np.random.default_rng(3).uniform(-8, 2, 500).astype(np.float32)
    samples[333] = np.nextafter(np.float32(1), np.float32(0))
    return [samples, np.float32(-7), np.float32(1), np.float32(2), np.zeros(16, np.int32)]


def expected(samples, lo, hi, per_unit, counts):
    kept = samples[(samples >= lo) & (samples < hi)]
    bins = np.minimum(((kept - lo) * per_unit).astype(np.int64), 15)
    return {4: np.bincount(bins, minlength=16).astype(np.int32)}
