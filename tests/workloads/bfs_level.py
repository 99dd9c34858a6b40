"""One level of a frontier BFS on a graph with a few hubs: a compare-and-swap claims a vertex, and an atomic counter queues it.

The order of `queue` is up to the atomics, so only `dist` and `count` are compared.
"""

import jax.numpy as jnp
import numpy as np

KERNEL = "bfs_level"
SIZES = {"test": 500, "cpu": 600_000, "gpu": 10_000_000}
IRREGULAR = True
PYTHON = r"""
from numba import cuda

@cuda.jit
def bfs_level(dist, queue, count, ptr, adj, frontier, size, level):
    i = cuda.grid(1)
    if i < size:
        u = frontier[i]
        for e in range(ptr[u], ptr[u + 1]):
            v = adj[e]
            if cuda.atomic.cas(dist, v, -1, level) == -1:
                queue[cuda.atomic.add(count, 0, 1)] = v
"""
CUDA = r"""
__global__ void bfs_level(int* dist, int* queue, int* count, const int* ptr, const int* adj, const int* frontier,
                          int size, int level) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size) return;
    int u = frontier[i];
    for (int e = ptr[u]; e < ptr[u + 1]; ++e) {
        int v = adj[e];
        if (atomicCAS(&dist[v], -1, level) == -1) queue[atomicAdd(count, 1)] = v;
    }
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    degree = np.minimum((rng.pareto(1.5, n) * 3 + 2).astype(int), 2000)
    ptr = np.r_[0, np.cumsum(degree)].astype(np.int32)
    adj = rng.integers(0, n, ptr[-1], dtype=np.int32)
    frontier = rng.choice(n, n // 20, replace=False).astype(np.int32)
    dist = np.full(n, -1, np.int32)
    dist[frontier] = 4
    args = [
        dist,
        np.zeros(n, np.int32),
        np.zeros(1, np.int32),
        ptr,
        adj,
        frontier,
        np.int32(frontier.size),
        np.int32(5),
    ]
    return {"grid": (-(-frontier.size // 128),), "block": (128,)}, args


def tensor(dist, queue, count, ptr, adj, frontier, size, level):
    n = dist.size
    active = jnp.repeat(
        jnp.zeros(n, bool).at[frontier].set(True), jnp.diff(ptr), total_repeat_length=adj.size
    )
    new = jnp.zeros(n, bool).at[jnp.where(active, adj, n)].set(True, mode="drop") & (dist == -1)
    return {0: jnp.where(new, level, dist), 2: count + new.sum(dtype=jnp.int32)}
