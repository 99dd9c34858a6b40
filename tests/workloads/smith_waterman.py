"""Local alignment scores of DNA reads: a block a pair, a thread a row, and three anti-
diagonals in shared memory.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "smith_waterman"
SIZES = {"test": 2, "cpu": 600, "gpu": 200_000}
PYTHON = r"""
from numba import cuda, int32

READ = 100
ROWS = READ + 1
MATCH, MISMATCH, GAP = 2, -3, 4

@cuda.jit
def smith_waterman(scores, reads, windows, length):
    diagonals = cuda.shared.array((3, ROWS), int32)
    pair, i = cuda.blockIdx.x, cuda.threadIdx.x
    for k in range(3):
        diagonals[k, i + 1] = 0
    if i < 3:
        diagonals[i, 0] = 0
    cuda.syncthreads()

    base = reads[pair, i]
    best = 0
    for d in range(READ + length - 1):
        now, last, older = d % 3, (d + 2) % 3, (d + 1) % 3
        j = d - i
        if 0 <= j < length:
            aligned = diagonals[older, i] + (MATCH if base == windows[pair, j] else MISMATCH)
            cell = max(0, aligned, diagonals[last, i] - GAP, diagonals[last, i + 1] - GAP)
            diagonals[now, i + 1] = cell
            best = max(best, cell)
        cuda.syncthreads()
    cuda.atomic.max(scores, pair, best)
"""
CUDA = r"""
#define READ 100
#define MATCH 2
#define MISMATCH (-3)
#define GAP 4

__global__ void smith_waterman(int* scores, const unsigned char* reads,
                               const unsigned char* windows, int length) {
    __shared__ int diagonals[3][READ + 1];
    const int pair = blockIdx.x, i = threadIdx.x;
    const unsigned char* window = windows + pair * length;
    for (int k = 0; k < 3; ++k) diagonals[k][i + 1] = 0;
    if (i < 3) diagonals[i][0] = 0;
    __syncthreads();

    const unsigned char base = reads[pair * READ + i];
    int best = 0, now = 0, last = 2, older = 1;
    for (int d = 0; d < READ + length - 1; ++d) {
        int j = d - i;
        if (j >= 0 && j < length) {
            int aligned = diagonals[older][i] + (base == window[j] ? MATCH : MISMATCH);
            int gapped = max(diagonals[last][i], diagonals[last][i + 1]) - GAP;
            int cell = max(0, max(aligned, gapped));
            diagonals[now][i + 1] = cell;
            best = max(best, cell);
        }
        int spare = older;
        older = last;
        last = now;
        now = spare;
        __syncthreads();
    }
    atomicMax(&scores[pair], best);
}
"""


def problem(n):
    rng, letters, length = np.random.default_rng(0), np.frombuffer(b"ACGT", np.uint8), 160
    windows = rng.choice(letters, (n, length))
    # Each read comes from its window, with a few deletions and substitutions.
    taken = rng.integers(0, 40, (n, 1)) + np.cumsum(1 + (rng.random((n, 100)) < 0.03), 1)
    copied = np.take_along_axis(windows, np.minimum(taken, length - 1), 1)
    reads = np.where(rng.random((n, 100)) < 0.1, rng.choice(letters, (n, 100)), copied)
    return {"grid": (n,), "block": (100,)}, [np.zeros(n, np.int32), reads, windows, np.int32(length)]


def tensor(scores, reads, windows, length):
    rows, columns = reads.shape[1], windows.shape[1]
    # The padding matches nothing, so cells outside the table never raise the best score.
    bases, backwards = reads.T, jnp.pad(windows.T[::-1], ((rows - 1, rows - 1), (0, 0)))

    def step(carry, start):
        older_above, last, best = carry
        above = jnp.pad(last[:-1], ((1, 0), (0, 0)))
        same = bases == jax.lax.dynamic_slice_in_dim(backwards, start, rows)
        cell = jnp.maximum(jnp.maximum(older_above + jnp.where(same, 2, -3), jnp.maximum(above, last) - 4), 0)
        return (above, cell, jnp.maximum(best, cell)), None

    zero = jnp.zeros(bases.shape, jnp.int32)
    (_, _, best), _ = jax.lax.scan(step, (zero, zero, zero), jnp.arange(rows + columns - 1)[::-1])
    return {0: jnp.maximum(scores, best.max(0))}
