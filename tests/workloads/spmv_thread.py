"""A sparse matrix in CSR form times a vector, a thread a row. The rows are short and differ in length."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "spmv_thread"
SIZES = {"test": 200, "cpu": 300_000, "gpu": 10_000_000}
IRREGULAR = True
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def spmv_thread(y, indptr, indices, data, x, rows):
    row = cuda.grid(1)
    if row < rows:
        dot = float32(0)
        for k in range(indptr[row], indptr[row + 1]):
            dot += data[k] * x[indices[k]]
        y[row] = dot
"""
CUDA = r"""
__global__ void spmv_thread(float *y, const int *row_ptr, const int *col_index, const float *data, const float *x, int num_rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < num_rows) {
        float dot = 0;
        int row_start = row_ptr[row], row_end = row_ptr[row + 1];
        for (int elem = row_start; elem < row_end; elem++) dot += data[elem] * x[col_index[elem]];
        y[row] = dot;
    }
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    indptr = np.r_[0, np.cumsum(rng.geometric(0.1, n) - 1)].astype(np.int32)
    entries = rng.integers(0, n, indptr[-1], np.int32), rng.random(indptr[-1], np.float32)
    args = [np.zeros(n, np.float32), indptr, *entries, rng.random(n, np.float32), np.int32(n)]
    return {"grid": (-(-n // 128),), "block": (128,)}, args


def tensor(y, indptr, indices, data, x, rows):
    row = jnp.repeat(jnp.arange(y.size), jnp.diff(indptr), total_repeat_length=data.size)
    return {0: jax.ops.segment_sum(data * x[indices], row, y.size, indices_are_sorted=True)}
