"""Convolutions under several border rules, and stencils."""

import jax
import jax.numpy as jnp
import numpy as np

from tests.further.sample import Sample, blocks, floats, zeros

SIZES = (37, 2001)


def filter_2d(name, mode, tap):
    source = f"""
from numba import cuda
@cuda.jit
def {name}(y, x, w):
    col, row = cuda.grid(2)
    rows, cols = x.shape
    if row >= rows or col >= cols:
        return
    total = 0.0
    for dr in range(-2, 3):
        for dc in range(-2, 3):
            r, c = row + dr, col + dc
            {tap}
    y[row, col] = total
"""

    def problem(n):
        return {"grid": (blocks(n + 3, 16), blocks(n, 16)), "block": (16, 16)}, [
            zeros(n, n + 3),
            floats(n, n + 3),
            floats(5, 5),
        ]

    return Sample(name, source, problem, lambda y, x, w: {0: filtered(x, w, mode)}, SIZES)


def filtered(x, w, mode):
    padded, (rows, cols) = jnp.pad(x, len(w) // 2, mode), x.shape
    return sum(w[r, c] * padded[r : r + rows, c : c + cols] for r, c in np.ndindex(w.shape))


ADD = "total += w[dr + 2, dc + 2] * "

TILED = """
#define R 1
#define OUT 14
__global__ void filter_by_tiles(float* y, const float* x, const float* w, int rows, int cols) {
    __shared__ float tile[OUT + 2 * R][OUT + 2 * R];
    int tx = threadIdx.x, ty = threadIdx.y, col = blockIdx.x * OUT + tx - R, row = blockIdx.y * OUT + ty - R;
    bool inside = row >= 0 && row < rows && col >= 0 && col < cols;
    tile[ty][tx] = inside ? x[row * cols + col] : 0.f;
    __syncthreads();
    if (inside && tx >= R && tx < OUT + R && ty >= R && ty < OUT + R) {
        float total = 0.f;
        for (int r = 0; r <= 2 * R; ++r)
            for (int c = 0; c <= 2 * R; ++c) total += w[r * (2 * R + 1) + c] * tile[ty + r - R][tx + c - R];
        y[row * cols + col] = total;
    }
}"""

HALO = """
from numba import cuda, float32
@cuda.jit
def laplacian_with_halo(y, x):
    tile = cuda.shared.array((18, 18), float32)
    j, i = cuda.grid(2)
    tx, ty = cuda.threadIdx.x + 1, cuda.threadIdx.y + 1
    n = len(x)
    tile[ty, tx] = x[i, j]
    if ty == 1:
        tile[0, tx] = x[i - 1, j] if i > 0 else 0
    if ty == 16:
        tile[17, tx] = x[i + 1, j] if i < n - 1 else 0
    if tx == 1:
        tile[ty, 0] = x[i, j - 1] if j > 0 else 0
    if tx == 16:
        tile[ty, 17] = x[i, j + 1] if j < n - 1 else 0
    cuda.syncthreads()
    y[i, j] = tile[ty - 1, tx] + tile[ty + 1, tx] + tile[ty, tx - 1] + tile[ty, tx + 1] - 4 * tile[ty, tx]
"""

MARCHING = """
__global__ void stencil_marching_in_z(float* v, const float* u, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || x >= n - 1 || y < 1 || y >= n - 1) return;
    int at = y * n + x, plane = n * n;
    float below = u[at], here = u[at + plane];
    for (int z = 1; z < n - 1; ++z) {
        at += plane;
        float above = u[at + plane];
        v[at] = below + above + u[at - n] + u[at + n] + u[at - 1] + u[at + 1] - 6.f * here;
        below = here;
        here = above;
    }
}"""

LAYER = """
from numba import cuda, float32
@cuda.jit
def convolution_layer(y, x, w):
    col, row, out = cuda.grid(3)
    if row < y.shape[1] and col < y.shape[2]:
        total = float32(0)
        for channel in range(x.shape[0]):
            for r in range(3):
                for c in range(3):
                    total += x[channel, row + r, col + c] * w[out, channel, r, c]
        y[out, row, col] = max(total, 0)
"""


def laplacian(y, x):
    p = jnp.pad(x, 1)
    return {0: p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * x}


def seven_points(v, u, n):
    mid, low, high = slice(1, -1), slice(None, -2), slice(2, None)
    around = (
        u[low, mid, mid]
        + u[high, mid, mid]
        + u[mid, low, mid]
        + u[mid, high, mid]
        + u[mid, mid, low]
        + u[mid, mid, high]
    )
    inner = around - 6 * u[mid, mid, mid]
    return {0: jnp.where(jnp.pad(jnp.ones(inner.shape, bool), 1), jnp.pad(inner, 1), v)}


SAMPLES = [
    filter_2d("filter_skipping", "constant", f"if 0 <= r < rows and 0 <= c < cols: {ADD}x[r, c]"),
    filter_2d("filter_clamping", "edge", f"{ADD}x[min(max(r, 0), rows - 1), min(max(c, 0), cols - 1)]"),
    filter_2d("filter_wrapping", "wrap", f"{ADD}x[r % rows, c % cols]"),
    filter_2d(
        "filter_mirroring",
        "reflect",
        f"{ADD}x[abs(r) if r < rows else 2 * rows - 2 - r, abs(c) if c < cols else 2 * cols - 2 - c]",
    ),
    Sample(
        "filter_by_tiles",
        TILED,
        lambda n: (
            {"grid": (blocks(n + 3, 14), blocks(n, 14)), "block": (16, 16)},
            [zeros(n, n + 3), floats(n, n + 3), floats(3, 3), np.int32(n), np.int32(n + 3)],
        ),
        lambda y, x, w, rows, cols: {0: filtered(x, w, "constant")},
        SIZES,
    ),
    Sample(
        "laplacian_with_halo",
        HALO,
        lambda n: ({"grid": (n // 16, n // 16), "block": (16, 16)}, [zeros(n, n), floats(n, n)]),
        laplacian,
        (48, 2400),
    ),
    Sample(
        "stencil_marching_in_z",
        MARCHING,
        lambda n: (
            {"grid": (blocks(n, 16), blocks(n, 8)), "block": (16, 8)},
            [zeros(n, n, n), floats(n, n, n), np.int32(n)],
        ),
        seven_points,
        (19, 181),
    ),
    Sample(
        "convolution_layer",
        LAYER,
        lambda n: (
            {"grid": (blocks(n, 16), blocks(n, 8), 16), "block": (16, 8)},
            [zeros(16, n, n), floats(12, n + 2, n + 2), floats(16, 12, 3, 3) - 0.5],
        ),
        lambda y, x, w: {0: jax.nn.relu(jax.lax.conv(x[None], w, (1, 1), "VALID", precision="highest")[0])},
        (13, 301),
    ),
]
