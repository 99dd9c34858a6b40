"""Advice is given only where it helps, so each piece is followed here."""

import numpy as np
import pytest

import kraise_lab as kl
from tests.bench import ladders, unseen
from tests.bench.advised import PAIRS, PRODUCT, WORK, arguments, launch_of

N = 64
SQUARE = ((N // 16, N // 16), (16, 16))
LINE = (16, 256)
ARGS = arguments(N)


def advice_of(profile):
    return " ".join(line.advice for line in profile.lines).strip()


def cost(total):
    return total.sectors + total.wavefronts + total.warp_operations / 8


@pytest.mark.parametrize("name", PAIRS)
def test_following_it_helps_and_ends_it(name):
    words, *bodies = PAIRS[name]
    first, second = (launch_of(body, N).profile(*ARGS) for body in bodies)
    assert words in advice_of(first)
    assert not advice_of(second)
    if first.total.atomics:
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
        (LINE, "y[X] = x[X + 1];"),
        (((16, 1), (4, 64)), f"int row = X, col = Y; {PRODUCT}"),
        (((32, 1), (2, 64)), f"int row = X, col = Y; {PRODUCT}"),
        (((64, 1), (1, 64)), f"int row = X, col = Y; {PRODUCT}"),
        (((1, 1), (4, 64)), "y[Y * N + X] = x[Y * N + X];"),
        (LINE, "y[X] = x[index[X]];"),
        (SQUARE, f"if (X < 5 && Y < 60) {WORK}"),
        (LINE, "((char*)y)[2 * X] = 1;"),
        (LINE, "__shared__ float t[4096]; t[tx] = 1; __syncthreads(); y[X] = t[index[X]];"),
        (LINE, "atomicAdd(&y[index[X]], 1);"),
        (LINE, "__shared__ int t; atomicAdd(&t, 1); __syncthreads(); y[X] = t;"),
        (LINE, f"if (index[X] % 2) {WORK}"),
        (LINE, "s = x[X]; s += __shfl_down_sync(~0u, s, 1); if (tx % 32 == 0) y[X / 32] = sqrtf(s) * s + s;"),
        (LINE, "s = x[X * 8]; for (int k = 0; k < 200; k++) s += x[X + k * 32]; y[X] = s;"),
    ],
)
def test_there_is_none_where_nothing_would_help(shape, body):
    assert not advice_of(launch_of(body, N, shape).profile(*ARGS))


@pytest.mark.parametrize(
    ("block", "body", "words"),
    [
        ((32, 4), "y[X * N + Y] = x[Y * N + X];", "tile of shared memory"),
        ((32, 4), "y[Y * N + X] = x[X * N + Y];", "tile of shared memory"),
        ((64, 2), "y[X * N + Y] = x[Y * N + X];", "tile of shared memory"),
        ((32, 4), "y[X * N + Y] = x[X * N + Y];", "swap the roles"),
        ((16, 16), "y[X * N + Y] = x[index[X] / N * N + Y];", "swap the roles"),
        ((32, 8), f"int row = X, col = Y; {PRODUCT}", "swap the roles"),
        ((1, 64), f"int row = Y, col = X; {PRODUCT}", "(in threadIdx.y)"),
        ((2, 64), f"int row = Y, col = X; {PRODUCT}", "only 2 threads wide"),
        ((4, 64), f"int row = Y, col = X; {PRODUCT}", "only 4 threads wide"),
    ],
)
def test_it_suits_the_shape_of_the_block(block, body, words):
    assert words in advice_of(launch_of(body, N, ((N // block[0], N // block[1]), block)).profile(*ARGS))


def test_a_small_histogram_belongs_in_shared_memory():
    cases = [unseen.CASES[name] for name in ("256 bins", "256 shared bins", "65536 bins")]
    cases[1] = cases[1]._replace(grid=64, n=1 << 17)
    small, private, large = (unseen.launch_of(case).profile(*unseen.arguments(case)) for case in cases)
    keys = unseen.arguments(cases[0])[2]
    assert "a copy in shared memory" in advice_of(small)
    assert not advice_of(private) and not advice_of(large)
    assert small.total.busiest_address == pytest.approx(np.bincount(keys >> 16).max(), rel=0.02)
    assert large.total.busiest_address == pytest.approx(np.bincount(keys >> 8).max(), rel=0.2)


def test_the_rows_of_a_block_are_not_waste():
    profile = launch_of(f"int row = Y, col = X; {PRODUCT}", N).profile(*ARGS)
    assert profile.sectors == profile.ideal_sectors


def test_a_tree_that_diverges_by_a_mask_is_told_so():
    body = """__shared__ float t[256]; t[tx] = x[X];
        for (int d = 1; d > 0 && d < 256; d *= 2) {
            __syncthreads();
            if (!(tx & 2 * d - 1)) t[tx] += t[tx + d];
        }
        y[X] = t[tx];"""
    assert "splits warps" in advice_of(launch_of(body, N).profile(*ARGS))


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
