"""A five-point stencil that leaves the border as it was."""

import jax.numpy as jnp
import numpy as np

KERNEL = "heat"
SIZES = {"test": 50, "cpu": 2500, "gpu": 14_000}
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def heat(v, u, n):
    c, r = cuda.grid(2)
    if 0 < r < n - 1 and 0 < c < n - 1:
        v[r, c] = float32(0.25) * (u[r - 1, c] + u[r + 1, c] + u[r, c - 1] + u[r, c + 1])
"""
CUDA = r"""
__global__ void heat(float* v, const float* u, int n) {
    int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
    if (r > 0 && r < n - 1 && c > 0 && c < n - 1)
        v[r * n + c] = 0.25f * (u[(r - 1) * n + c] + u[(r + 1) * n + c] + u[r * n + c - 1] + u[r * n + c + 1]);
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [rng.random((n, n), np.float32), rng.random((n, n), np.float32), np.int32(n)]
    return {"grid": (-(-n // 32), -(-n // 8)), "block": (32, 8)}, args


def tensor(v, u, n):
    inner = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return {0: jnp.where(jnp.pad(jnp.ones(inner.shape, bool), 1), jnp.pad(inner, 1), v)}
