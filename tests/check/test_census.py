"""Totals from a sample of blocks and trips, against what the whole launch does."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check.census import QUICK, take_census
from kraise_lab.check.census.blocks import balanced_blocks
from kraise_lab.ir import Geometry, ops
from kraise_lab.simulate.threads import unravel

SLIGHT = QUICK._replace(batch=3000, launch=3000, most=20_000)


def census_of(body, n, shape=(1, 32)):
    """Line 2 is the body."""
    source = f"__global__ void k(float* y, int* flags, long long n) {{\n{body}\n}}"
    args = np.zeros(64, np.float32), np.zeros(64, np.int32), n
    bound = kl.compile(source)[shape].bind(*args)
    census = take_census(bound.program, bound.geometry, bound.values, bound.program.buffers, SLIGHT)
    assert not args[0].any() and not args[1].any()
    return census


def stores(census):
    return sum(use.total.lanes for use in census.uses if isinstance(use.op, ops.Store))


N = 10**7


@pytest.mark.parametrize(
    ("loop", "trips"),
    [
        ("for (int i = 0; i < n; i++)", N),
        ("for (int i = 0; i <= n; i += 3)", N // 3 + 1),
        ("for (unsigned i = n; i > 0; i--)", N),
        ("for (int i = n; i--;)", N),
        ("for (int i = 0; 2 * i + 4 != n; i++)", N // 2 - 2),
        ("for (long long i = 0; i < n * n; i += n)", N),
        ("for (int i = threadIdx.x; i < n; i += blockDim.x)", N // 32),
        ("for (int i = 0, j = n; i < j; i++, j--)", N // 2),
        ("for (int i = 0; i < n; i++) for (int j = 0; j < i; j++)", N * (N - 1) // 2),
    ],
)
def test_a_long_counted_loop_adds_up_exactly(loop, trips):
    census = census_of(f"{loop} y[threadIdx.x] = 1;", N)
    assert stores(census) == pytest.approx(32 * trips, rel=1e-6)
    assert census.sampling.skips_trips and not census.sampling.doubts and not census.incomplete


@pytest.mark.parametrize(
    ("body", "share"),
    [
        ("for (int i = 0; i < n; i++) if (i % 2 == 0) y[0] = 1;", 1 / 2),
        ("for (int i = 0; i < n; i++) if (i > n / 4 * 3) y[0] = 1;", 1 / 4),
        ("for (int i = 0; i < n / 32 * threadIdx.x; i++) y[0] = 1;", 31 / 64),
        ("for (int i = 0; i < (threadIdx.x ? 10 : n); i++) y[0] = 1;", 1 / 32),
    ],
)
def test_uneven_trips_add_up_nearly(body, share):
    assert stores(census_of(body, N)) == pytest.approx(32 * N * share, rel=0.2)


def test_a_counter_leaves_its_loop_with_the_right_value():
    census = census_of("int i = threadIdx.x; while (i < n) i += 32; if (i == n + threadIdx.x) y[0] = 1;", N)
    assert stores(census) == 32


@pytest.mark.parametrize(
    ("body", "doubt"),
    [
        ("for (int i = 0; i < n; i++) if (y[i % 64] > 0) break;", "far too high"),
        ("assert(threadIdx.x < 3);", "assertion fails"),
        ("int m = 0; for (int i = 0; i < n; i++) m ^= i; y[m & 63] = 1;", "only some trips"),
        ("if (!threadIdx.x) { while (atomicCAS(flags, 0, 1)); atomicExch(flags, 0); }", "schedules"),
        ("y[threadIdx.x + 40] = 1;", "out of bounds"),
    ],
)
def test_it_says_which_counts_are_rough(body, doubt):
    ((line, why),) = census_of(body, N).sampling.doubts
    assert line == 2 and doubt in why


@pytest.mark.parametrize(
    "loop", ["for (unsigned h = 1; h != n; h = h * 1664525 + 1013904223)", "for (int i = 0; i < n; i--)"]
)
def test_a_long_loop_with_no_end_in_sight_is_given_up(loop):
    assert "no known end" in census_of(f"{loop} y[0] = 1;", 7).incomplete


def test_blocks_that_share_out_work_are_not_scaled_up():
    census = census_of("while (atomicAdd(flags, 1) < n) y[0] = 1;", 20_000, (5000, 256))
    assert stores(census) == 20_000 and census.sampling.sampled < 5000


def test_the_first_and_the_last_block_stand_for_themselves():
    body = "if (blockIdx.x == 0 || blockIdx.x == gridDim.x - 1) y[0] = 1;"
    assert stores(census_of(body, 0, (10**6, 32))) == 64


@pytest.mark.parametrize(
    "grid", [(100_003, 1, 1), (1 << 20, 1, 1), (610, 610, 1), (256, 256, 1), (3, 9001, 1), (55, 34, 89)]
)
def test_any_first_blocks_are_a_fair_sample(grid):
    order = balanced_blocks(Geometry(grid, (32, 1, 1)))
    assert len(np.unique(order)) == len(order)
    x, y, z = unravel(order[2:258], grid)
    gx, gy, gz = grid
    for chosen, share in [
        (x % 2 == 0, -(-gx // 2) / gx),
        ((x + y + z) % 2 == 0, 1 / 2),
        (y < gy // 4, gy // 4 / gy),
        (z < gz // 2, gz // 2 / gz),
        ((x + 0.5) / gx < (y + 0.5) / gy, 1 / 2),
    ]:
        assert chosen.mean() == pytest.approx(share, abs=0.04)
