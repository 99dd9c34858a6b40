"""Advice is given only where it helps, so each piece is followed here."""

import numpy as np
import pytest

import kraise_lab as kl
from tests.bench import ladders

N = 64
SQUARE = ((N // 16, N // 16), (16, 16))
LINE = (16, 256)
PRODUCT = (
    "s = 0.0; for (int k = 0; k < 64; k++) s += x[row * 64 + k] * x[k * 64 + col]; y[row * 64 + col] = s;"
)
TILE = "__shared__ float t[16][{}]; t[ty][tx] = x[Y * 64 + X]; __syncthreads(); y[Y * 64 + X] = t[tx][ty];"
FLAT = "__shared__ float t[300]; t[tx] = x[X]; __syncthreads(); int i = tx % 32 * 8; y[X] = t[{}];"
TURN = """__shared__ float t[16][17]; t[ty][tx] = x[Y * 64 + X]; __syncthreads();
    y[(X - tx + ty) * 64 + Y - ty + tx] = t[tx][ty];"""
SHARED_SUM = "__shared__ float t; s = x[X]; {} __syncthreads(); y[X] = t;"
WARP_SUM = "for (int d = 16; d; d /= 2) s += __shfl_down_sync(~0u, s, d); if (tx % 32 == 0) atomicAdd(&t, s);"
WORK = "{ s = x[X]; for (int k = 0; k < 20; k++) s = s * s + 1; y[X] = s; }"


def launch_of(body, shape):
    return kl.compile(f"""__global__ void k(float* y, const float* x, const int* index) {{
        int tx = threadIdx.x, ty = threadIdx.y;
        int X = blockIdx.x * blockDim.x + tx, Y = blockIdx.y * blockDim.y + ty;
        float s = 0;
        {body}
    }}""")[shape]


ARGS = (*np.ones((2, 16 * N * N), np.float32), np.random.default_rng(0).integers(0, N * N, N * N, np.int32))


def advice_of(profile):
    return " ".join(line.advice for line in profile.lines).strip()


def cost(total):
    return total.sectors + total.wavefronts + total.warp_operations / 8


@pytest.mark.parametrize(
    ("shape", "before", "words", "after"),
    [
        (SQUARE, f"int row = X, col = Y; {PRODUCT}", "swap the roles", f"int row = Y, col = X; {PRODUCT}"),
        (SQUARE, "y[X * 64 + Y] = x[X * 64 + Y];", "swap the roles", "y[Y * 64 + X] = x[Y * 64 + X];"),
        (SQUARE, "y[X * 64 + Y] = x[Y * 64 + X];", "tile of shared memory", TURN),
        (SQUARE, TILE.format(16), "pad its rows by 2 elements", TILE.format(18)),
        (LINE, FLAT.format("i"), "`i + i / 32`", FLAT.format("i + i / 32")),
        (
            LINE,
            "for (int k = 0; k < 8; k++) y[X * 8 + k] = 1;",
            "32 bytes apart",
            "for (int k = 0; k < 8; k++) y[X + k * 4096] = 1;",
        ),
        (LINE, "y[X + 1] = 1;", "multiple of 32 bytes", "y[X] = 1;"),
        (
            LINE,
            "atomicAdd(y, x[X]);",
            "4,096 times at one address",
            f"__shared__ float t; s = x[X]; {WARP_SUM} __syncthreads(); if (tx == 0) atomicAdd(y, t);",
        ),
        (LINE, SHARED_SUM.format("atomicAdd(&t, s);"), "within the warp first", SHARED_SUM.format(WARP_SUM)),
        (LINE, f"if (tx % 2) {WORK}", "the branch splits warps", f"if (tx < 128) {WORK}"),
    ],
)
def test_following_it_helps_and_ends_it(shape, before, words, after):
    first, second = (launch_of(body, shape).profile(*ARGS) for body in (before, after))
    assert words in advice_of(first)
    assert not advice_of(second)
    if "warp first" in words or "one address" in words:
        assert second.total.collisions == 0 < first.total.collisions
    else:
        assert cost(second.total) < 0.92 * cost(first.total)


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        (((8, 8), (8, 8)), f"int row = Y, col = X; {PRODUCT}"),
        (((2, 8), (32, 8)), f"int row = Y, col = X; {PRODUCT}"),
        (((5, 5), (12, 12)), f"int row = Y, col = X; {PRODUCT}"),
        (LINE, "y[X] = x[0] + x[blockIdx.x] + x[X / 8];"),
        (LINE, "y[X] = x[X] + x[X + 1] + x[X + 2];"),
        (SQUARE, "y[Y * 67 + X] = x[Y * 67 + X + 1] + x[(Y + 1) * 67 + X];"),
        (LINE, "y[X] = x[index[X]];"),
        (LINE, "__shared__ float t[4096]; t[tx] = 1; __syncthreads(); y[X] = t[index[X]];"),
        (LINE, "atomicAdd(&y[index[X]], 1);"),
        (LINE, "__shared__ int t; atomicAdd(&t, 1); __syncthreads(); y[X] = t;"),
        (LINE, f"if (index[X] % 2) {WORK}"),
        (LINE, "s = x[X]; s += __shfl_down_sync(~0u, s, 1); if (tx % 32 == 0) y[X / 32] = sqrtf(s) * s + s;"),
        (LINE, "s = x[X * 8]; for (int k = 0; k < 200; k++) s += x[X + k * 32]; y[X] = s;"),
    ],
)
def test_there_is_none_where_nothing_would_help(shape, body):
    assert not advice_of(launch_of(body, shape).profile(*ARGS))


def test_the_rows_of_a_block_are_not_waste():
    profile = launch_of(f"int row = Y, col = X; {PRODUCT}", SQUARE).profile(*ARGS)
    assert profile.sectors == profile.ideal_sectors


def test_the_tree_sums_are_told_apart():
    args = np.zeros(4, np.float32), np.ones(1024, np.float32), 1024
    divergent, strided, sequential = (
        kl.compile(ladders.SOURCE, f"sum_{name}")[4, 256].profile(*args)
        for name in ("divergent", "strided", "sequential")
    )
    assert divergent.total.divergent_branches == 8 * sequential.total.divergent_branches == 4 * 48
    assert str(divergent.total) != str(sequential.total)
    assert "splits warps" in advice_of(divergent)
    assert "bank conflicts" in advice_of(strided)
    assert not advice_of(sequential)
