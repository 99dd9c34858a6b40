"""Normalisations of rows, through block-reduce helpers, and elementwise kernels on vectors."""

import jax
import numpy as np

from tests.further.sample import Sample, blocks, floats, zeros

LAYER_NORM = """
__device__ float warp_sum(float v) {
    for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffff, v, d);
    return v;
}
__device__ float block_sum(float v) {
    __shared__ float partial[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    v = warp_sum(v);
    __syncthreads();
    if (lane == 0) partial[warp] = v;
    __syncthreads();
    return warp_sum(lane < blockDim.x / 32 ? partial[lane] : 0.f);
}
__global__ void layer_norm(float* y, const float* x, const float* gain, const float* bias, int C) {
    x += blockIdx.x * C; y += blockIdx.x * C;
    float sum = 0.f, squares = 0.f;
    for (int c = threadIdx.x; c < C; c += blockDim.x) sum += x[c];
    float mean = block_sum(sum) / C;
    for (int c = threadIdx.x; c < C; c += blockDim.x) squares += (x[c] - mean) * (x[c] - mean);
    float scale = rsqrtf(block_sum(squares) / C + 1e-5f);
    for (int c = threadIdx.x; c < C; c += blockDim.x) y[c] = (x[c] - mean) * scale * gain[c] + bias[c];
}"""

RMS_NORM = """
import math
import kraise_lab as kl
from numba import cuda, float32
@cuda.jit
def rms_norm(y, x):
    rows, cols = x.shape
    for row in range(cuda.blockIdx.x, rows, cuda.gridDim.x):
        squares = 0.0
        for c in range(cuda.threadIdx.x, cols, cuda.blockDim.x):
            squares += x[row, c] ** 2
        scale = 1 / math.sqrt(kl.block_reduce(squares) / cols + 1e-5)
        for c in range(cuda.threadIdx.x, cols, cuda.blockDim.x):
            y[row, c] = x[row, c] * scale
"""

SOFTMAX = """
__global__ void softmax_in_place(float* rows, int C) {
    extern __shared__ float s[];
    float* x = rows + blockIdx.x * C;
    int t = threadIdx.x;
    float top = -INFINITY, sum = 0.f;
    for (int c = t; c < C; c += blockDim.x) top = fmaxf(top, x[c]);
    s[t] = top;
    for (int d = blockDim.x / 2; d; d /= 2) { __syncthreads(); if (t < d) s[t] = fmaxf(s[t], s[t + d]); }
    __syncthreads();
    top = s[0];
    __syncthreads();
    for (int c = t; c < C; c += blockDim.x) { x[c] = expf(x[c] - top); sum += x[c]; }
    s[t] = sum;
    for (int d = blockDim.x / 2; d; d /= 2) { __syncthreads(); if (t < d) s[t] += s[t + d]; }
    __syncthreads();
    for (int c = t; c < C; c += blockDim.x) x[c] /= s[0];
}"""

GELU = """
__device__ float gelu(float v) { return 0.5f * v * (1.f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v))); }
__global__ void gelu_by_quads(float* y, const float* x, int n) {
    int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (i >= n) return;
    float4 v = *reinterpret_cast<const float4*>(x + i);
    *reinterpret_cast<float4*>(y + i) = make_float4(gelu(v.x), gelu(v.y), gelu(v.z), gelu(v.w));
}"""

COLUMN_MEANS = """
from numba import cuda
@cuda.jit
def centre_columns(x):
    c = cuda.grid(1)
    if c < x.shape[1]:
        total = 0.0
        for r in range(x.shape[0]):
            total += x[r, c]
        for r in range(x.shape[0]):
            x[r, c] -= total / x.shape[0]
"""


def layer_norm(y, x, gain, bias, cols):
    centred = x - x.mean(axis=1, keepdims=True)
    return {0: centred * jax.lax.rsqrt((centred**2).mean(axis=1, keepdims=True) + 1e-5) * gain + bias}


SAMPLES = [
    Sample(
        "layer_norm",
        LAYER_NORM,
        lambda n: (
            {"grid": n, "block": 128},
            [zeros(n, 700), floats(n, 700), floats(700), floats(700, seed=1), np.int32(700)],
        ),
        layer_norm,
        (5, 8000),
    ),
    Sample(
        "rms_norm",
        RMS_NORM,
        lambda n: ({"grid": 4, "block": 96}, [zeros(n, 500), floats(n, 500)]),
        lambda y, x: {0: x * jax.lax.rsqrt((x**2).mean(axis=1, keepdims=True) + 1e-5)},
        (11, 10_001),
    ),
    Sample(
        "softmax_in_place",
        SOFTMAX,
        lambda n: ({"grid": n, "block": 64, "shared_bytes": 256}, [floats(n, 900), np.int32(900)]),
        lambda rows, cols: {0: jax.nn.softmax(rows, axis=1)},
        (5, 8000),
        ATOL=1e-7,
    ),
    Sample(
        "gelu_by_quads",
        GELU,
        lambda n: ({"grid": blocks(n, 512), "block": 128}, [zeros(n), floats(n), np.int32(n)]),
        lambda y, x, n: {0: jax.nn.gelu(x)},
        (1204, 8_000_004),
    ),
    Sample(
        "centre_columns",
        COLUMN_MEANS,
        lambda n: ({"grid": blocks(n, 64), "block": 64}, [floats(n + 9, n)]),
        lambda x: {0: x - x.mean(axis=0)},
        (70, 2500),
    ),
]
