"""A stable descending sort of each row of scores, with its permutation: a thread counts the scores that
go before its own, in dynamic shared memory.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "rank_sort"
SIZES = {"test": 3, "cpu": 6000, "gpu": 500_000}
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def rank_sort(ordered, order, scores, length):
    keys = cuda.shared.array(0, float32)
    row, i = cuda.blockIdx.x, cuda.threadIdx.x
    if i < length:
        keys[i] = scores[row, i]
    cuda.syncthreads()
    if i >= length:
        return

    mine = keys[i]
    rank = 0
    for j in range(length):
        if keys[j] > mine or (keys[j] == mine and j < i):
            rank += 1
    ordered[row, rank] = mine
    order[row, rank] = i
"""
CUDA = r"""
__global__ void rank_sort(float* ordered, int* order, const float* scores, int length) {
    extern __shared__ float keys[];
    const int i = threadIdx.x, base = blockIdx.x * length;
    if (i < length) keys[i] = scores[base + i];
    __syncthreads();
    if (i >= length) return;

    const float mine = keys[i];
    int rank = 0;
    for (int j = 0; j < length; j++) {
        float other = keys[j];
        rank += other > mine || (other == mine && j < i);
    }
    ordered[base + rank] = mine;
    order[base + rank] = i;
}
"""


def problem(n):
    length = 83
    # Rounding makes ties.
    scores = np.random.default_rng(0).random((n, length), np.float32).round(2)
    args = [np.zeros_like(scores), np.zeros(scores.shape, np.int32), scores, np.int32(length)]
    return {"grid": (n,), "block": (96,), "shared_bytes": 4 * length}, args


def tensor(ordered, order, scores, length):
    i, rows = jnp.arange(length, dtype=jnp.int32), jnp.arange(len(scores))[:, None]

    def count(j, rank):
        other = scores[:, j, None]
        return rank + jnp.where(j < i, other >= scores, other > scores)

    rank = jax.lax.fori_loop(0, length, count, jnp.zeros_like(order))
    order = order.at[rows, rank].set(i, unique_indices=True)
    return {0: jnp.take_along_axis(scores, order, 1), 1: order}
