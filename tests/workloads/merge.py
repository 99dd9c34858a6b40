"""A merge of two sorted arrays: each element finds its rank in the other by binary search."""

import jax.numpy as jnp
import numpy as np

KERNEL = "merge"
SIZES = {"test": 200, "cpu": 300_000, "gpu": 50_000_000}
IRREGULAR = True
PYTHON = r"""
from numba import cuda

@cuda.jit(device=True)
def count_below(values, n, key):
    low, high = 0, n
    while low < high:
        middle = (low + high) // 2
        if values[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low

@cuda.jit
def merge(out, a, b, n):
    i = cuda.grid(1)
    if i >= n:
        return
    out[i + count_below(b, n, a[i])] = a[i]
    out[i + count_below(a, n, b[i] + 1)] = b[i]
"""
CUDA = r"""
__device__ int count_below(const int* values, int n, int key) {
    int low = 0, high = n;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (values[middle] < key) low = middle + 1;
        else high = middle;
    }
    return low;
}

__global__ void merge(int* out, const int* a, const int* b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i + count_below(b, n, a[i])] = a[i];
    out[i + count_below(a, n, b[i] + 1)] = b[i];
}
"""


def problem(n):
    a, b = np.sort(np.random.default_rng(0).integers(0, 4 * n, (2, n), np.int32))
    return {"grid": (-(-n // 128),), "block": (128,)}, [np.zeros(2 * n, np.int32), a, b, np.int32(n)]


def tensor(out, a, b, n):
    own = jnp.arange(a.size)
    out = out.at[own + jnp.searchsorted(b, a, side="left")].set(a, unique_indices=True)
    return {0: out.at[own + jnp.searchsorted(a, b, side="right")].set(b, unique_indices=True)}
