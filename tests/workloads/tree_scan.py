"""An exclusive prefix sum of each block by an up-sweep and a down-sweep, two elements a thread."""

import jax.numpy as jnp
import numpy as np

KERNEL = "tree_scan"
SIZES = {"test": 1024, "cpu": 2_097_152, "gpu": 102_400_000}
PYTHON = r"""
from numba import cuda, int32

SECTION = 512

@cuda.jit
def tree_scan(out, sums, x):
    temp = cuda.shared.array(SECTION, int32)
    t = cuda.threadIdx.x
    base = cuda.blockIdx.x * SECTION
    temp[t] = x[base + t]
    temp[t + 256] = x[base + t + 256]
    stride = 1
    while stride < SECTION:
        cuda.syncthreads()
        right = (t + 1) * 2 * stride - 1
        if right < SECTION:
            temp[right] += temp[right - stride]
        stride *= 2
    if t == 0:
        sums[cuda.blockIdx.x] = temp[SECTION - 1]
        temp[SECTION - 1] = 0
    stride = SECTION // 2
    while stride > 0:
        cuda.syncthreads()
        right = (t + 1) * 2 * stride - 1
        if right < SECTION:
            left = temp[right - stride]
            temp[right - stride] = temp[right]
            temp[right] += left
        stride //= 2
    cuda.syncthreads()
    out[base + t] = temp[t]
    out[base + t + 256] = temp[t + 256]
"""
CUDA = r"""
#define SECTION 512
__global__ void tree_scan(int* out, int* sums, const int* x) {
    __shared__ int temp[SECTION];
    int t = threadIdx.x, base = blockIdx.x * SECTION, offset = 1;
    temp[2 * t] = x[base + 2 * t];
    temp[2 * t + 1] = x[base + 2 * t + 1];
    for (int d = SECTION >> 1; d > 0; d >>= 1) {
        __syncthreads();
        if (t < d) temp[offset * (2 * t + 2) - 1] += temp[offset * (2 * t + 1) - 1];
        offset *= 2;
    }
    if (t == 0) {
        sums[blockIdx.x] = temp[SECTION - 1];
        temp[SECTION - 1] = 0;
    }
    for (int d = 1; d < SECTION; d *= 2) {
        offset >>= 1;
        __syncthreads();
        if (t < d) {
            int a = offset * (2 * t + 1) - 1, b = offset * (2 * t + 2) - 1;
            int left = temp[a];
            temp[a] = temp[b];
            temp[b] += left;
        }
    }
    __syncthreads();
    out[base + 2 * t] = temp[2 * t];
    out[base + 2 * t + 1] = temp[2 * t + 1];
}
"""


def problem(n):
    args = [
        np.zeros(n, np.int32),
        np.zeros(n // 512, np.int32),
        np.random.default_rng(0).integers(0, 100, n, np.int32),
    ]
    return {"grid": (n // 512,), "block": (256,)}, args


def tensor(out, sums, x):
    rows = x.reshape(-1, 512)
    inclusive = jnp.cumsum(rows, axis=1)
    return {0: (inclusive - rows).reshape(-1), 1: inclusive[:, -1]}
