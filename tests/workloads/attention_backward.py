"""The backward pass of causal attention: a thread a key, a triangular loop over queries, and dq by atomics."""

import jax.numpy as jnp
import numpy as np

KERNEL = "attention_backward"
SIZES = {"test": 32, "cpu": 512, "gpu": 4096}
IRREGULAR = True
ATOL = 1e-4
HEADS, D = 8, 32
PYTHON = r"""
import math
from numba import cuda, float32

D = 32

@cuda.jit
def attention_backward(dq, dk, dv, q, k, v, o, do, lse, n):
    j, h = cuda.grid(1), cuda.blockIdx.y
    scale = float32(D**-0.5)
    gk = cuda.local.array(D, float32)
    gv = cuda.local.array(D, float32)
    for d in range(D):
        gk[d] = 0
        gv[d] = 0
    for i in range(j, n):
        s, dp, delta = float32(0), float32(0), float32(0)
        for d in range(D):
            s += q[h, i, d] * k[h, j, d]
            dp += do[h, i, d] * v[h, j, d]
            delta += do[h, i, d] * o[h, i, d]
        p = math.exp(s * scale - lse[h, i])
        ds = p * (dp - delta) * scale
        for d in range(D):
            gv[d] += p * do[h, i, d]
            gk[d] += ds * q[h, i, d]
            cuda.atomic.add(dq, (h, i, d), ds * k[h, j, d])
    for d in range(D):
        dk[h, j, d] = gk[d]
        dv[h, j, d] = gv[d]
"""
CUDA = r"""
#define D 32
__global__ void attention_backward(float* dq, float* dk, float* dv, const float* q, const float* k, const float* v,
                                   const float* o, const float* dout, const float* lse, int n) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, h = blockIdx.y, key = (h * n + j) * D;
    float gk[D], gv[D], scale = rsqrtf((float)D);
    for (int d = 0; d < D; ++d) gk[d] = gv[d] = 0;
    for (int i = j; i < n; ++i) {
        int row = (h * n + i) * D;
        float s = 0, dp = 0, delta = 0;
        for (int d = 0; d < D; ++d) {
            s += q[row + d] * k[key + d];
            dp += dout[row + d] * v[key + d];
            delta += dout[row + d] * o[row + d];
        }
        float p = expf(s * scale - lse[h * n + i]), ds = p * (dp - delta) * scale;
        for (int d = 0; d < D; ++d) {
            gv[d] += p * dout[row + d];
            gk[d] += ds * q[row + d];
            atomicAdd(&dq[row + d], ds * k[key + d]);
        }
    }
    for (int d = 0; d < D; ++d) { dk[key + d] = gk[d]; dv[key + d] = gv[d]; }
}
"""


def problem(n):
    q, k, v, do = np.random.default_rng(0).standard_normal((4, HEADS, n, D), np.float32)
    e = np.exp(q @ k.transpose(0, 2, 1) * np.float32(D**-0.5)) * np.tri(n, dtype=np.float32)
    total = e.sum(2)
    args = [
        *np.zeros((3, HEADS, n, D), np.float32),
        q,
        k,
        v,
        e @ v / total[..., None],
        do,
        np.log(total),
        np.int32(n),
    ]
    return {"grid": (n // 32, HEADS), "block": (32,)}, args


def tensor(dq, dk, dv, q, k, v, o, do, lse, n):
    def product(form, a, b):
        return jnp.einsum(form, a, b, precision="highest")

    scale = D**-0.5
    p = jnp.where(
        jnp.tri(q.shape[1], dtype=bool), jnp.exp(product("hid,hjd->hij", q, k) * scale - lse[..., None]), 0
    )
    ds = p * (product("hid,hjd->hij", do, v) - (do * o).sum(2, keepdims=True)) * scale
    return {
        0: dq + product("hij,hjd->hid", ds, k),
        1: product("hij,hid->hjd", ds, q),
        2: product("hij,hid->hjd", p, do),
    }
