"""Odd-even transposition sort of short rows in dynamic shared memory: a block a row, and a thread a pair of
neighbours.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "odd_even_sort"
SIZES = {"test": 3, "cpu": 4000, "gpu": 1_000_000}
LENGTH = 90
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def odd_even_sort(rows, length):
    keys = cuda.shared.array(0, float32)
    row, t = cuda.blockIdx.x, cuda.threadIdx.x
    for i in range(t, length, cuda.blockDim.x):
        keys[i] = rows[row, i]
    cuda.syncthreads()

    for phase in range(length):
        i = 2 * t + phase % 2
        if i + 1 < length and keys[i] > keys[i + 1]:
            keys[i], keys[i + 1] = keys[i + 1], keys[i]
        cuda.syncthreads()

    for i in range(t, length, cuda.blockDim.x):
        rows[row, i] = keys[i]
"""
CUDA = r"""
__global__ void odd_even_sort(float* rows, int length) {
    extern __shared__ float keys[];
    float* row = rows + (size_t)blockIdx.x * length;
    for (int i = threadIdx.x; i < length; i += blockDim.x) keys[i] = row[i];
    __syncthreads();

    for (int phase = 0; phase < length; phase++) {
        int i = 2 * threadIdx.x + (phase & 1);
        if (i + 1 < length) {
            float left = keys[i], right = keys[i + 1];
            if (left > right) {
                keys[i] = right;
                keys[i + 1] = left;
            }
        }
        __syncthreads();
    }

    for (int i = threadIdx.x; i < length; i += blockDim.x) row[i] = keys[i];
}
"""


def problem(n):
    rows = np.random.default_rng(0).standard_normal((n, LENGTH), np.float32)
    return {"grid": (n,), "block": (LENGTH // 2,), "shared_bytes": 4 * LENGTH}, [rows, np.int32(LENGTH)]


def tensor(rows, length):
    def two_phases(_, carry):
        low, high = jnp.minimum(*carry), jnp.maximum(*carry)
        even = jnp.concatenate([low[:1], jnp.maximum(high[:-1], low[1:])])
        odd = jnp.concatenate([jnp.minimum(high[:-1], low[1:]), high[-1:]])
        return even, odd

    even, odd = jax.lax.fori_loop(0, length // 2, two_phases, (rows.T[0::2], rows.T[1::2]))
    return {0: jnp.stack([even.T, odd.T], axis=2).reshape(rows.shape)}
