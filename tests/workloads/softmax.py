"""One warp a row: strided loops and butterfly shuffles."""

import jax
import numpy as np

KERNEL = "softmax"
SIZES = {"test": 12, "cpu": 8000, "gpu": 200_000}
ATOL = 1e-7
PYTHON = r"""
import math
from numba import cuda, float32

@cuda.jit
def softmax(y, x, cols):
    row, lane = cuda.grid(1) // 32, cuda.threadIdx.x % 32
    top = float32(-math.inf)
    for c in range(lane, cols, 32):
        top = max(top, x[row, c])
    for step in (16, 8, 4, 2, 1):
        top = max(top, cuda.shfl_xor_sync(0xFFFFFFFF, top, step))
    total = float32(0)
    for c in range(lane, cols, 32):
        total += math.exp(x[row, c] - top)
    for step in (16, 8, 4, 2, 1):
        total += cuda.shfl_xor_sync(0xFFFFFFFF, total, step)
    for c in range(lane, cols, 32):
        y[row, c] = math.exp(x[row, c] - top) / total
"""
CUDA = r"""
__global__ void softmax(float* y, const float* x, int cols) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    x += (size_t)row * cols;
    y += (size_t)row * cols;
    float top = -INFINITY, total = 0.0f;
    for (int c = lane; c < cols; c += 32) top = fmaxf(top, x[c]);
    for (int step = 16; step > 0; step /= 2) top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, step));
    for (int c = lane; c < cols; c += 32) total += expf(x[c] - top);
    for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(0xffffffff, total, step);
    for (int c = lane; c < cols; c += 32) y[c] = expf(x[c] - top) / total;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros((n, 1000), np.float32), rng.standard_normal((n, 1000), np.float32), np.int32(1000)]
    return {"grid": (n // 4,), "block": (128,)}, args


def tensor(y, x, cols):
    return {0: jax.nn.softmax(x, axis=1)}
