"""One group has no members."""

import numpy as np

LANG = "cuda"
KERNEL = "mean"
LAUNCH = {"grid": (1,), "block": (8,)}
ERRORS = {"division-by-zero"}
ALSO = set()
SOURCE = r"""
__global__ void mean(int* out, const int* total, const int* members) {
    int g = threadIdx.x;
    out[g] = total[g] / members[g];  // <- division-by-zero
}
"""


def args():
    return [np.zeros(8, np.int32), np.arange(8, dtype=np.int32), np.array([2, 1, 4, 0, 3, 1, 1, 5], np.int32)]
