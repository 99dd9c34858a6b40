"""A block makes a tile of 64 by 64, and each thread keeps 4 by 4 of it in registers."""

import jax.numpy as jnp
import numpy as np

KERNEL = "matmul_registers"
SIZES = {"test": 64, "cpu": 768, "gpu": 4096}
PYTHON = r"""
from numba import cuda, float32

BM, BK, TM = 64, 8, 4

@cuda.jit
def matmul_registers(c, a, b, n):
    sa = cuda.shared.array((BM, BK), float32)
    sb = cuda.shared.array((BK, BM), float32)
    acc = cuda.local.array((TM, TM), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    top, left = cuda.blockIdx.y * BM, cuda.blockIdx.x * BM
    for i in range(TM):
        for j in range(TM):
            acc[i, j] = 0
    for k0 in range(0, n, BK):
        for e in range(ty * 16 + tx, BM * BK, 256):
            sa[e // BK, e % BK] = a[top + e // BK, k0 + e % BK]
            sb[e // BM, e % BM] = b[k0 + e // BM, left + e % BM]
        cuda.syncthreads()
        for k in range(BK):
            for i in range(TM):
                for j in range(TM):
                    acc[i, j] += sa[ty * TM + i, k] * sb[k, tx * TM + j]
        cuda.syncthreads()
    for i in range(TM):
        for j in range(TM):
            c[top + ty * TM + i, left + tx * TM + j] = acc[i, j]
"""
CUDA = r"""
#define BM 64
#define BK 8
#define TM 4
__global__ void matmul_registers(float* C, const float* A, const float* B, int n) {
    __shared__ float As[BM * BK], Bs[BK * BM];
    const int col = threadIdx.x, row = threadIdx.y, tid = row * 16 + col;
    A += blockIdx.y * BM * n;
    B += blockIdx.x * BM;
    C += blockIdx.y * BM * n + blockIdx.x * BM;
    float results[TM * TM] = {0.0f}, regM[TM], regN[TM];
    for (int k0 = 0; k0 < n; k0 += BK) {
        for (int offset = 0; offset < BM; offset += 32)
            As[(tid / BK + offset) * BK + tid % BK] = A[(tid / BK + offset) * n + tid % BK];
        for (int offset = 0; offset < BK; offset += 4)
            Bs[(tid / BM + offset) * BM + tid % BM] = B[(tid / BM + offset) * n + tid % BM];
        __syncthreads();
        A += BK;
        B += BK * n;
        for (int k = 0; k < BK; ++k) {
            for (int i = 0; i < TM; ++i) regM[i] = As[(row * TM + i) * BK + k];
            for (int j = 0; j < TM; ++j) regN[j] = Bs[k * BM + col * TM + j];
            for (int i = 0; i < TM; ++i)
                for (int j = 0; j < TM; ++j) results[i * TM + j] += regM[i] * regN[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TM; ++j) C[(row * TM + i) * n + col * TM + j] = results[i * TM + j];
}
"""


def problem(n):
    args = [
        np.zeros((n, n), np.float32),
        *np.random.default_rng(0).random((2, n, n), np.float32),
        np.int32(n),
    ]
    return {"grid": (n // 64,) * 2, "block": (16, 16)}, args


def tensor(c, a, b, n):
    return {0: jnp.matmul(a, b, precision="highest")}
