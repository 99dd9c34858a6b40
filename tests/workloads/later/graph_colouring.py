"""A round of Jones-Plassmann colouring: a vertex that outranks its uncoloured neighbours takes the
lowest colour that none of the others has. The rest stop looking early, and are counted.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "graph_colouring"
SIZES = {"test": 150, "cpu": 100_000, "gpu": 4_000_000}
IRREGULAR = True
PYTHON = r"""
from numba import cuda, int32

UNCOLOURED = -1

@cuda.jit
def graph_colouring(colour_out, remaining, colour, offsets, neighbours, priority, n):
    for v in range(cuda.grid(1), n, cuda.gridsize(1)):
        mine = colour[v]
        if mine == UNCOLOURED:
            used = 0
            wins = True
            for e in range(offsets[v], offsets[v + 1]):
                u = neighbours[e]
                if colour[u] != UNCOLOURED:
                    used |= 1 << colour[u]
                elif priority[u] > priority[v]:
                    wins = False
                    break
            if wins:
                mine = int32(cuda.ffs(~used) - 1)
            else:
                cuda.atomic.add(remaining, 0, 1)
        colour_out[v] = mine
"""
CUDA = r"""
#define UNCOLOURED (-1)

__global__ void graph_colouring(int* colour_out, int* remaining, const int* colour, const int* offsets,
                                const int* neighbours, const int* priority, int n) {
    for (int v = blockIdx.x * blockDim.x + threadIdx.x; v < n; v += gridDim.x * blockDim.x) {
        int mine = colour[v];
        if (mine == UNCOLOURED) {
            const int rank = priority[v], end = offsets[v + 1];
            unsigned used = 0;
            bool wins = true;
            for (int e = offsets[v]; e < end && wins; ++e) {
                const int u = neighbours[e], theirs = colour[u];
                if (theirs != UNCOLOURED)
                    used |= 1u << theirs;
                else if (priority[u] > rank)
                    wins = false;
            }
            if (wins)
                mine = __ffs(~used) - 1;
            else
                atomicAdd(remaining, 1);
        }
        colour_out[v] = mine;
    }
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    # Squaring one end gives uneven degrees, and a permutation scatters the hubs.
    a, b = rng.permutation(n)[(n * rng.random(5 * n) ** 2).astype(int)], rng.integers(0, n, 5 * n)
    source, target = np.divmod(np.unique(np.r_[a * n + b, b * n + a][np.tile(a != b, 2)]), n)
    priority, colour = rng.permutation(n).astype(np.int32), np.full(n, -1, np.int32)
    # Four rounds have run. Each adds at most one colour, so a word holds them all.
    for _ in range(4):
        waits, used = colour >= 0, np.zeros((n, 32), bool)
        known = colour[target] >= 0
        waits[source[~known & (priority[target] > priority[source])]] = True
        used[source[known], colour[target[known]]] = True
        colour[~waits] = used[~waits].argmin(1)
    graph = [np.searchsorted(source, np.arange(n + 1)).astype(np.int32), target.astype(np.int32)]
    args = [np.zeros_like(colour), np.zeros(1, np.int32), colour, *graph, priority, np.int32(n)]
    return {"grid": (-(-n // 384),), "block": (128,)}, args


def tensor(colour_out, remaining, colour, offsets, neighbours, priority, n):
    source = jnp.repeat(jnp.arange(n), jnp.diff(offsets), total_repeat_length=neighbours.size)
    rival = jnp.where(colour < 0, priority, -1)[neighbours]
    wins = jax.ops.segment_max(rival, source, n, indices_are_sorted=True) < priority
    # An uncoloured neighbour marks the spare last column.
    used = jnp.zeros((n, 33), bool).at[source, colour[neighbours]].set(True)
    result = jnp.where((colour < 0) & wins, used[:, :32].argmin(1), colour)
    return {0: result, 1: remaining + (result < 0).sum()}
