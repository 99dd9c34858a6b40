"""A dot product: a grid-stride loop, shuffles within each warp and then across warps, and one atomic a block."""

import jax.numpy as jnp
import numpy as np

KERNEL = "shuffle_dot"
SIZES = {"test": 2500, "cpu": 8_000_003, "gpu": 200_000_003}
RTOL = 2e-3
PYTHON = r"""
from numba import cuda, float32

@cuda.jit(device=True)
def warp_sum(value):
    offset = 16
    while offset > 0:
        value += cuda.shfl_down_sync(0xFFFFFFFF, value, offset)
        offset >>= 1
    return value

@cuda.jit
def shuffle_dot(out, a, b, n):
    partial = cuda.shared.array(32, float32)
    total = float32(0)
    for i in range(cuda.grid(1), n, cuda.gridsize(1)):
        total += a[i] * b[i]
    lane, warp = cuda.laneid, cuda.threadIdx.x // cuda.warpsize
    total = warp_sum(total)
    if lane == 0:
        partial[warp] = total
    cuda.syncthreads()
    if warp == 0:
        total = warp_sum(partial[lane] if lane < cuda.blockDim.x // 32 else float32(0))
        if lane == 0:
            cuda.atomic.add(out, 0, total)
"""
CUDA = r"""
__device__ __forceinline__ float warpReduceSum(float value) {
    for (int offset = warpSize / 2; offset > 0; offset /= 2) value += __shfl_down_sync(0xffffffff, value, offset);
    return value;
}

__global__ void shuffle_dot(float* out, const float* a, const float* b, int n) {
    __shared__ float partial[32];
    float total = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) total += a[i] * b[i];
    int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
    total = warpReduceSum(total);
    if (lane == 0) partial[warp] = total;
    __syncthreads();
    total = warpReduceSum(threadIdx.x < blockDim.x / warpSize ? partial[lane] : 0.0f);
    if (threadIdx.x == 0) atomicAdd(out, total);
}
"""


def problem(n):
    args = [np.zeros(1, np.float32), *np.random.default_rng(0).random((2, n), np.float32), np.int32(n)]
    return {"grid": (min(1024, n // 1024),), "block": (256,)}, args


def tensor(out, a, b, n):
    return {0: out + jnp.sum(a * b)}
