"""A sparse matrix in CSR form times a vector, a warp a row, summed by shuffles."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "spmv_warp"
SIZES = {"test": 12, "cpu": 30_000, "gpu": 1_000_000}
IRREGULAR = True
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def spmv_warp(y, indptr, indices, data, x):
    row, lane = cuda.grid(1) // 32, cuda.laneid
    dot = float32(0)
    k = indptr[row] + lane
    while k < indptr[row + 1]:
        dot += data[k] * x[indices[k]]
        k += 32
    for offset in (16, 8, 4, 2, 1):
        dot += cuda.shfl_down_sync(0xFFFFFFFF, dot, offset)
    if lane == 0:
        y[row] = dot
"""
CUDA = r"""
__global__ void spmv_warp(float* y, const int* ptr, const int* indices, const float* data, const float* x) {
    const int thread = blockDim.x * blockIdx.x + threadIdx.x, row = thread / 32, lane = thread & 31;
    float sum = 0.f;
    for (int jj = ptr[row] + lane; jj < ptr[row + 1]; jj += 32) sum += data[jj] * x[indices[jj]];
    sum += __shfl_down_sync(0xffffffff, sum, 16);
    sum += __shfl_down_sync(0xffffffff, sum, 8);
    sum += __shfl_down_sync(0xffffffff, sum, 4);
    sum += __shfl_down_sync(0xffffffff, sum, 2);
    sum += __shfl_down_sync(0xffffffff, sum, 1);
    if (lane == 0) y[row] = sum;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    indptr = np.r_[0, np.cumsum(rng.geometric(0.01, n))].astype(np.int32)
    entries = rng.integers(0, n, indptr[-1], np.int32), rng.random(indptr[-1], np.float32)
    return {"grid": (n // 4,), "block": (128,)}, [
        np.zeros(n, np.float32),
        indptr,
        *entries,
        rng.random(n, np.float32),
    ]


def tensor(y, indptr, indices, data, x):
    row = jnp.repeat(jnp.arange(y.size), jnp.diff(indptr), total_repeat_length=data.size)
    return {0: jax.ops.segment_sum(data * x[indices], row, y.size, indices_are_sorted=True)}
