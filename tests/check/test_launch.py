"""Scope, budgets, sampling, progress and what a check leaves behind."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

from kraise_lab.check import check_launch
from kraise_lab.check.sampling import blocks_are_independent, sample_blocks
from kraise_lab.ir import Geometry
from tests import samples
from tests.check.marked import bind, check, zeros

COPY = "def k(y, x, n):\n    i = cuda.grid(1)\n    {}"


@pytest.mark.parametrize(
    ("body", "scope"),
    [
        ("y[i] = x[i] * 2", "any-input"),
        ("if i < n: y[i] = x[i]", "any-input"),
        ("if n < 0: y[x[i]] = 1", "any-input"),
        ("y[i] = x[x[i]]", "this-input"),
        ("if x[i] > 0: y[i] = 1", "this-input"),
        ("y[i] = n // x[i]", "this-input"),
        ("assert x[i] > 0", "this-input"),
        ("y[0] = x[i]", "this-input"),
        ("y[cuda.atomic.add(x, 0, 1)] = 1", "this-input"),
        ("s = cuda.shared.array(8, int32); s[i] = x[i]; y[i] = x[s[i]]", "this-input"),
        ("s = cuda.shared.array(8, int32); s[i] = i; y[i] = x[s[i]]", "any-input"),
    ],
)
def test_the_scope_says_whether_array_contents_mattered(body, scope):
    assert check(COPY.format(body), (1, 8), zeros(16), np.ones(8, np.int32), 8).scope == scope


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("y[x[i]] = i", []),
        ("y[i] = 1 // n", []),
        ("if x[i] == 0: y[i + 100] = 1", []),
        ("y[i + 100] = x[i]", ["out-of-bounds"]),
        ("y[i] = y[i + 1] + x[i]", ["race"]),
    ],
)
def test_findings_that_rest_on_made_up_contents_are_dropped(body, kinds):
    report = check(COPY.format(body), (1, 8), zeros(16), zeros(8), 0, unknown=(0, 1, 2))
    assert [finding.kind for finding in report.findings] == kinds


def test_no_budget_checks_nothing_and_does_not_pass():
    report = check(COPY.format("y[i] = 1"), (1, 8), zeros(8), zeros(8), 0, budget=0)
    assert (report.scope, report.ok, report.blocks_checked) == ("partial", False, 0)


@pytest.mark.parametrize(
    ("body", "kinds"),
    [("y[i] = x[i]", []), ("y[i] = x[i + 1]", ["out-of-bounds"]), ("y[i] = y[i ^ 256]", ["race"])],
)
def test_a_sample_has_the_ends_and_neighbouring_blocks(body, kinds):
    n = 1 << 20
    report = check(COPY.format(body), (n // 256, 256), zeros(n), zeros(n), n, sample=True, budget=60)
    assert [finding.kind for finding in report.findings] == kinds
    assert report.scope == "partial" and not report.ok
    assert 0 < report.blocks_checked < report.blocks


def test_a_short_check_of_a_modest_launch_is_complete():
    assert check(
        COPY.format("y[i] = x[i]"), (100, 128), zeros(12800), zeros(12800), 0, sample=True, budget=60
    ).ok


@pytest.mark.parametrize("grid", [(7, 1, 1), (1000, 1000, 1), (2**31 - 1, 65535, 3)])
def test_sampled_blocks_are_distinct_and_hold_the_first_and_the_last(grid):
    geometry = Geometry(grid, (256, 1, 1))
    blocks = sample_blocks(geometry).tolist()
    assert len(set(blocks)) == len(blocks) and 0 <= min(blocks) <= max(blocks) < geometry.blocks
    assert {0, geometry.blocks - 1} <= set(blocks[:8])


@pytest.mark.parametrize(
    ("body", "independent"),
    [
        ("cuda.atomic.add(y, 0, 1)", True),
        ("x[i] = cuda.atomic.add(y, 0, 1)", False),
        ("cuda.cg.this_grid().sync()", False),
    ],
)
def test_blocks_that_may_hear_from_each_other_are_not_sampled(body, independent):
    assert blocks_are_independent(bind(COPY.format(body), (1, 8), zeros(8), zeros(8), 0)[0]) == independent


def test_progress_is_told_and_an_interrupt_leaves_everything_usable(monkeypatch):
    monkeypatch.setattr("kraise_lab.simulate.machine._PROGRESS_INTERVAL", 0)
    y, calls = zeros(256), []
    bound = bind(COPY.format("y[i] = 1"), (8, 32), y, zeros(1), 0)

    def progress(done, total):
        calls.append((done, total))
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check_launch(*bound, progress=progress, batch_threads=32)
    assert calls == [(0, 8), (1, 8), (2, 8), (3, 8)]
    assert not y.any()
    assert check_launch(*bound).ok


def test_memory_does_not_grow_with_the_launch():
    workload = samples.workload("self_dot")

    def peak(n):
        launch, args = workload.problem(n)
        bound = bind(workload.PYTHON, launch, *args)
        tracemalloc.start()
        try:
            assert check_launch(*bound, batch_threads=1 << 14).ok
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(256)
    assert peak(1 << 19) < 1.5 * peak(1 << 15)


def test_a_check_holds_on_to_nothing_even_without_the_garbage_collector():
    x = zeros(8)
    bound = bind(COPY.format("y[0] = x[i] + i"), (1, 8), zeros(8), x, 0)
    watched = weakref.ref(bound[2][1])
    gc.collect()
    gc.disable()
    try:
        assert check_launch(*bound).errors
        del bound, x
        assert watched() is None
    finally:
        gc.enable()


def test_local_arrays_too_large_to_simulate_give_a_partial_report():
    source = "def k(y):\n    a = cuda.local.array(100_000, float32)\n    a[0] = 1"
    report = check(source, (1, 1024), zeros(1))
    assert report.scope == "partial" and "local arrays" in report.why_partial
