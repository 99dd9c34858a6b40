"""Twenty rounds of ChaCha on a local array of sixteen words, a thread for each block of the message."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "chacha"
SIZES = {"test": 40, "cpu": 100_000, "gpu": 10_000_000}
PYTHON = r"""
from numba import cuda, uint32

@cuda.jit(device=True)
def mix(x, a, b, d, bits):
    x[a] += x[b]
    word = uint32(x[d] ^ x[a])
    x[d] = (word << bits) | (word >> (32 - bits))

@cuda.jit(device=True)
def quarter_round(x, a, b, c, d):
    mix(x, a, b, d, 16)
    mix(x, c, d, b, 12)
    mix(x, a, b, d, 8)
    mix(x, c, d, b, 7)

@cuda.jit
def chacha(message, state, n):
    i = cuda.grid(1)
    if i >= n:
        return
    x = cuda.local.array(16, uint32)
    for w in range(16):
        x[w] = state[w]
    x[12] += i
    for _ in range(10):
        quarter_round(x, 0, 4, 8, 12)
        quarter_round(x, 1, 5, 9, 13)
        quarter_round(x, 2, 6, 10, 14)
        quarter_round(x, 3, 7, 11, 15)
        quarter_round(x, 0, 5, 10, 15)
        quarter_round(x, 1, 6, 11, 12)
        quarter_round(x, 2, 7, 8, 13)
        quarter_round(x, 3, 4, 9, 14)
    x[12] += i
    for w in range(16):
        message[i, w] ^= uint32(x[w] + state[w])
"""
CUDA = r"""
#include <stdint.h>
#define ROTL(v, bits) (((v) << (bits)) | ((v) >> (32 - (bits))))
#define QR(a, b, c, d) \
    x[a] += x[b]; x[d] = ROTL(x[d] ^ x[a], 16); \
    x[c] += x[d]; x[b] = ROTL(x[b] ^ x[c], 12); \
    x[a] += x[b]; x[d] = ROTL(x[d] ^ x[a], 8);  \
    x[c] += x[d]; x[b] = ROTL(x[b] ^ x[c], 7);

__global__ void chacha(uint32_t* message, const uint32_t* state, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint32_t x[16];
    for (int w = 0; w < 16; w++) x[w] = state[w];
    x[12] += i;
    for (int pass = 0; pass < 10; pass++) {
        QR(0, 4, 8, 12) QR(1, 5, 9, 13) QR(2, 6, 10, 14) QR(3, 7, 11, 15)
        QR(0, 5, 10, 15) QR(1, 6, 11, 12) QR(2, 7, 8, 13) QR(3, 4, 9, 14)
    }
    x[12] += i;
    for (int w = 0; w < 16; w++) message[16 * i + w] ^= x[w] + state[w];
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    args = [
        rng.integers(0, 1 << 32, (n, 16), np.uint32),
        rng.integers(0, 1 << 32, 16, np.uint32),
        np.int32(n),
    ]
    return {"grid": (-(-n // 64),), "block": (64,)}, args


def tensor(message, state, n):
    def mix(a, b, d, bits):
        a += b
        return a, (d ^ a) << bits | (d ^ a) >> 32 - bits

    def one_round(_, rows):
        a, b, c, d = rows
        for first, second in ((16, 12), (8, 7)):
            a, d = mix(a, b, d, first)
            c, b = mix(c, d, b, second)
        return a, b, c, d

    def turned(rows, way):
        return tuple(jnp.roll(row, way * r, axis=0) for r, row in enumerate(rows))

    def double_round(_, rows):
        return turned(one_round(_, turned(one_round(_, rows), -1)), 1)

    counter = jnp.arange(message.shape[0], dtype=jnp.uint32)
    start = state[:, None] + jnp.where(jnp.arange(16)[:, None] == 12, counter, 0)
    rows = jax.lax.fori_loop(0, 10, double_round, tuple(jnp.split(start, 4)))
    return {0: message ^ (jnp.concatenate(rows) + start).T}
