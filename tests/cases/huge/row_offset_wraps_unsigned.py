"""`blockIdx.x * stride` is 32-bit unsigned and wraps past 2**32, so late rows silently read early ones. Only the values are wrong: `intended` gives the right ones. The input is 4 GiB of untouched zero pages."""

import numpy as np

LANG = "cuda"
KERNEL = "dequantise_heads"
LAUNCH = {"grid": (66,), "block": (32,)}
ERRORS = set()
ALSO = set()
WARNINGS = {"index-overflow"}
SOURCE = r"""
#include <cstdint>

// the first 32 values of each long row
__global__ void dequantise_heads(float* __restrict__ out, const int8_t* __restrict__ rows, const int stride, const float scale)
{
    const int8_t* row = rows + blockIdx.x * stride;  // <- overflow
    out[blockIdx.x * 32 + threadIdx.x] = scale * row[threadIdx.x];
}
"""


def args():
    rows = np.zeros((66, 2**26), np.int8)
    rows[:, :32] = np.random.default_rng(12).integers(-100, 100, (66, 32))
    return [np.zeros((66, 32), np.float32), rows, np.int32(2**26), np.float32(0.5)]


def intended(out, rows, stride, scale):
    return {0: scale * rows[:, :32].astype(np.float32)}
