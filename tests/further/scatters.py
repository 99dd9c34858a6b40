"""Indices that come from data."""

import jax
import jax.numpy as jnp
import numpy as np

from tests.further.sample import Sample, blocks, floats, zeros

SPARSE_ROWS = """
from numba import cuda
@cuda.jit
def sparse_rows(y, starts, columns, values, x):
    row = cuda.grid(1)
    if row < y.size:
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            total += values[at] * x[columns[at]]
        y[row] = total
"""

PADDED_ROWS = """
__global__ void padded_rows(float* y, const int* columns, const float* values, const float* x, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float total = 0.f;
    for (int k = 0; k < 8; ++k) total += values[k * rows + row] * x[columns[k * rows + row]];
    y[row] = total;
}"""

EMBEDDING = """
__global__ void look_up(float* y, const int* tokens, const float* table, int n, int C) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n * C) y[i] = table[tokens[i / C] * C + i % C];
}"""

SCATTER_ROWS = """
from numba import cuda
@cuda.jit
def scatter_rows(table, tokens, rows):
    c, i = cuda.grid(2)
    if i < len(tokens) and c < rows.shape[1]:
        cuda.atomic.add(table, (tokens[i], c), rows[i, c])
"""

CARVED = """
__global__ void bin_means(float* means, const int* labels, const float* x, int per_block) {
    extern __shared__ unsigned char raw[];
    float* sums = reinterpret_cast<float*>(raw);
    int* counts = reinterpret_cast<int*>(sums + 32);
    int t = threadIdx.x;
    if (t < 32) { sums[t] = 0.f; counts[t] = 0; }
    __syncthreads();
    for (int i = t; i < per_block; i += blockDim.x) {
        int label = labels[blockIdx.x * per_block + i] & 31;
        atomicAdd(&sums[label], x[blockIdx.x * per_block + i]);
        atomicAdd(&counts[label], 1);
    }
    __syncthreads();
    if (t < 32) means[blockIdx.x * 32 + t] = sums[t] / max(counts[t], 1);
}"""


def choices(limit, *shape):
    return np.random.default_rng(0).integers(0, limit, shape, np.int32)


def sparse_problem(n):
    starts = np.concatenate([[0], np.cumsum(choices(12, n))]).astype(np.int32)
    args = [zeros(n), starts, choices(n, starts[-1]), floats(starts[-1]), floats(n)]
    return {"grid": blocks(n, 128), "block": 128}, args


def sparse_rows(y, starts, columns, values, x):
    rows = jnp.repeat(jnp.arange(y.size), jnp.diff(starts), total_repeat_length=values.size)
    return {0: jax.ops.segment_sum(values * x[columns], rows, y.size, indices_are_sorted=True)}


def bin_means(means, labels, x, per_block):
    bins = (jnp.arange(len(x))[:, None], labels & 31)
    return {
        0: jnp.zeros_like(means).at[bins].add(x) / jnp.maximum(jnp.zeros(means.shape, int).at[bins].add(1), 1)
    }


SAMPLES = [
    Sample(
        "sparse_rows",
        SPARSE_ROWS,
        sparse_problem,
        sparse_rows,
        (300, 300_001),
        ("gather", "scatter", "while"),
    ),
    Sample(
        "padded_rows",
        PADDED_ROWS,
        lambda n: (
            {"grid": blocks(n, 128), "block": 128},
            [zeros(n), choices(n, 8, n), floats(8, n), floats(n), np.int32(n)],
        ),
        lambda y, columns, values, x, rows: {0: (values * x[columns]).sum(axis=0)},
        (300, 400_001),
        ("gather",),
    ),
    Sample(
        "look_up",
        EMBEDDING,
        lambda n: (
            {"grid": blocks(n * 96, 256), "block": 256},
            [zeros(n, 96), choices(500, n), floats(500, 96), np.int32(n), np.int32(96)],
        ),
        lambda y, tokens, table, n, cols: {0: table[tokens]},
        (21, 60_001),
        ("gather",),
    ),
    Sample(
        "scatter_rows",
        SCATTER_ROWS,
        lambda n: (
            {"grid": (2, blocks(n, 4)), "block": (32, 4)},
            [floats(500, 50), choices(500, n), floats(n, 50)],
        ),
        lambda table, tokens, rows: {0: table.at[tokens].add(rows)},
        (333, 60_001),
        ("scatter",),
    ),
    Sample(
        "bin_means",
        CARVED,
        lambda n: (
            {"grid": n, "block": 128, "shared_bytes": 256},
            [zeros(n, 32), choices(99, n, 1000), floats(n, 1000), np.int32(1000)],
        ),
        bin_means,
        (3, 2000),
        ("scatter",),
    ),
]
