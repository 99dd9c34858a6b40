"""Attention that fills the padding rows of its shared tile with zeros."""

import numpy as np

LANG = "cuda"
KERNEL = "weighted_values<32, 16>"
LAUNCH = {"grid": (3,), "block": (64,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

// out[q] = probs[q] @ values for one query a block; seq_len <= ROWS
template <int ROWS, int DIM>
__global__ void weighted_values(float* __restrict__ out, const float* __restrict__ probs,
                                const float* __restrict__ values, int seq_len)
{
    __shared__ float v_tile[ROWS * DIM];
    __shared__ float p_tile[ROWS];
    const int t = threadIdx.x;

    for (int e = t; e < ROWS * DIM; e += blockDim.x) {
        v_tile[e] = e / DIM < seq_len ? values[e] : 0.0f;
    }
    if (t < ROWS) p_tile[t] = t < seq_len ? probs[blockIdx.x * seq_len + t] : 0.0f;
    __syncthreads();

    if (t < DIM) {
        float acc = 0.0f;
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
            acc += p_tile[r] * v_tile[r * DIM + t];
        out[blockIdx.x * DIM + t] = acc;
    }
}
"""


def args():
    rng = np.random.default_rng(18)
    return [
        np.zeros((3, 16), np.float32),
        rng.random((3, 21), np.float32),
        rng.random((21, 16), np.float32),
        np.int32(21),
    ]


def expected(out, probs, values, seq_len):
    return {0: (probs.astype(np.float64) @ values).astype(np.float32)}
