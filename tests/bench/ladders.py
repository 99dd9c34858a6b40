"""The classic series of ever faster kernels: reduction, transpose and matrix product."""

import numpy as np

SOURCE = r"""
#define BEGIN __shared__ float s[256]; unsigned t = threadIdx.x;
#define HALVE(last) for (unsigned d = blockDim.x / 2; d > last; d /= 2) { \
    if (t < d) s[t] += s[t + d]; \
    __syncthreads(); }

__device__ float warp_sum(float v) {
    for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(0xffffffff, v, d);
    return v;
}

__global__ void sum_atomic(float* y, const float* x, int n) {
    atomicAdd(y, x[blockIdx.x * blockDim.x + threadIdx.x]);
}
__global__ void sum_divergent(float* y, const float* x, int n) {
    BEGIN
    s[t] = x[blockIdx.x * blockDim.x + t];
    __syncthreads();
    for (unsigned d = 1; d < blockDim.x; d *= 2) {
        if (t % (2 * d) == 0) s[t] += s[t + d];
        __syncthreads();
    }
    if (t == 0) y[blockIdx.x] = s[0];
}
__global__ void sum_strided(float* y, const float* x, int n) {
    BEGIN
    s[t] = x[blockIdx.x * blockDim.x + t];
    __syncthreads();
    for (unsigned d = 1; d < blockDim.x; d *= 2) {
        unsigned i = 2 * d * t;
        if (i < blockDim.x) s[i] += s[i + d];
        __syncthreads();
    }
    if (t == 0) y[blockIdx.x] = s[0];
}
__global__ void sum_sequential(float* y, const float* x, int n) {
    BEGIN
    s[t] = x[blockIdx.x * blockDim.x + t];
    __syncthreads();
    HALVE(0)
    if (t == 0) y[blockIdx.x] = s[0];
}
__global__ void sum_two_each(float* y, const float* x, int n) {
    BEGIN
    unsigned i = blockIdx.x * 2 * blockDim.x + t;
    s[t] = x[i] + x[i + blockDim.x];
    __syncthreads();
    HALVE(0)
    if (t == 0) y[blockIdx.x] = s[0];
}
__global__ void sum_last_warp(float* y, const float* x, int n) {
    BEGIN
    unsigned i = blockIdx.x * 2 * blockDim.x + t;
    s[t] = x[i] + x[i + blockDim.x];
    __syncthreads();
    HALVE(32)
    if (t < 32) {
        float v = warp_sum(s[t] + s[t + 32]);
        if (t == 0) y[blockIdx.x] = v;
    }
}
__global__ void sum_many_each(float* y, const float* x, int n) {
    BEGIN
    float v = 0;
    for (int i = blockIdx.x * 2 * blockDim.x + t; i < n; i += 2 * gridDim.x * blockDim.x)
        v += x[i] + x[i + blockDim.x];
    s[t] = v;
    __syncthreads();
    HALVE(0)
    if (t == 0) y[blockIdx.x] = s[0];
}

__global__ void transpose_naive(float* b, const float* a, int n) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8) b[x * n + y + j] = a[(y + j) * n + x];
}
template <int PITCH>
__global__ void transpose_tiled(float* b, const float* a, int n) {
    __shared__ float tile[32][PITCH];
    int tx = threadIdx.x, ty = threadIdx.y, x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
    for (int j = 0; j < 32; j += 8) tile[ty + j][tx] = a[(y0 + ty + j) * n + x0 + tx];
    __syncthreads();
    for (int j = 0; j < 32; j += 8) b[(x0 + ty + j) * n + y0 + tx] = tile[tx][ty + j];
}

__device__ void dot(float* c, const float* a, const float* b, int n, int row, int col) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}
__global__ void product_strided(float* c, const float* a, const float* b, int n) {
    dot(c, a, b, n, blockIdx.x * 16 + threadIdx.x, blockIdx.y * 16 + threadIdx.y);
}
__global__ void product_coalesced(float* c, const float* a, const float* b, int n) {
    dot(c, a, b, n, blockIdx.y * 16 + threadIdx.y, blockIdx.x * 16 + threadIdx.x);
}
// Each thread keeps R by R results.
template <int R>
__global__ void product_tiled(float* c, const float* a, const float* b, int n) {
    __shared__ float sa[16 * R][16], sb[16][16 * R];
    int tx = threadIdx.x, ty = threadIdx.y, top = blockIdx.y * 16 * R, left = blockIdx.x * 16 * R;
    float sum[R][R] = {};
    for (int k0 = 0; k0 < n; k0 += 16) {
        for (int i = 0; i < R; i++) {
            sa[ty + 16 * i][tx] = a[(top + ty + 16 * i) * n + k0 + tx];
            sb[ty][tx + 16 * i] = b[(k0 + ty) * n + left + tx + 16 * i];
        }
        __syncthreads();
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < R; i++)
                for (int j = 0; j < R; j++) sum[i][j] += sa[ty + 16 * i][k] * sb[k][tx + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < R; i++)
        for (int j = 0; j < R; j++) c[(top + ty + 16 * i) * n + left + tx + 16 * j] = sum[i][j];
}
"""
_SUM, _SIDE, _PRODUCT = 1 << 26, 8192, 2048
LADDERS = {
    "reduction": {
        **dict.fromkeys(["sum_atomic", "sum_divergent", "sum_strided", "sum_sequential"], _SUM // 256),
        **dict.fromkeys(["sum_two_each", "sum_last_warp"], _SUM // 512),
        "sum_many_each": 2048,
    },
    "transpose": dict.fromkeys(
        ["transpose_naive", "transpose_tiled<32>", "transpose_tiled<33>"], (_SIDE // 32,) * 2
    ),
    "matrix product": {
        **dict.fromkeys(["product_strided", "product_coalesced", "product_tiled<1>"], (_PRODUCT // 16,) * 2),
        "product_tiled<4>": (_PRODUCT // 64,) * 2,
    },
}
"""Each kernel's grid, the slowest first."""


def problem(ladder, kernel):
    """The launch and the arguments. No value steers these kernels, so zeros do, and take no memory."""
    block, n, sizes = {
        "reduction": (256, _SUM, [_SUM // 256, _SUM]),
        "transpose": ((32, 8), _SIDE, [_SIDE**2] * 2),
        "matrix product": ((16, 16), _PRODUCT, [_PRODUCT**2] * 3),
    }[ladder]
    args = [*(np.zeros(size, np.float32) for size in sizes), np.int32(n)]
    return {"grid": LADDERS[ladder][kernel], "block": block}, args
