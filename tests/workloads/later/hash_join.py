"""The probe side of a hash join with a group-by: each row searches an open-addressed table, and
adds its amount to its match's group in dynamic shared memory.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "hash_join"
SIZES = {"test": 600, "cpu": 350_000, "gpu": 30_000_000}
IRREGULAR = True
EMPTY, GROUPS, MULTIPLIER = -1, 25, 2654435761
PYTHON = r"""
from numba import cuda, int32, uint32

EMPTY = -1

@cuda.jit(device=True)
def find(table_keys, key, bits):
    slot = int32(uint32(uint32(key) * uint32(2654435761)) >> (32 - bits))
    while table_keys[slot] != key:
        if table_keys[slot] == EMPTY:
            return -1
        slot = (slot + 1) & ((1 << bits) - 1)
    return slot

@cuda.jit
def hash_join(matches, totals, keys, amounts, table_keys, table_groups, bits, groups, n):
    partial = cuda.shared.array(0, int32)
    for g in range(cuda.threadIdx.x, groups, cuda.blockDim.x):
        partial[g] = 0
    cuda.syncthreads()

    row = cuda.grid(1)
    if row < n:
        slot = find(table_keys, keys[row], bits)
        matches[row] = slot
        if slot >= 0:
            cuda.atomic.add(partial, table_groups[slot], amounts[row])
    cuda.syncthreads()

    for g in range(cuda.threadIdx.x, groups, cuda.blockDim.x):
        if partial[g] != 0:
            cuda.atomic.add(totals, g, partial[g])
"""
CUDA = r"""
constexpr int EMPTY = -1;

__device__ int find(const int* table_keys, int key, int bits) {
    const unsigned mask = (1u << bits) - 1;
    for (unsigned slot = (unsigned)key * 2654435761u >> (32 - bits);; slot = (slot + 1) & mask) {
        const int found = table_keys[slot];
        if (found == key) return slot;
        if (found == EMPTY) return -1;
    }
}

__global__ void hash_join(int* matches, int* totals, const int* keys, const int* amounts,
                          const int* table_keys, const int* table_groups, int bits, int groups, int n) {
    extern __shared__ int partial[];
    for (int g = threadIdx.x; g < groups; g += blockDim.x) partial[g] = 0;
    __syncthreads();

    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < n) {
        const int slot = find(table_keys, keys[row], bits);
        matches[row] = slot;
        if (slot >= 0) atomicAdd(&partial[table_groups[slot]], amounts[row]);
    }
    __syncthreads();

    for (int g = threadIdx.x; g < groups; g += blockDim.x)
        if (partial[g] != 0) atomicAdd(&totals[g], partial[g]);
}
"""


def _home(keys, bits):
    return ((keys.astype(np.uint32) * np.uint32(MULTIPLIER)) >> (32 - bits)).astype(np.int32)


def problem(n):
    rng, bits = np.random.default_rng(0), (n // 4).bit_length()
    size = 1 << bits
    # Two thirds of the keys are in the table, which is half full.
    universe = rng.choice(2**31 - 1, 3 * size // 4, replace=False).astype(np.int32)
    table, waiting = np.full(size, EMPTY, np.int32), universe[: size // 2]
    slot = _home(waiting, bits)
    while waiting.size:
        free = table[slot] == EMPTY
        table[slot[free]] = waiting[free]
        lost = table[slot] != waiting
        waiting, slot = waiting[lost], (slot[lost] + 1) % size
    results = [np.zeros(n, np.int32), np.zeros(GROUPS, np.int32)]
    rows = [rng.choice(universe, n), rng.integers(1, 100, n, np.int32)]
    args = [*results, *rows, table, rng.integers(0, GROUPS, size, np.int32), *np.int32([bits, GROUPS, n])]
    return {"grid": (-(-n // 256),), "block": (256,), "shared_bytes": 4 * GROUPS}, args


def tensor(matches, totals, keys, amounts, table_keys, table_groups, bits, groups, n):
    def probe(carry):
        slot, _ = carry
        found = table_keys[slot]
        moves = (found != keys) & (found != EMPTY)
        return (slot + moves) & (table_keys.size - 1), moves.any()

    slot, _ = jax.lax.while_loop(lambda carry: carry[1], probe, (_home(keys, bits), True))
    hit = table_keys[slot] == keys
    return {0: jnp.where(hit, slot, -1), 1: totals.at[table_groups[slot]].add(jnp.where(hit, amounts, 0))}
