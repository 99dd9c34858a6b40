"""A one-based index formula carried into a zero-based language."""

import numpy as np

LANG = "cuda"
KERNEL = "self_dot"
LAUNCH = {"grid": (4,), "block": (32,)}
ERRORS = {"out-of-bounds"}
ALSO = set()
SOURCE = r"""
__global__ void self_dot(float* out, const float* x) {
    __shared__ float part[32];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = x[i] * x[i];
    for (int d = 1; d < 32; d *= 2) {
        __syncthreads();
        int left = 2 * d * t - 1;
        if (left + d < 32) part[left] += part[left + d];  // <- out-of-bounds
    }
    __syncthreads();
    if (t == 0) atomicAdd(out, part[0]);
}
"""


def args():
    return [np.zeros(1, np.float32), np.ones(128, np.float32)]
