"""A triangular loop: each charge sums its energy with those that come after it."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "pair_energy"
SIZES = {"test": 70, "cpu": 5000, "gpu": 30_000}
PYTHON = r"""
import math
from numba import cuda, float32

@cuda.jit
def pair_energy(energy, x, y, charge, n):
    i = cuda.grid(1)
    if i >= n:
        return
    energy[i] = 0
    for j in range(i + 1, n):
        dx, dy = x[i] - x[j], y[i] - y[j]
        energy[i] += charge[i] * charge[j] / math.sqrt(dx * dx + dy * dy + float32(0.01))
"""
CUDA = r"""
__global__ void pair_energy(float* energy, const float* x, const float* y, const float* charge, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0.0f;
    for (int j = i + 1; j < n; j++) {
        float dx = x[i] - x[j], dy = y[i] - y[j];
        sum += charge[j] / sqrtf(dx * dx + dy * dy + 0.01f);
    }
    energy[i] = charge[i] * sum;
}
"""


def problem(n):
    args = [np.zeros(n, np.float32), *np.random.default_rng(0).random((3, n), np.float32), np.int32(n)]
    return {"grid": (-(-n // 64),), "block": (64,)}, args


def tensor(energy, x, y, charge, n):
    def add(j, total):
        term = charge[j] * jax.lax.rsqrt((x - x[j]) ** 2 + (y - y[j]) ** 2 + 0.01)
        return total + jnp.where(jnp.arange(x.size) < j, term, 0)

    return {0: charge * jax.lax.fori_loop(0, x.size, add, jnp.zeros_like(x))}
