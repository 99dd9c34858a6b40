"""The six nearest points to each query, by brute force: an insertion sort keeps the best in local arrays."""

import jax
import numpy as np

KERNEL = "nearest_neighbours"
SIZES = {"test": 50, "cpu": 4000, "gpu": 500_000}
K = 6
PYTHON = r"""
import math
from numba import cuda, float32, int32

K = 6

@cuda.jit
def nearest_neighbours(index, dist2, queries, points, n_queries, n_points):
    q = cuda.grid(1)
    if q >= n_queries:
        return
    best_dist = cuda.local.array(K, float32)
    best_index = cuda.local.array(K, int32)
    for k in range(K):
        best_dist[k] = math.inf
        best_index[k] = -1

    for p in range(n_points):
        d = float32(0)
        for axis in range(3):
            gap = queries[q, axis] - points[p, axis]
            d += gap * gap
        if d < best_dist[K - 1]:
            k = K - 1
            while k > 0 and best_dist[k - 1] > d:
                best_dist[k] = best_dist[k - 1]
                best_index[k] = best_index[k - 1]
                k -= 1
            best_dist[k] = d
            best_index[k] = p

    for k in range(K):
        index[q, k] = best_index[k]
        dist2[q, k] = best_dist[k]
"""
CUDA = r"""
#include <cfloat>

constexpr int K = 6;

__global__ void nearest_neighbours(int* __restrict__ index, float* __restrict__ dist2,
                                   const float* __restrict__ queries, const float* __restrict__ points,
                                   int n_queries, int n_points) {
    int q = blockIdx.x * blockDim.x + threadIdx.x;
    if (q >= n_queries) return;
    float qx = queries[q * 3 + 0], qy = queries[q * 3 + 1], qz = queries[q * 3 + 2];
    float best_dist[K];
    int best_index[K];
    for (int k = 0; k < K; ++k) {
        best_dist[k] = FLT_MAX;
        best_index[k] = -1;
    }

    for (int p = 0; p < n_points; ++p) {
        float dx = qx - points[p * 3 + 0], dy = qy - points[p * 3 + 1], dz = qz - points[p * 3 + 2];
        float d = dx * dx + dy * dy + dz * dz;
        if (d >= best_dist[K - 1]) continue;
        int k = K - 1;
        for (; k > 0 && best_dist[k - 1] > d; --k) {
            best_dist[k] = best_dist[k - 1];
            best_index[k] = best_index[k - 1];
        }
        best_dist[k] = d;
        best_index[k] = p;
    }

    for (int k = 0; k < K; ++k) {
        index[q * K + k] = best_index[k];
        dist2[q * K + k] = best_dist[k];
    }
}
"""


def problem(n):
    rng, m = np.random.default_rng(0), min(n // 2, 900)
    # On this lattice the squared distances are exact, so rounding cannot change their order.
    queries, points = ((rng.integers(0, 1024, (size, 3)) / 1024).astype(np.float32) for size in (n, m))
    results = [np.zeros((n, K), np.int32), np.zeros((n, K), np.float32)]
    return {"grid": (-(-n // 96),), "block": (96,)}, [*results, queries, points, np.int32(n), np.int32(m)]


def tensor(index, dist2, queries, points, n_queries, n_points):
    squared = sum((a[:, None] - b) ** 2 for a, b in zip(queries.T, points.T, strict=True))
    negated, nearest = jax.lax.top_k(-squared, K)
    return {0: nearest, 1: -negated}
