"""A tiled convolution whose mask width is an argument. The tile and its halo are loaded by a strided loop."""

import jax.numpy as jnp
import numpy as np

KERNEL = "convolution_1d"
SIZES = {"test": 300, "cpu": 3_000_001, "gpu": 100_000_001}
PYTHON = r"""
from numba import cuda, float32

TPB = 128
MAX_WIDTH = 33

@cuda.jit
def convolution_1d(out, signal, mask, width, n):
    cache = cuda.shared.array(TPB + MAX_WIDTH - 1, float32)
    local_i = cuda.threadIdx.x
    first = cuda.blockIdx.x * TPB - width // 2
    for k in range(local_i, TPB + width - 1, TPB):
        if 0 <= first + k < n:
            cache[k] = signal[first + k]
        else:
            cache[k] = 0
    cuda.syncthreads()
    i = cuda.blockIdx.x * cuda.blockDim.x + local_i
    if i < n:
        total = float32(0)
        for j in range(width):
            total += cache[local_i + j] * mask[j]
        out[i] = total
"""
CUDA = r"""
#define TILE_SIZE 128
#define MAX_MASK_WIDTH 33
__global__ void convolution_1d(float *P, const float *N, const float *M, int Mask_Width, int Width) {
    __shared__ float N_ds[TILE_SIZE + MAX_MASK_WIDTH - 1];
    int first = (int)(blockIdx.x * blockDim.x) - Mask_Width / 2;
    for (int k = threadIdx.x; k < TILE_SIZE + Mask_Width - 1; k += blockDim.x)
        N_ds[k] = (first + k >= 0 && first + k < Width) ? N[first + k] : 0;
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float Pvalue = 0;
    for (int j = 0; j < Mask_Width; j++) Pvalue += N_ds[threadIdx.x + j] * M[j];
    if (i < Width) P[i] = Pvalue;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [
        np.zeros(n, np.float32),
        rng.random(n, np.float32),
        rng.random(17, np.float32),
        np.int32(17),
        np.int32(n),
    ]
    return {"grid": (-(-n // 128),), "block": (128,)}, args


def tensor(out, signal, mask, width, n):
    padded = jnp.pad(signal, mask.size // 2)
    return {0: sum(mask[j] * padded[j : j + signal.size] for j in range(mask.size))}
