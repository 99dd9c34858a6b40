"""Matrix products on odd shapes, and sums over all pairs."""

import jax
import jax.numpy as jnp
import numpy as np

from tests.further.sample import Sample, blocks, floats, zeros

REGISTER_BLOCKED = """
constexpr int BM = 32, BN = 32, BK = 8, TM = 4, TN = 4;
__global__ void gemm_in_registers(int M, int N, int K, float alpha, const float* A, const float* B, float beta, float* C) {
    __shared__ float As[BM * BK], Bs[BK * BN];
    const int row0 = blockIdx.y * BM, col0 = blockIdx.x * BN;
    const int tr = threadIdx.x / (BN / TN), tc = threadIdx.x % (BN / TN);
    float acc[TM * TN] = {0.f}, a[TM], b[TN];
    for (int k0 = 0; k0 < K; k0 += BK) {
        for (int e = threadIdx.x; e < BM * BK; e += blockDim.x) {
            int r = row0 + e / BK, k = k0 + e % BK;
            As[e] = r < M && k < K ? A[r * K + k] : 0.f;
        }
        for (int e = threadIdx.x; e < BK * BN; e += blockDim.x) {
            int k = k0 + e / BN, c = col0 + e % BN;
            Bs[e] = k < K && c < N ? B[k * N + c] : 0.f;
        }
        __syncthreads();
        for (int k = 0; k < BK; ++k) {
            for (int i = 0; i < TM; ++i) a[i] = As[(tr * TM + i) * BK + k];
            for (int j = 0; j < TN; ++j) b[j] = Bs[k * BN + tc * TN + j];
            for (int i = 0; i < TM; ++i)
                for (int j = 0; j < TN; ++j) acc[i * TN + j] += a[i] * b[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TN; ++j) {
            int r = row0 + tr * TM + i, c = col0 + tc * TN + j;
            if (r < M && c < N) C[r * N + c] = alpha * acc[i * TN + j] + beta * C[r * N + c];
        }
}"""

VECTORISED = """
constexpr int BM = 32, BK = 8;
__global__ void gemm_with_quads(int N, int K, float* A, float* B, float* C) {
    __shared__ float As[BK * BM], Bs[BK * BM];
    const unsigned t = threadIdx.x, ar = t / 2, ac = t % 2, br = t / 8, bc = t % 8, tr = t / 8, tc = t % 8;
    A += blockIdx.y * BM * K; B += blockIdx.x * BM; C += blockIdx.y * BM * N + blockIdx.x * BM;
    float acc[4][4] = {};
    for (unsigned k0 = 0; k0 < K; k0 += BK, A += BK, B += BK * N) {
        float4 q = reinterpret_cast<float4*>(&A[ar * K + ac * 4])[0];
        As[(ac * 4 + 0) * BM + ar] = q.x; As[(ac * 4 + 1) * BM + ar] = q.y;
        As[(ac * 4 + 2) * BM + ar] = q.z; As[(ac * 4 + 3) * BM + ar] = q.w;
        reinterpret_cast<float4*>(&Bs[br * BM + bc * 4])[0] = reinterpret_cast<float4*>(&B[br * N + bc * 4])[0];
        __syncthreads();
        for (int k = 0; k < BK; ++k)
            for (int i = 0; i < 4; ++i)
                for (int j = 0; j < 4; ++j) acc[i][j] += As[k * BM + tr * 4 + i] * Bs[k * BM + tc * 4 + j];
        __syncthreads();
    }
    for (int i = 0; i < 4; ++i)
        reinterpret_cast<float4*>(&C[(tr * 4 + i) * N + tc * 4])[0] = make_float4(acc[i][0], acc[i][1], acc[i][2], acc[i][3]);
}"""

BATCHED = """
from numba import cuda
@cuda.jit
def batched_product(c, a, b):
    j, i, n = cuda.grid(3)
    if i < c.shape[1] and j < c.shape[2]:
        c[n, i, j] = 0
        for k in range(a.shape[2]):
            c[n, i, j] += a[n, i, k] * b[n, j, k]
"""

MATRIX_VECTOR = """
__global__ void warp_per_row(float* y, const float* a, const float* x, int rows, int cols) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    float sum = 0.f;
    for (int c = threadIdx.x; c < cols; c += 32) sum = fmaf(a[(size_t)row * cols + c], x[c], sum);
    for (int d = 16; d; d >>= 1) sum += __shfl_down_sync(~0u, sum, d);
    if (threadIdx.x == 0) y[row] = sum;
}"""

