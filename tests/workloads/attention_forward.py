"""Causal attention with an online softmax: a thread a query, and keys and values in shared tiles."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "attention_forward"
SIZES = {"test": 64, "cpu": 768, "gpu": 4096}
D = 32
PYTHON = r"""
import math
from numba import cuda, float32

D = 32
TILE = 32

@cuda.jit
def attention_forward(o, q, k, v, n):
    keys = cuda.shared.array((TILE, D), float32)
    values = cuda.shared.array((TILE, D), float32)
    acc = cuda.local.array(D, float32)
    t, i, h = cuda.threadIdx.x, cuda.grid(1), cuda.blockIdx.y
    for d in range(D):
        acc[d] = 0
    top, total = float32(-math.inf), float32(0)
    for tile in range(cuda.blockIdx.x + 1):
        for j in range(TILE):
            keys[j, t] = k[h, tile * TILE + j, t]
            values[j, t] = v[h, tile * TILE + j, t]
        cuda.syncthreads()
        for j in range(min(TILE, i - tile * TILE + 1)):
            score = float32(0)
            for d in range(D):
                score += q[h, i, d] * keys[j, d]
            score *= float32(D**-0.5)
            new_top = max(top, score)
            shrink, weight = math.exp(top - new_top), math.exp(score - new_top)
            total = total * shrink + weight
            for d in range(D):
                acc[d] = acc[d] * shrink + weight * values[j, d]
            top = new_top
        cuda.syncthreads()
    for d in range(D):
        o[h, i, d] = acc[d] / total
"""
CUDA = r"""
constexpr int D = 32;
constexpr int TILE = 32;
__global__ void attention_forward(float* o, const float* q, const float* k, const float* v, int n) {
    __shared__ float keys[TILE][D], values[TILE][D];
    const int t = threadIdx.x, i = blockIdx.x * TILE + t, head = blockIdx.y * n * D;
    float query[D], acc[D] = {0.0f}, top = -INFINITY, total = 0.0f;
    for (int d = 0; d < D; d++) query[d] = q[head + i * D + d] * rsqrtf((float)D);
    for (int tile = 0; tile <= blockIdx.x; tile++) {
        for (int j = 0; j < TILE; j++) {
            keys[j][t] = k[head + (tile * TILE + j) * D + t];
            values[j][t] = v[head + (tile * TILE + j) * D + t];
        }
        __syncthreads();
        for (int j = 0; j < TILE; j++) {
            if (tile * TILE + j > i) break;
            float score = 0.0f;
            for (int d = 0; d < D; d++) score += query[d] * keys[j][d];
            float new_top = fmaxf(top, score), shrink = expf(top - new_top), weight = expf(score - new_top);
            total = total * shrink + weight;
            for (int d = 0; d < D; d++) acc[d] = acc[d] * shrink + weight * values[j][d];
            top = new_top;
        }
        __syncthreads();
    }
    for (int d = 0; d < D; d++) o[head + i * D + d] = acc[d] / total;
}
"""


def problem(n):
    heads = min(8, n // 32)
    q, k, v = np.random.default_rng(0).standard_normal((3, heads, n, D), np.float32)
    return {"grid": (n // 32, heads), "block": (32,)}, [np.zeros_like(q), q, k, v, np.int32(n)]


def tensor(o, q, k, v, n):
    scores = jnp.einsum("hid,hjd->hij", q, k, precision="highest") * D**-0.5
    weights = jax.nn.softmax(jnp.where(jnp.tri(q.shape[1], dtype=bool), scores, -jnp.inf))
    return {0: jnp.einsum("hij,hjd->hid", weights, v, precision="highest")}
