"""A loop whose trip count differs from thread to thread."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "collatz"
SIZES = {"test": 1000, "cpu": 500_000, "gpu": 50_000_000}
IRREGULAR = True
PYTHON = r"""
from numba import cuda

@cuda.jit
def collatz(steps, start, n):
    i = cuda.grid(1)
    if i >= n:
        return
    v, count = start[i], 0
    while v != 1:
        v = 3 * v + 1 if v & 1 else v >> 1
        count += 1
    steps[i] = count
"""
CUDA = r"""
__global__ void collatz(int* steps, const int* start, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int v = start[i], count = 0;
    for (; v != 1; ++count) v = (v & 1) ? 3 * v + 1 : v >> 1;
    steps[i] = count;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros(n, np.int32), rng.integers(1, 10_000, n, np.int32), np.int32(n)]
    return {"grid": (-(-n // 128),), "block": (128,)}, args


def tensor(steps, start, n):
    def step(state):
        v, count = state
        return jnp.where(v == 1, v, jnp.where(v & 1, 3 * v + 1, v >> 1)), count + (v != 1)

    return {0: jax.lax.while_loop(lambda s: jnp.any(s[0] != 1), step, (start, jnp.zeros_like(start)))[1]}