BODIES = """
__global__ void accelerations(float3* out, const float4* bodies, int n) {
    extern __shared__ float4 tile[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 me = i < n ? bodies[i] : make_float4(0, 0, 0, 0);
    float3 a = {0, 0, 0};
    for (int start = 0; start < n; start += blockDim.x) {
        int j = start + threadIdx.x;
        tile[threadIdx.x] = j < n ? bodies[j] : make_float4(0, 0, 0, 0);
        __syncthreads();
        for (int k = 0; k < blockDim.x; ++k) {
            float dx = tile[k].x - me.x, dy = tile[k].y - me.y, dz = tile[k].z - me.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
            float pull = tile[k].w * inverse * inverse * inverse;
            a.x += dx * pull; a.y += dy * pull; a.z += dz * pull;
        }
        __syncthreads();
    }
    if (i < n) out[i] = a;
}"""

NEAREST = """
import math
from numba import cuda, float32
@cuda.jit
def nearest(distance, points, centres):
    i = cuda.grid(1)
    if i >= len(points):
        return
    best = float32(math.inf)
    for c in range(len(centres)):
        d = float32(0)
        for axis in range(3):
            d += (points[i, axis] - centres[c, axis]) ** 2
        best = min(best, d)
    distance[i] = math.sqrt(best)
"""


def product(a, b):
    return jnp.matmul(a, b, precision="highest")


def gemm_problem(n):
    m, k = n + 7, n - 5
    args = [
        *map(np.int32, (m, n, k)),
        np.float32(0.5),
        floats(m, k),
        floats(k, n),
        np.float32(2),
        floats(m, n),
    ]
    return {"grid": (blocks(n, 32), blocks(m, 32)), "block": 64}, args


def quads_problem(n):
    args = [np.int32(n), np.int32(n + 8), floats(2 * n, n + 8), floats(n + 8, n), zeros(2 * n, n)]
    return {"grid": (n // 32, n // 16), "block": 64}, args


def accelerations(out, bodies, n):
    apart = bodies[None, :, :3] - bodies[:, None, :3]
    pull = bodies[:, 3] * jax.lax.rsqrt((apart**2).sum(axis=2) + 0.01) ** 3
    return {0: (apart * pull[:, :, None]).sum(axis=1)}


SAMPLES = [
    Sample(
        "gemm_in_registers",
        REGISTER_BLOCKED,
        gemm_problem,
        lambda m, n, k, alpha, a, b, beta, c: {7: alpha * product(a, b) + beta * c},
        (50, 901),
    ),
    Sample("gemm_with_quads", VECTORISED, quads_problem, lambda n, k, a, b, c: {4: product(a, b)}, (64, 768)),
    Sample(
        "batched_product",
        BATCHED,
        lambda n: (
            {"grid": (blocks(n + 2, 16), blocks(n, 8), 5), "block": (16, 8)},
            [zeros(5, n, n + 2), floats(5, n, n - 3), floats(5, n + 2, n - 3)],
        ),
        lambda c, a, b: {0: product(a, b.mT)},
        (21, 501),
    ),
    Sample(
        "warp_per_row",
        MATRIX_VECTOR,
        lambda n: (
            {"grid": blocks(n, 4), "block": (32, 4)},
            [zeros(n), floats(n, n + 30), floats(n + 30), np.int32(n), np.int32(n + 30)],
        ),
        lambda y, a, x, rows, cols: {0: product(a, x)},
        (45, 3001),
    ),
    Sample(
        "accelerations",
        BODIES,
        lambda n: (
            {"grid": blocks(n, 64), "block": 64, "shared_bytes": 1024},
            [zeros(n, 3), floats(n, 4), np.int32(n)],
        ),
        accelerations,
        (150, 3000),
        ATOL=5e-3,
    ),
    Sample(
        "nearest",
        NEAREST,
        lambda n: ({"grid": blocks(n, 128), "block": 128}, [zeros(n), floats(n, 3), floats(50, 3)]),
        lambda distance, p, c: {0: jnp.sqrt(((p[:, None] - c[None]) ** 2).sum(axis=2).min(axis=1))},
        (300, 200_001),
    ),
]
