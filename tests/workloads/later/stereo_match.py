"""Block matching of a stereo pair of byte images: the disparity with the least sum of absolute
differences over a 5 by 5 window, from two shared tiles with clamped edges.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "stereo_match"
SIZES = {"test": 10, "cpu": 500, "gpu": 4000}
RADIUS, DISPARITIES = 2, 12
PYTHON = r"""
from numba import cuda, int32, uint8

BX, BY = 24, 8
RADIUS = 2
DISPARITIES = 12
WINDOW = 2 * RADIUS + 1
TILE_H = BY + 2 * RADIUS
LEFT_W = BX + 2 * RADIUS
RIGHT_W = LEFT_W + DISPARITIES - 1

@cuda.jit(device=True)
def clamp(v, low, high):
    return max(low, min(v, high))

@cuda.jit
def stereo_match(disparity, left, right, width, height):
    s_left = cuda.shared.array((TILE_H, LEFT_W), uint8)
    s_right = cuda.shared.array((TILE_H, RIGHT_W), uint8)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    x0 = cuda.blockIdx.x * BX - RADIUS
    y0 = cuda.blockIdx.y * BY - RADIUS

    for r in range(ty, TILE_H, BY):
        row = clamp(y0 + r, 0, height - 1)
        for c in range(tx, LEFT_W, BX):
            s_left[r, c] = left[row, clamp(x0 + c, 0, width - 1)]
        for c in range(tx, RIGHT_W, BX):
            s_right[r, c] = right[row, clamp(x0 + c - (DISPARITIES - 1), 0, width - 1)]
    cuda.syncthreads()

    x, y = cuda.grid(2)
    if x < width and y < height:
        best_cost, best = 1 << 30, 0
        for d in range(DISPARITIES):
            shift = DISPARITIES - 1 - d
            cost = 0
            for j in range(WINDOW):
                for i in range(WINDOW):
                    cost += abs(int32(s_left[ty + j, tx + i]) - int32(s_right[ty + j, tx + i + shift]))
            if cost < best_cost:
                best_cost, best = cost, d
        disparity[y, x] = best
"""
CUDA = r"""
#define BX 24
#define BY 8
#define RADIUS 2
#define DISPARITIES 12
#define TILE_H (BY + 2 * RADIUS)
#define LEFT_W (BX + 2 * RADIUS)
#define RIGHT_W (LEFT_W + DISPARITIES - 1)

__device__ __forceinline__ int clampi(int v, int low, int high) { return max(low, min(v, high)); }

__global__ void stereo_match(unsigned char* disparity, const unsigned char* left, const unsigned char* right,
                             int width, int height) {
    __shared__ unsigned char s_left[TILE_H][LEFT_W];
    __shared__ unsigned char s_right[TILE_H][RIGHT_W];
    int tx = threadIdx.x, ty = threadIdx.y;
    int x0 = blockIdx.x * BX - RADIUS, y0 = blockIdx.y * BY - RADIUS;

    for (int r = ty; r < TILE_H; r += BY) {
        int row = clampi(y0 + r, 0, height - 1) * width;
        for (int c = tx; c < LEFT_W; c += BX) s_left[r][c] = left[row + clampi(x0 + c, 0, width - 1)];
        for (int c = tx; c < RIGHT_W; c += BX)
            s_right[r][c] = right[row + clampi(x0 + c - (DISPARITIES - 1), 0, width - 1)];
    }
    __syncthreads();

    int x = blockIdx.x * BX + tx, y = blockIdx.y * BY + ty;
    if (x >= width || y >= height) return;
    int best_cost = 0x7fffffff, best = 0;
    for (int d = 0; d < DISPARITIES; d++) {
        int cost = 0;
        for (int j = 0; j <= 2 * RADIUS; j++)
            for (int i = 0; i <= 2 * RADIUS; i++)
                cost += abs(s_left[ty + j][tx + i] - s_right[ty + j][tx + i + DISPARITIES - 1 - d]);
        if (cost < best_cost) {
            best_cost = cost;
            best = d;
        }
    }
    disparity[y * width + x] = best;
}
"""


def problem(n):
    rng, width, height = np.random.default_rng(0), 3 * n // 2 + 14, n
    right = rng.integers(0, 240, (height, width), np.uint8)
    y, x = np.ogrid[:height, :width]
    # Slanting bands at different depths, with noise.
    shift = (x // 9 + y // 5) % DISPARITIES
    left = right[y, np.maximum(x - shift, 0)] + rng.integers(0, 16, right.shape, np.uint8)
    args = [np.zeros_like(left), left, right, np.int32(width), np.int32(height)]
    return {"grid": (-(-width // 24), -(-height // 8)), "block": (24, 8)}, args


def tensor(disparity, left, right, width, height):
    window = 2 * RADIUS + 1
    left = jnp.pad(left, RADIUS, "edge").astype(jnp.int32)
    right = jnp.pad(right, ((RADIUS, RADIUS), (RADIUS + DISPARITIES - 1, RADIUS)), "edge").astype(jnp.int32)

    def step(d, carry):
        best_cost, best = carry
        gap = jnp.abs(left - jax.lax.dynamic_slice_in_dim(right, DISPARITIES - 1 - d, left.shape[1], 1))
        cost = sum(gap[j : j + height, i : i + width] for j in range(window) for i in range(window))
        return jnp.minimum(cost, best_cost), jnp.where(cost < best_cost, jnp.uint8(d), best)

    start = jnp.full(disparity.shape, 1 << 30, jnp.int32), jnp.zeros_like(disparity)
    return {0: jax.lax.fori_loop(0, DISPARITIES, step, start)[1]}
