"""One sample just below the upper limit passes the range test, then rounds (in float32) into a bin past the end."""

import numpy as np

LANG = "python"
KERNEL = "histogram"
LAUNCH = {"grid": (2,), "block": (64,)}
ERRORS = {"out-of-bounds"}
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
            b = bin_of(v, lo, per_unit)
            cuda.atomic.add(counts, b, 1)  # <- out-of-bounds
"""


def args():
    samples = np.random.default_rng(3).uniform(-8, 2, 500).astype(np.float32)
    samples[333] = np.nextafter(np.float32(1), np.float32(0))
    return [samples, np.float32(-7), np.float32(1), np.float32(2), np.zeros(16, np.int32)]
