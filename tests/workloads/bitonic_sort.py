"""Each block sorts its section in place, by a bitonic network in shared memory."""

import jax.numpy as jnp
import numpy as np

KERNEL = "bitonic_sort"
SIZES = {"test": 512, "cpu": 262_144, "gpu": 33_554_432}
PYTHON = r"""
from numba import cuda, int32

N = 256

@cuda.jit
def bitonic_sort(keys):
    s = cuda.shared.array(N, int32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    s[t] = keys[i]
    cuda.syncthreads()
    k = 2
    while k <= N:
        j = k // 2
        while j > 0:
            partner = t ^ j
            if partner > t:
                ascending = (t & k) == 0
                if (s[t] > s[partner]) == ascending:
                    s[t], s[partner] = s[partner], s[t]
            cuda.syncthreads()
            j //= 2
        k *= 2
    keys[i] = s[t]
"""
CUDA = r"""
__global__ void bitonic_sort(int* keys) {
    __shared__ int s[256];
    const unsigned int tid = threadIdx.x;
    s[tid] = keys[blockIdx.x * blockDim.x + tid];
    __syncthreads();
    for (unsigned int k = 2; k <= blockDim.x; k <<= 1) {
        for (unsigned int j = k >> 1; j > 0; j >>= 1) {
            unsigned int partner = tid ^ j;
            if (partner > tid) {
                int mine = s[tid], theirs = s[partner];
                if ((tid & k) == 0 ? mine > theirs : mine < theirs) {
                    s[tid] = theirs;
                    s[partner] = mine;
                }
            }
            __syncthreads();
        }
    }
    keys[blockIdx.x * blockDim.x + tid] = s[tid];
}
"""


def problem(n):
    return {"grid": (n // 256,), "block": (256,)}, [
        np.random.default_rng(0).integers(0, 1 << 20, n, np.int32)
    ]


def tensor(keys):
    return {0: jnp.sort(keys.reshape(-1, 256), axis=1, stable=False).reshape(-1)}
