"""Growth of an investment: a running product along each row, and the product of the whole row."""

import jax.numpy as jnp
import numpy as np

KERNEL = "compound"
SIZES = {"test": 70, "cpu": 50_000, "gpu": 2_000_000}
PERIODS = 60
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def compound(history, final, returns, paths, periods):
    path = cuda.grid(1)
    if path < paths:
        value = float32(1)
        for t in range(periods):
            value *= float32(1) + returns[path, t]
            history[path, t] = value
        final[path] = value
"""
CUDA = r"""
__global__ void compound(float* history, float* final, const float* returns, int paths, int periods) {
    size_t path = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (path >= paths) return;
    const float* in = returns + path * periods;
    float* out = history + path * periods;
    float value = 1.0f;
    for (int t = 0; t < periods; ++t) {
        value *= 1.0f + *in++;
        *out++ = value;
    }
    final[path] = value;
}
"""


def problem(n):
    returns = np.random.default_rng(0).normal(0.005, 0.04, (n, PERIODS)).astype(np.float32)
    args = [np.zeros_like(returns), np.zeros(n, np.float32), returns, np.int32(n), np.int32(PERIODS)]
    return {"grid": (-(-n // 64),), "block": (64,)}, args


def tensor(history, final, returns, paths, periods):
    history = jnp.cumprod(1 + returns, axis=1)
    return {0: history, 1: history[:, -1]}
