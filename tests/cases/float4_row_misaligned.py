"""Rows of six floats do not all start on a 16-byte boundary."""

import numpy as np

LANG = "cuda"
KERNEL = "head_sum"
LAUNCH = {"grid": (1,), "block": (8,)}
ERRORS = {"misaligned-access"}
ALSO = set()
SOURCE = r"""
__global__ void head_sum(float* out, const float* rows) {
    float4 v = *reinterpret_cast<const float4*>(rows + 6 * threadIdx.x);  // <- misaligned-access
    out[threadIdx.x] = v.x + v.y + v.z + v.w;
}
"""


def args():
    return [np.zeros(8, np.float32), np.ones((8, 6), np.float32)]
