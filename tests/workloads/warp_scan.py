"""An inclusive prefix sum of each block: shuffles within a warp, and the warps' totals through shared memory."""

import jax.numpy as jnp
import numpy as np

KERNEL = "warp_scan"
SIZES = {"test": 512, "cpu": 2_097_152, "gpu": 102_400_000}
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def warp_scan(y, x):
    totals = cuda.shared.array(8, float32)
    i = cuda.grid(1)
    lane, warp = cuda.threadIdx.x & 31, cuda.threadIdx.x >> 5
    value = x[i]
    for power in range(5):
        below = cuda.shfl_up_sync(0xFFFFFFFF, value, 1 << power)
        if lane >= 1 << power:
            value += below
    if lane == 31:
        totals[warp] = value
    cuda.syncthreads()
    for earlier in range(warp):
        value += totals[earlier]
    y[i] = value
"""
CUDA = r"""
__global__ void warp_scan(float* y, const float* x) {
    __shared__ float totals[8];
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
    float value = x[i];
#pragma unroll
    for (unsigned delta = 1; delta < 32; delta <<= 1) {
        float below = __shfl_up_sync(0xffffffffu, value, delta);
        if (lane >= delta) value += below;
    }
    if (lane == 31) totals[warp] = value;
    __syncthreads();
    for (unsigned earlier = 0; earlier < warp; ++earlier) value += totals[earlier];
    y[i] = value;
}
"""


def problem(n):
    args = [np.zeros(n, np.float32), np.random.default_rng(0).random(n, np.float32)]
    return {"grid": (n // 256,), "block": (256,)}, args


def tensor(y, x):
    return {0: jnp.cumsum(x.reshape(-1, 256), axis=1).reshape(-1)}
