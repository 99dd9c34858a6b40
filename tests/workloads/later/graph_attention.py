"""A graph attention layer on a CSR graph with a few hubs: a thread for each vertex and head takes a softmax
over its edges in two passes, and sums its neighbours' features in a local array.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "graph_attention"
SIZES = {"test": 40, "cpu": 24_000, "gpu": 2_000_000}
IRREGULAR = True
PYTHON = r"""
import math
from numba import cuda, float32

HEADS, WIDTH = 3, 8

@cuda.jit(device=True)
def leaky_relu(x):
    return x if x > 0 else float32(0.2) * x

@cuda.jit
def graph_attention(out, features, own_score, other_score, indptr, indices, n):
    tid = cuda.grid(1)
    v, head = tid // HEADS, tid % HEADS
    if v >= n:
        return
    start, end = indptr[v], indptr[v + 1]
    own = own_score[v, head]

    top = float32(-math.inf)
    for e in range(start, end):
        top = max(top, leaky_relu(own + other_score[indices[e], head]))

    acc = cuda.local.array(WIDTH, float32)
    for f in range(WIDTH):
        acc[f] = 0
    total = float32(0)
    for e in range(start, end):
        u = indices[e]
        weight = math.exp(leaky_relu(own + other_score[u, head]) - top)
        total += weight
        for f in range(WIDTH):
            acc[f] += weight * features[u, head, f]
    for f in range(WIDTH):
        out[v, head, f] = acc[f] / total
"""
CUDA = r"""
#define HEADS 3
#define WIDTH 8

__device__ __forceinline__ float leaky_relu(float x) { return x > 0.0f ? x : 0.2f * x; }

__global__ void graph_attention(float* __restrict__ out, const float* __restrict__ features,
                                const float* __restrict__ own_score, const float* __restrict__ other_score,
                                const int* __restrict__ indptr, const int* __restrict__ indices, int n) {
    const int tid = blockIdx.x * blockDim.x + threadIdx.x;
    const int v = tid / HEADS, head = tid % HEADS;
    if (v >= n) return;
    const int start = indptr[v], end = indptr[v + 1];
    const float own = own_score[tid];

    float top = -INFINITY;
    for (int e = start; e < end; ++e)
        top = fmaxf(top, leaky_relu(own + other_score[indices[e] * HEADS + head]));

    float acc[WIDTH] = {0.0f};
    float total = 0.0f;
    for (int e = start; e < end; ++e) {
        const int other = indices[e] * HEADS + head;
        const float weight = expf(leaky_relu(own + other_score[other]) - top);
        const float* row = features + other * WIDTH;
        total += weight;
        #pragma unroll
        for (int f = 0; f < WIDTH; ++f) acc[f] += weight * row[f];
    }
    #pragma unroll
    for (int f = 0; f < WIDTH; ++f) out[tid * WIDTH + f] = acc[f] / total;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    degrees = np.minimum(1 + 7 * rng.pareto(1.8, n), min(n // 2, 300)).astype(np.int32)
    indptr = np.concatenate([[0], degrees.cumsum()]).astype(np.int32)
    indices = rng.integers(0, n, indptr[-1], np.int32)
    indices[indptr[:-1]] = np.arange(n)  # Every vertex attends to itself.
    features = rng.standard_normal((n, 3, 8), np.float32)
    scores = rng.standard_normal((2, n, 3), np.float32)
    args = [np.zeros_like(features), features, *scores, indptr, indices, np.int32(n)]
    return {"grid": (-(-3 * n // 192),), "block": (192,)}, args


def tensor(out, features, own_score, other_score, indptr, indices, n):
    owner = jnp.repeat(jnp.arange(n), jnp.diff(indptr), total_repeat_length=indices.size)
    segments = {"segment_ids": owner, "num_segments": n, "indices_are_sorted": True}
    score = jax.nn.leaky_relu(own_score[owner] + other_score[indices], 0.2)
    weight = jnp.exp(score - jax.ops.segment_max(score, **segments)[owner])[..., None]
    summed = jax.ops.segment_sum(weight * features[indices], **segments)
    return {0: summed / jax.ops.segment_sum(weight, **segments)}
