"""RMS norm sums its squares in half, which overflows to infinity, so the row comes out as zeros. Only the values are wrong: `intended` gives the right ones."""

import numpy as np

LANG = "cuda"
KERNEL = "skip_rms<half, 4>"
LAUNCH = {"grid": (3,), "block": (32,)}
ERRORS = set()
ALSO = set()
WARNINGS = {"non-finite"}
RTOL, ATOL = 4e-3, 1e-3
SOURCE = r"""
#include <cuda_fp16.h>

template <typename T, int N> struct alignas(sizeof(T) * N) Pack { T v[N]; };

template <typename T, int N>
__global__ void skip_rms(T* y, const T* x, const T* skip, int width, float eps)
{
    using Acc = T;
    const int at = blockIdx.x * width + threadIdx.x * N;
    Pack<T, N> p = *reinterpret_cast<const Pack<T, N>*>(x + at);
    const Pack<T, N> s = *reinterpret_cast<const Pack<T, N>*>(skip + at);
    const Acc share = Acc(1.f / width);
    Acc mean_square = Acc(0.f);
#pragma unroll
    for (int i = 0; i < N; ++i) {
        p.v[i] += s.v[i];
        mean_square += share * Acc(p.v[i]) * Acc(p.v[i]);  // <- overflow
    }
    for (int d = 16; d; d >>= 1) mean_square += __shfl_xor_sync(~0u, mean_square, d);  // <- overflow
    const float inverse = rsqrtf(float(mean_square) + eps);
#pragma unroll
    for (int i = 0; i < N; ++i) p.v[i] = T(float(p.v[i]) * inverse);
    *reinterpret_cast<Pack<T, N>*>(y + at) = p;
}
"""


def args():
    x, skip = np.random.default_rng(8).standard_normal((2, 3, 128))
    skip[2] *= 400
    return [
        np.zeros((3, 128), np.float16),
        x.astype(np.float16),
        skip.astype(np.float16),
        np.int32(128),
        np.float32(1e-6),
    ]


def intended(y, x, skip, width, eps):
    v = (x + skip).astype(np.float64)
    return {0: (v / np.sqrt((v * v).mean(1, keepdims=True) + eps)).astype(np.float16)}
