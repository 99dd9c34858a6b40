"""The nearest centre of each point: an argmin over squared distances."""

import jax.numpy as jnp
import numpy as np

KERNEL = "kmeans_assign"
SIZES = {"test": 100, "cpu": 100_000, "gpu": 5_000_000}
CENTRES, FEATURES = 24, 8
PYTHON = r"""
import numpy as np
from numba import cuda, float32

@cuda.jit
def kmeans_assign(labels, points, centres, n, k, features):
    i = cuda.grid(1)
    if i < n:
        best, best_distance = -1, float32(np.inf)
        for c in range(k):
            distance = float32(0)
            for f in range(features):
                distance += (points[i, f] - centres[c, f]) ** 2
            if distance < best_distance:
                best, best_distance = c, distance
        labels[i] = best
"""
CUDA = r"""
#include <float.h>
__global__ void kmeans_assign(int* labels, const float* points, const float* centres, int n, int k, int features) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int best = -1;
    float best_distance = FLT_MAX;
    for (int c = 0; c < k; c++) {
        float sum = 0.0f;
        for (int f = 0; f < features; f++) {
            float diff = points[i * features + f] - centres[c * features + f];
            sum += diff * diff;
        }
        if (sum < best_distance) {
            best_distance = sum;
            best = c;
        }
    }
    labels[i] = best;
}
"""


def problem(n):
    """The coordinates are whole, so that rounding cannot decide a tie."""
    rng = np.random.default_rng(0)
    points, centres = (rng.integers(0, 256, (rows, FEATURES)).astype(np.float32) for rows in (n, CENTRES))
    args = [np.zeros(n, np.int32), points, centres, np.int32(n), np.int32(CENTRES), np.int32(FEATURES)]
    return {"grid": (-(-n // 128),), "block": (128,)}, args


def tensor(labels, points, centres, n, k, features):
    scores = (centres * centres).sum(axis=1) - 2 * jnp.matmul(points, centres.T, precision="highest")
    return {0: jnp.argmin(scores, axis=1)}
