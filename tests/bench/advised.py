"""Kernels that the profile gives advice on, before and after it is followed."""

import numpy as np

import kraise_lab as kl

PRODUCT = "for (int k = 0; k < N; k++) s += x[row * N + k] * x[k * N + col]; y[row * N + col] = s;"
WORK = "{ s = x[X]; for (int k = 0; k < 40; k++) s = sqrtf(s + 1); y[X] = s; }"
_TILE = "__shared__ float t[16][{}]; t[ty][tx] = x[Y * N + X]; __syncthreads(); y[Y * N + X] = t[tx][ty];"
_FLAT = """__shared__ float t[300]; t[tx] = x[X]; __syncthreads();
    for (int k = 0; k < 8; k++) {{ int i = tx % 32 * 8 + (k + tx / 32) % 8; s += t[{}]; }} y[X] = s;"""
_TURN = """__shared__ float t[16][17]; t[ty][tx] = x[Y * N + X]; __syncthreads();
    y[(X - tx + ty) * N + Y - ty + tx] = t[tx][ty];"""
_SHARED_SUM = "__shared__ float t; s = x[X]; {} __syncthreads(); y[X] = t;"
_WARP_SUM = (
    "for (int d = 16; d; d /= 2) s += __shfl_down_sync(~0u, s, d); if (tx % 32 == 0) atomicAdd(&t, s);"
)

PAIRS = {
    "swap in a product": (
        "swap the roles",
        *(f"int {axes}; {PRODUCT}" for axes in ("row = X, col = Y", "row = Y, col = X")),
    ),
    "swap in a copy": ("swap the roles", "y[X * N + Y] = x[X * N + Y];", "y[Y * N + X] = x[Y * N + X];"),
    "tile": ("tile of shared memory", "y[X * N + Y] = x[Y * N + X];", _TURN),
    "pad": ("pad its rows by 2 elements", _TILE.format(16), _TILE.format(18)),
    "skew": ("`i + i / 32`", _FLAT.format("i"), _FLAT.format("i + i / 32")),
    "interleave": (
        "32 bytes apart",
        "for (int k = 0; k < 8; k++) y[X * 8 + k] = 1;",
        "for (int k = 0; k < 8; k++) y[X + k * N * N] = 1;",
    ),
    "align": (
        "multiple of 32 bytes",
        "for (int k = 0; k < 8; k++) y[X + k * N * N + 1] = 1;",
        "for (int k = 0; k < 8; k++) y[X + k * N * N] = 1;",
    ),
    "combine in a block": (
        "times at one address",
        "atomicAdd(y, x[X]);",
        f"__shared__ float t; s = x[X]; {_WARP_SUM} __syncthreads(); if (tx == 0) atomicAdd(y, t);",
    ),
    "combine in a warp": (
        "within the warp first",
        *map(_SHARED_SUM.format, ("atomicAdd(&t, s);", _WARP_SUM)),
    ),
    "regroup": ("the branch splits warps", f"if (tx % 2) {WORK}", f"if (tx < 128) {WORK}"),
}
"""Words of the advice, and the two bodies."""


def launch_of(body, n, shape=None):
    """By default it has a thread for each of n by n elements, in a square if the body looks at Y."""
    kernel = kl.compile(f"""__global__ void k(float* y, const float* x, const int* index) {{
        const int N = {n}, tx = threadIdx.x, ty = threadIdx.y;
        int X = blockIdx.x * blockDim.x + tx, Y = blockIdx.y * blockDim.y + ty;
        float s = 0;
        {body}
    }}""")
    return kernel[shape or (((n // 16,) * 2, (16, 16)) if "Y" in body else (n * n // 256, 256))]


def arguments(n):
    return [
        *np.ones((2, 9 * n * n), np.float32),
        np.random.default_rng(0).integers(0, n * n, n * n, np.int32),
    ]
