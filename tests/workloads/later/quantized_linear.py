"""A linear layer on one token, with four-bit weights packed eight to a word: a thread an output,
a block row for each group of inputs that shares a scale, and atomics to add the groups.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "quantized_linear"
SIZES = {"test": 150, "cpu": 4500, "gpu": 28_000}
RTOL, ATOL = 1e-3, 1e-3
GROUP = 64
PYTHON = r"""
from numba import cuda, float32, int32

GROUP = 64
WORDS = GROUP // 8

@cuda.jit
def quantized_linear(y, x, packed, scales, zeros, outputs):
    xs = cuda.shared.array(GROUP, float32)
    tid = cuda.threadIdx.x
    group = cuda.blockIdx.y
    col = cuda.blockIdx.x * cuda.blockDim.x + tid
    if tid < GROUP:
        xs[tid] = x[group * GROUP + tid]
    cuda.syncthreads()

    if col < outputs:
        zero = int32(zeros[group, col])
        acc = float32(0)
        for w in range(WORDS):
            word = packed[group * WORDS + w, col]
            for j in range(8):
                level = int32((word >> (4 * j)) & 0xF)
                acc += float32(level - zero) * xs[8 * w + j]
        cuda.atomic.add(y, col, acc * scales[group, col])
"""
CUDA = r"""
#include <stdint.h>

const int GROUP = 64;

__global__ void __launch_bounds__(128)
quantized_linear(float* __restrict__ y, const float* __restrict__ x, const uint32_t* __restrict__ packed,
                 const float* __restrict__ scales, const uint8_t* __restrict__ zeros, int outputs) {
    __shared__ float xs[GROUP];
    const int group = blockIdx.y;
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < GROUP) xs[threadIdx.x] = x[group * GROUP + threadIdx.x];
    __syncthreads();
    if (col >= outputs) return;

    const int zero = zeros[group * outputs + col];
    const uint32_t* next = packed + group * (GROUP / 8) * outputs + col;
    float acc = 0.0f;
    for (int k = 0; k < GROUP; k += 8, next += outputs) {
        uint32_t word = *next;
#pragma unroll
        for (int j = 0; j < 8; j++) {
            acc += static_cast<float>(static_cast<int>(word & 0xF) - zero) * xs[k + j];
            word >>= 4;
        }
    }
    atomicAdd(y + col, acc * scales[group * outputs + col]);
}
"""


def problem(n):
    rng, groups = np.random.default_rng(0), n // GROUP
    bias, x = rng.standard_normal(n, np.float32), rng.standard_normal(groups * GROUP, np.float32)
    packed = rng.integers(0, 2**32, (groups * GROUP // 8, n), np.uint32)
    scales = rng.uniform(0.005, 0.02, (groups, n)).astype(np.float32)
    zeros = rng.integers(6, 10, (groups, n), np.uint8)
    return {"grid": (-(-n // 128), groups), "block": (128,)}, [bias, x, packed, scales, zeros, np.int32(n)]


def tensor(y, x, packed, scales, zeros, outputs):
    shifts = 4 * jnp.arange(8, dtype=jnp.uint32)[:, None]

    # A group at a time, so that the whole unpacked matrix is never stored.
    def add_group(y, group):
        x, words, scale, zero = group
        levels = ((words[:, None] >> shifts) & 15).reshape(GROUP, outputs).astype(jnp.float32)
        return y + (x @ (levels - zero)) * scale, None

    groups = x.reshape(-1, GROUP), packed.reshape(-1, GROUP // 8, outputs), scales, zeros
    return {0: jax.lax.scan(add_group, y, groups)[0]}
