"""A step of PageRank on a graph with a few hubs: each vertex pushes its share along its edges by float atomics."""

import jax.numpy as jnp
import numpy as np

KERNEL = "pagerank_push"
SIZES = {"test": 200, "cpu": 200_000, "gpu": 10_000_000}
IRREGULAR = True
PYTHON = r"""
from numba import cuda, float32

@cuda.jit
def pagerank_push(new_rank, rank, offsets, targets, damping, n):
    for u in range(cuda.grid(1), n, cuda.gridsize(1)):
        begin, end = offsets[u], offsets[u + 1]
        if begin == end:
            continue
        share = damping * rank[u] / float32(end - begin)
        for e in range(begin, end):
            cuda.atomic.add(new_rank, targets[e], share)
"""
CUDA = r"""
__global__ void pagerank_push(float* new_rank, const float* rank, const int* offsets, const int* targets, float damping, int n) {
    for (int u = blockIdx.x * blockDim.x + threadIdx.x; u < n; u += gridDim.x * blockDim.x) {
        int degree = offsets[u + 1] - offsets[u];
        if (degree == 0) continue;
        float share = damping * rank[u] / degree;
        for (int e = offsets[u]; e < offsets[u + 1]; ++e) atomicAdd(new_rank + targets[e], share);
    }
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    offsets = np.r_[0, np.cumsum(np.minimum(rng.pareto(1.8, n) * 6, min(n // 4, 1000)).astype(int))].astype(
        np.int32
    )
    targets = rng.integers(0, n, offsets[-1], np.int32)
    args = [
        np.full(n, 0.15, np.float32),
        rng.random(n, np.float32),
        offsets,
        targets,
        np.float32(0.85),
        np.int32(n),
    ]
    return {"grid": (-(-n // 512),), "block": (128,)}, args


def tensor(new_rank, rank, offsets, targets, damping, n):
    degree = jnp.diff(offsets)
    share = jnp.repeat(damping * rank / jnp.maximum(degree, 1), degree, total_repeat_length=targets.size)
    return {0: new_rank.at[targets].add(share)}
