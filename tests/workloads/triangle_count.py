"""Triangles of an oriented graph: a thread an edge intersects two sorted lists, and
credits the edge's source.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "triangle_count"
SIZES = {"test": 70, "cpu": 25_000, "gpu": 3_000_000}
IRREGULAR = True
PYTHON = r"""
from numba import cuda

@cuda.jit
def triangle_count(triangles, offsets, sources, targets, edges):
    for e in range(cuda.grid(1), edges, cuda.gridsize(1)):
        u, v = sources[e], targets[e]
        i, i_end = offsets[u], offsets[u + 1]
        j, j_end = offsets[v], offsets[v + 1]
        common = 0
        while i < i_end and j < j_end:
            a, b = targets[i], targets[j]
            if a < b:
                i += 1
            elif a > b:
                j += 1
            else:
                common += 1
                i += 1
                j += 1
        if common > 0:
            cuda.atomic.add(triangles, u, common)
"""
CUDA = r"""
__device__ int intersect(const int* a, const int* a_end, const int* b, const int* b_end) {
    int common = 0;
    while (a < a_end && b < b_end) {
        if (*a < *b) {
            ++a;
        } else if (*a > *b) {
            ++b;
        } else {
            ++common;
            ++a;
            ++b;
        }
    }
    return common;
}

__global__ void triangle_count(int* triangles, const int* offsets, const int* sources,
                               const int* targets, int edges) {
    for (int e = blockIdx.x * blockDim.x + threadIdx.x; e < edges; e += gridDim.x * blockDim.x) {
        int u = sources[e], v = targets[e];
        int common = intersect(targets + offsets[u], targets + offsets[u + 1],
                               targets + offsets[v], targets + offsets[v + 1]);
        if (common > 0) atomicAdd(&triangles[u], common);
    }
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    u = np.repeat(np.arange(n), np.minimum(rng.geometric(0.1, n), 60))
    v = u + np.where(rng.random(u.size) < 0.85, rng.geometric(0.04, u.size), rng.integers(1, n, u.size))
    sources, targets = (part.astype(np.int32) for part in np.divmod(np.unique((u * n + v)[v < n]), n))
    offsets = np.searchsorted(sources, np.arange(n + 1)).astype(np.int32)
    args = [np.zeros(n, np.int32), offsets, sources, targets, np.int32(sources.size)]
    return {"grid": (-(-sources.size // 640),), "block": (160,)}, args


def tensor(triangles, offsets, sources, targets, edges):
    i_end, j_end = offsets[sources + 1], offsets[targets + 1]

    def live(state):
        return (state[0] < i_end) & (state[1] < j_end)

    def step(state):
        (i, j, common), on = state, live(state)
        a, b = targets[i], targets[j]
        return i + (on & (a <= b)), j + (on & (a >= b)), common + (on & (a == b))

    start = offsets[sources], offsets[targets], jnp.zeros_like(sources)
    common = jax.lax.while_loop(lambda state: live(state).any(), step, start)[2]
    return {0: triangles.at[sources].add(common, indices_are_sorted=True)}
