"""A tiled matrix product with a barrier after the loads and another after the multiplications."""

import numpy as np

LANG = "cuda"
KERNEL = "matmul_tiled"
LAUNCH = {"grid": (2, 3), "block": (16, 16)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

#define TILE 16
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define AT(p, r, c, ld) ((p)[(size_t)(r) * (ld) + (c)])

extern "C" __global__ void matmul_tiled(float* C, const float* A, const float* B, int M, int N, int K)
{
    __shared__ float lhs[TILE][TILE], rhs[TILE][TILE + 1];
    const int x = threadIdx.x, y = threadIdx.y;
    const int r = blockIdx.y * TILE + y, c = blockIdx.x * TILE + x;

    float acc = 0.f;
    for (int step = 0; step < CEIL_DIV(K, TILE); ++step) {
        const int k0 = step * TILE;
        lhs[y][x] = (r < M && k0 + x < K) ? AT(A, r, k0 + x, K) : 0.f;
        rhs[y][x] = (c < N && k0 + y < K) ? AT(B, k0 + y, c, N) : 0.f;
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; ++k)
            acc = fmaf(lhs[y][k], rhs[k][x], acc);
        __syncthreads();
    }
    if (r < M && c < N) AT(C, r, c, N) = acc;
}
"""


def args():
    rng = np.random.default_rng(3)
    return [
        np.zeros((40, 24), np.float32),
        rng.random((40, 50), np.float32),
        rng.random((50, 24), np.float32),
        np.int32(40),
        np.int32(24),
        np.int32(50),
    ]


def expected(C, A, B, M, N, K):
    return {0: (A.astype(np.float64) @ B).astype(np.float32)}
