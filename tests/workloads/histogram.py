"""Private bins in shared memory, merged with atomics: indices come from the data."""

import jax.numpy as jnp
import numpy as np

KERNEL = "histogram"
SIZES = {"test": 20_001, "cpu": 4_000_003, "gpu": 100_000_003}
IRREGULAR = True
PYTHON = r"""
from numba import cuda, int32

@cuda.jit
def histogram(bins, x, n):
    mine = cuda.shared.array(256, int32)
    t = cuda.threadIdx.x
    mine[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), n, cuda.gridsize(1)):
        cuda.atomic.add(mine, x[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(bins, t, mine[t])
"""
CUDA = r"""
__global__ void histogram(int* bins, const unsigned char* x, int n) {
    __shared__ int mine[256];
    int t = threadIdx.x;
    mine[t] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + t; i < n; i += gridDim.x * blockDim.x) atomicAdd(&mine[x[i]], 1);
    __syncthreads();
    atomicAdd(&bins[t], mine[t]);
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [np.zeros(256, np.int32), rng.integers(0, 256, n, np.uint8), np.int32(n)]
    return {"grid": (min(1056, n // 4096),), "block": (256,)}, args


def tensor(bins, x, n):
    return {0: bins.at[x.astype(jnp.int32)].add(1)}
