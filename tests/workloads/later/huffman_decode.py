"""A canonical Huffman decoder: a thread a chunk of the bit stream, which it reads until the code in hand is
one of that length. The tables are in shared memory.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "huffman_decode"
SIZES = {"test": 37, "cpu": 70_000, "gpu": 1_000_000}
IRREGULAR = True
CHUNK = 24
CODES_OF_LENGTH = [0, 0, 1, 2, 3, 4, 5, 6, 8, 8, 8, 8, 16]
PYTHON = r"""
from numba import cuda, int32, uint8

LENGTHS, SYMBOLS = 13, 69

@cuda.jit
def huffman_decode(text, stream, starts, counts, symbols, chunk, n):
    s_counts = cuda.shared.array(LENGTHS, int32)
    s_symbols = cuda.shared.array(SYMBOLS, uint8)
    t = cuda.threadIdx.x
    if t < LENGTHS:
        s_counts[t] = counts[t]
    for s in range(t, SYMBOLS, cuda.blockDim.x):
        s_symbols[s] = symbols[s]
    cuda.syncthreads()

    i = cuda.grid(1)
    if i < n:
        bit = starts[i]
        for place in range(chunk):
            code = first = index = 0
            for length in range(1, LENGTHS):
                code |= (stream[bit >> 3] >> (7 - (bit & 7))) & 1
                bit += 1
                count = s_counts[length]
                if code - first < count:
                    break
                index += count
                first = (first + count) << 1
                code <<= 1
            text[i, place] = s_symbols[index + code - first]
"""
CUDA = r"""
#include <stdint.h>

#define LENGTHS 13
#define SYMBOLS 69

__global__ void huffman_decode(uint8_t* text, const uint8_t* stream, const int* starts, const int* counts,
                               const uint8_t* symbols, int chunk, int n) {
    __shared__ int s_counts[LENGTHS];
    __shared__ uint8_t s_symbols[SYMBOLS];
    if (threadIdx.x < LENGTHS) s_counts[threadIdx.x] = counts[threadIdx.x];
    for (int s = threadIdx.x; s < SYMBOLS; s += blockDim.x) s_symbols[s] = symbols[s];
    __syncthreads();

    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint8_t* out = text + i * chunk;
    int bit = starts[i];
    for (int left = chunk; left > 0; --left) {
        int code = 0, first = 0, index = 0;
        for (int length = 1; length < LENGTHS; ++length) {
            code |= (stream[bit >> 3] >> (7 - (bit & 7))) & 1;
            ++bit;
            int count = s_counts[length];
            if (code - first < count) break;
            index += count;
            first = (first + count) << 1;
            code <<= 1;
        }
        *out++ = s_symbols[index + code - first];
    }
}
"""


def problem(n):
    rng, counts = np.random.default_rng(0), np.array(CODES_OF_LENGTH, np.int32)
    lengths = np.repeat(np.arange(counts.size), counts)
    shares = 0.5**lengths
    # Each code, as the leading bits of sixteen.
    codes = ((np.cumsum(shares) - shares) * 2**16).astype(">u2")
    bits = np.unpackbits(codes.view(np.uint8)).reshape(-1, 16)
    message = rng.choice(lengths.size, n * CHUNK, p=shares)
    used = np.arange(16) < lengths[:, None]
    stream = np.pad(np.packbits(bits[message][used[message]]), (0, 2))
    starts = (np.cumsum(lengths[message]) - lengths[message])[::CHUNK].astype(np.int32)
    symbols = rng.permutation(256)[: lengths.size].astype(np.uint8)
    args = [np.zeros((n, CHUNK), np.uint8), stream, starts, counts, symbols, np.int32(CHUNK), np.int32(n)]
    return {"grid": (-(-n // 64),), "block": (64,)}, args


def tensor(text, stream, starts, counts, symbols, chunk, n):
    longest = counts.size - 1
    spans = counts << (longest - jnp.arange(counts.size))
    limits, indices = jnp.cumsum(spans), jnp.cumsum(counts) - counts
    firsts, wide = limits - spans, stream.astype(jnp.int32)
    words = wide[:-2] << 16 | wide[1:-1] << 8 | wide[2:]

    def decode(bit, _):
        window = words[bit >> 3] >> (24 - longest - (bit & 7)) & (2**longest - 1)
        length = sum((window >= limit).astype(jnp.int32) for limit in limits)
        return bit + length, symbols[indices[length] + ((window - firsts[length]) >> (longest - length))]

    return {0: jax.lax.scan(decode, starts, length=chunk)[1].T}
