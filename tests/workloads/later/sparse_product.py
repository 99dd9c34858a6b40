"""A product of two CSR matrices by Gustavson's method: eight threads share a row of the result, and gather
it in a dense shared accumulator by atomics.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "sparse_product"
SIZES = {"test": 29, "cpu": 14_000, "gpu": 2_000_000}
IRREGULAR = True
COLUMNS = 100
PYTHON = r"""
from numba import cuda, float32

TEAM, ROWS, COLUMNS = 8, 12, 100

@cuda.jit
def sparse_product(c, a_ptr, a_col, a_val, b_ptr, b_col, b_val, n):
    acc = cuda.shared.array((ROWS, COLUMNS), float32)
    member, team = cuda.threadIdx.x, cuda.threadIdx.y
    row = cuda.blockIdx.x * ROWS + team
    for j in range(member, COLUMNS, TEAM):
        acc[team, j] = 0
    cuda.syncthreads()

    if row < n:
        for p in range(a_ptr[row] + member, a_ptr[row + 1], TEAM):
            k, scale = a_col[p], a_val[p]
            for q in range(b_ptr[k], b_ptr[k + 1]):
                cuda.atomic.add(acc, (team, b_col[q]), scale * b_val[q])
    cuda.syncthreads()

    if row < n:
        for j in range(member, COLUMNS, TEAM):
            c[row, j] = acc[team, j]
"""
CUDA = r"""
#define TEAM 8
#define ROWS 12
#define COLUMNS 100

__global__ void sparse_product(float* c, const int* a_ptr, const int* a_col, const float* a_val,
                               const int* b_ptr, const int* b_col, const float* b_val, int n) {
    __shared__ float acc[ROWS][COLUMNS];
    int member = threadIdx.x, team = threadIdx.y;
    int row = blockIdx.x * ROWS + team;
    for (int j = member; j < COLUMNS; j += TEAM) acc[team][j] = 0.0f;
    __syncthreads();

    if (row < n) {
        int a_end = a_ptr[row + 1];
        for (int p = a_ptr[row] + member; p < a_end; p += TEAM) {
            int k = a_col[p];
            float scale = a_val[p];
            for (int q = b_ptr[k], b_end = b_ptr[k + 1]; q < b_end; ++q)
                atomicAdd(&acc[team][b_col[q]], scale * b_val[q]);
        }
    }
    __syncthreads();

    if (row < n)
        for (int j = member; j < COLUMNS; j += TEAM) c[row * COLUMNS + j] = acc[team][j];
}
"""


def _csr(rng, lengths, columns):
    rows = np.repeat(np.arange(lengths.size), lengths)
    rows, cols = np.divmod(np.unique(rows * columns + rng.integers(0, columns, rows.size)), columns)
    ptr = np.searchsorted(rows, np.arange(lengths.size + 1))
    return ptr.astype(np.int32), cols.astype(np.int32), rng.standard_normal(cols.size, np.float32)


def problem(n):
    rng = np.random.default_rng(0)
    a, b = _csr(rng, rng.geometric(0.1, n) - 1, n), _csr(rng, rng.integers(0, 13, n), COLUMNS)
    args = [np.zeros((n, COLUMNS), np.float32), *a, *b, np.int32(n)]
    return {"grid": (-(-n // 12),), "block": (8, 12)}, args


def tensor(c, a_ptr, a_col, a_val, b_ptr, b_col, b_val, n):
    rows = jnp.repeat(jnp.arange(n), jnp.diff(a_ptr), total_repeat_length=a_col.size)
    first, count = b_ptr[a_col], jnp.diff(b_ptr)[a_col]

    def step(k, c):
        return c.at[rows, b_col[first + k]].add(jnp.where(k < count, a_val * b_val[first + k], 0))

    return {0: jax.lax.fori_loop(0, count.max(), step, jnp.zeros_like(c))}
