"""A 3 by 3 median of a grey image of bytes: a shared tile with clamped edges, and an
exchange sort of the window.
"""

import jax.numpy as jnp
import numpy as np

KERNEL = "median_filter"
SIZES = {"test": 37, "cpu": 2500, "gpu": 16_000}
PYTHON = r"""
from numba import cuda, uint8

TILE_W, TILE_H = 32, 6
APRON_W, APRON_H = TILE_W + 2, TILE_H + 2

@cuda.jit
def median_filter(dst, src, width, height):
    tile = cuda.shared.array((APRON_H, APRON_W), uint8)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = cuda.blockIdx.x * TILE_W, cuda.blockIdx.y * TILE_H
    for r in range(ty, APRON_H, TILE_H):
        for c in range(tx, APRON_W, TILE_W):
            tile[r, c] = src[min(max(top + r - 1, 0), height - 1), min(max(left + c - 1, 0), width - 1)]
    cuda.syncthreads()

    x, y = left + tx, top + ty
    if x < width and y < height:
        window = cuda.local.array(9, uint8)
        for r in range(3):
            for c in range(3):
                window[3 * r + c] = tile[ty + r, tx + c]
        for i in range(5):
            for j in range(i + 1, 9):
                if window[j] < window[i]:
                    window[i], window[j] = window[j], window[i]
        dst[y, x] = window[4]
"""
CUDA = r"""
#define TILE_W 32
#define TILE_H 6

__global__ void median_filter(unsigned char* dst, const unsigned char* src, int width, int height) {
    __shared__ unsigned char tile[TILE_H + 2][TILE_W + 2];
    int tx = threadIdx.x, ty = threadIdx.y;
    int left = blockIdx.x * TILE_W, top = blockIdx.y * TILE_H;
    for (int r = ty; r < TILE_H + 2; r += TILE_H) {
        for (int c = tx; c < TILE_W + 2; c += TILE_W) {
            int row = min(max(top + r - 1, 0), height - 1);
            int col = min(max(left + c - 1, 0), width - 1);
            tile[r][c] = src[row * width + col];
        }
    }
    __syncthreads();

    int x = left + tx, y = top + ty;
    if (x < width && y < height) {
        unsigned char window[9];
        int count = 0;
        for (int r = 0; r < 3; r++)
            for (int c = 0; c < 3; c++) window[count++] = tile[ty + r][tx + c];
        // Only the five smallest need to be in place.
        for (int i = 0; i < 5; i++) {
            for (int j = i + 1; j < 9; j++) {
                if (window[j] < window[i]) {
                    unsigned char tmp = window[i];
                    window[i] = window[j];
                    window[j] = tmp;
                }
            }
        }
        dst[y * width + x] = window[4];
    }
}
"""


def problem(n):
    width, height = n, n * 3 // 4
    src = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    launch = {"grid": (-(-width // 32), -(-height // 6)), "block": (32, 6)}
    return launch, [np.zeros_like(src), src, np.int32(width), np.int32(height)]


def _middle(a, b, c):
    return jnp.maximum(jnp.minimum(a, b), jnp.minimum(jnp.maximum(a, b), c))


def _least(a, b, c):
    return jnp.minimum(jnp.minimum(a, b), c)


def _greatest(a, b, c):
    return jnp.maximum(jnp.maximum(a, b), c)


def tensor(dst, src, width, height):
    padded = jnp.pad(src, 1, mode="edge")
    columns = [(padded[:-2, c], padded[1:-1, c], padded[2:, c]) for c in np.s_[:-2, 1:-1, 2:]]
    low, middle, high = ([pick(*column) for column in columns] for pick in (_least, _middle, _greatest))
    return {0: _middle(_greatest(*low), _middle(*middle), _least(*high))}
