"""A block a row: the sum and the sum of squares go down one tree in shared memory."""

import jax
import numpy as np

KERNEL = "layer_norm"
SIZES = {"test": 3, "cpu": 6000, "gpu": 200_000}
COLUMNS = 768
PYTHON = r"""
import math
from numba import cuda, float32

THREADS = 128

@cuda.jit
def layer_norm(out, x, gamma, beta, columns):
    sums = cuda.shared.array((2, THREADS), float32)
    t = cuda.threadIdx.x
    row, result = x[cuda.blockIdx.x], out[cuda.blockIdx.x]
    total = squares = float32(0)
    for c in range(t, columns, THREADS):
        total += row[c]
        squares += row[c] ** 2
    sums[0, t], sums[1, t] = total, squares
    half = THREADS // 2
    while half:
        cuda.syncthreads()
        if t < half:
            sums[0, t] += sums[0, t + half]
            sums[1, t] += sums[1, t + half]
        half >>= 1
    cuda.syncthreads()
    mean = sums[0, 0] / columns
    scale = 1.0 / math.sqrt(sums[1, 0] / columns - mean * mean + 1e-5)
    for c in range(t, columns, THREADS):
        result[c] = (row[c] - mean) * scale * gamma[c] + beta[c]
"""
CUDA = r"""
__global__ void layer_norm(float* __restrict__ out, const float* __restrict__ inp, const float* __restrict__ weight,
                           const float* __restrict__ bias, int C) {
    __shared__ float sums[128], squares[128];
    const float* x = inp + blockIdx.x * C;
    int tid = threadIdx.x;
    float sum = 0.0f, square = 0.0f;
    for (int c = tid; c < C; c += blockDim.x) {
        sum += x[c];
        square += x[c] * x[c];
    }
    sums[tid] = sum;
    squares[tid] = square;
    for (int stride = blockDim.x / 2; stride >= 1; stride /= 2) {
        __syncthreads();
        if (tid < stride) {
            sums[tid] += sums[tid + stride];
            squares[tid] += squares[tid + stride];
        }
    }
    __syncthreads();
    float mean = sums[0] / C, rstd = rsqrtf(squares[0] / C - mean * mean + 1e-5f);
    for (int c = tid; c < C; c += blockDim.x) out[blockIdx.x * C + c] = (x[c] - mean) * rstd * weight[c] + bias[c];
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n, COLUMNS), np.float32)
    args = [np.zeros_like(x), x, *rng.random((2, COLUMNS), np.float32), np.int32(COLUMNS)]
    return {"grid": (n,), "block": (128,)}, args


def tensor(out, x, gamma, beta, columns):
    return {0: jax.nn.standardize(x, axis=1, epsilon=1e-5) * gamma + beta}
