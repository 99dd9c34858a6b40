"""All shortest paths of small graphs, with the first hop of each: a block a graph, which stays in shared
memory for every pivot.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "floyd_warshall"
SIZES = {"test": 2, "cpu": 500, "gpu": 100_000}
VERTICES, FAR = 27, 1_000_000
PYTHON = r"""
from numba import cuda, int32

V = 27
FAR = 1000000

@cuda.jit
def floyd_warshall(dist, hop, weights):
    d = cuda.shared.array((V, V), int32)
    via = cuda.shared.array((V, V), int32)
    g = cuda.blockIdx.x
    j, ty, rows = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockDim.y
    for i in range(ty, V, rows):
        w = weights[g, i, j]
        d[i, j] = w
        via[i, j] = j if w < FAR else -1
    cuda.syncthreads()

    for k in range(V):
        # Row k and column k cannot improve in this round, so one barrier is enough.
        for i in range(ty, V, rows):
            through = d[i, k] + d[k, j]
            if through < d[i, j]:
                d[i, j] = through
                via[i, j] = via[i, k]
        cuda.syncthreads()

    for i in range(ty, V, rows):
        dist[g, i, j] = d[i, j]
        hop[g, i, j] = via[i, j]
"""
CUDA = r"""
#define V 27
#define FAR 1000000

__global__ void floyd_warshall(int* dist, int* hop, const int* weights) {
    __shared__ int d[V][V];
    __shared__ int via[V][V];
    const int base = blockIdx.x * V * V;
    const int j = threadIdx.x;
    for (int i = threadIdx.y; i < V; i += blockDim.y) {
        int w = weights[base + i * V + j];
        d[i][j] = w;
        via[i][j] = w < FAR ? j : -1;
    }
    __syncthreads();

    for (int k = 0; k < V; ++k) {
        // Row k and column k cannot improve in this round, so one barrier is enough.
        for (int i = threadIdx.y; i < V; i += blockDim.y) {
            int through = d[i][k] + d[k][j];
            if (through < d[i][j]) {
                d[i][j] = through;
                via[i][j] = via[i][k];
            }
        }
        __syncthreads();
    }

    for (int i = threadIdx.y; i < V; i += blockDim.y) {
        dist[base + i * V + j] = d[i][j];
        hop[base + i * V + j] = via[i][j];
    }
}
"""


def problem(n):
    rng, shape = np.random.default_rng(0), (n, VERTICES, VERTICES)
    weights = rng.integers(1, 100, shape, np.int32)
    weights[rng.random(shape, np.float32) > 0.15] = FAR
    weights[:, np.arange(VERTICES), np.arange(VERTICES)] = 0
    return {"grid": (n,), "block": (VERTICES, 9)}, [np.zeros_like(weights), np.zeros_like(weights), weights]


def tensor(dist, hop, weights):
    def pivot(k, carry):
        d, via = carry
        through = d[:, k, None] + d[None, k]
        return jnp.minimum(d, through), jnp.where(through < d, via[:, k, None], via)

    # The graphs go on the last axis, which is long enough to vectorise.
    d = weights.transpose(1, 2, 0)
    via = jnp.where(d < FAR, jnp.arange(VERTICES, dtype=hop.dtype)[:, None], -1)
    d, via = jax.lax.fori_loop(0, VERTICES, pivot, (d, via))
    return {0: d.transpose(2, 0, 1), 1: via.transpose(2, 0, 1)}
