"""Summed-area tables of byte patches, a block a patch: a thread scans a row of a padded shared tile, and
then a column.
"""

import jax.numpy as jnp
import numpy as np

KERNEL = "summed_area"
SIZES = {"test": 2, "cpu": 1000, "gpu": 100_000}
PYTHON = r"""
from numba import cuda, int32

ROWS, COLS = 40, 56
PITCH = COLS + 1

@cuda.jit
def summed_area(tables, patches):
    tile = cuda.shared.array((ROWS, PITCH), int32)
    p, t = cuda.blockIdx.x, cuda.threadIdx.x
    for k in range(t, ROWS * COLS, cuda.blockDim.x):
        r, c = k // COLS, k % COLS
        tile[r, c] = patches[p, r, c]
    cuda.syncthreads()

    if t < ROWS:
        for c in range(1, COLS):
            tile[t, c] += tile[t, c - 1]
    cuda.syncthreads()

    if t < COLS:
        running = 0
        for r in range(ROWS):
            running += tile[r, t]
            tables[p, r, t] = running
"""
CUDA = r"""
constexpr int ROWS = 40;
constexpr int COLS = 56;

__global__ void summed_area(int* __restrict__ tables, const unsigned char* __restrict__ patches) {
    __shared__ int tile[ROWS][COLS + 1];
    const int t = threadIdx.x;
    patches += (size_t)blockIdx.x * ROWS * COLS;
    tables += (size_t)blockIdx.x * ROWS * COLS;

    for (int k = t; k < ROWS * COLS; k += blockDim.x) tile[k / COLS][k % COLS] = patches[k];
    __syncthreads();

    if (t < ROWS) {
        for (int c = 1; c < COLS; ++c) tile[t][c] += tile[t][c - 1];
    }
    __syncthreads();

    if (t < COLS) {
        int running = 0;
        for (int r = 0; r < ROWS; ++r) {
            running += tile[r][t];
            tables[r * COLS + t] = running;
        }
    }
}
"""


def problem(n):
    patches = np.random.default_rng(0).integers(0, 256, (n, 40, 56), np.uint8)
    return {"grid": (n,), "block": (64,)}, [np.zeros(patches.shape, np.int32), patches]


def tensor(tables, patches):
    return {0: patches.astype(jnp.int32).cumsum(2).cumsum(1)}
