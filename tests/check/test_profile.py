import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check.profile import profile
from tests.bench import nsight, nsight_totals
from tests.samples import workload


def kernel_of(*lines):
    """The first of the lines is line 5."""
    head = [
        "@cuda.jit",
        "def k(y, x):",
        "    s = cuda.shared.array((32, 32), float32)",
        "    i = cuda.grid(1)",
    ]
    return kl.compile("\n".join([*head, *(f"    {line}" for line in lines)]))


def profile_of(*lines, x=None):
    x = np.ones(4096, np.float32) if x is None else x
    return kernel_of(*lines)[2, 32].profile(np.zeros(64, x.dtype), x)


@pytest.mark.parametrize("experiments", [nsight.textbook, nsight.patterns])
def test_every_count_equals_nsight_computes_on_an_h100(experiments):
    predicted, measured = nsight.predicted(experiments()), nsight.measured()
    assert predicted == {name: measured[name] for name in experiments()}


@pytest.mark.parametrize(
    ("index", "sectors", "ideal", "advice"),
    [
        ("i", 8, 8, ""),
        ("63 - i", 8, 8, ""),
        ("0", 2, 2, ""),
        ("i + 1", 10, 8, ""),
        ("2 * i", 16, 8, "neighbouring elements"),
        ("64 * i", 64, 8, "32 sectors a warp, where 4 would do"),
    ],
)
def test_sectors_against_the_ideal(index, sectors, ideal, advice):
    line = profile_of(f"v = x[{index}]", "y[i] = v")[5]
    assert (line.requests, line.sectors, line.ideal_sectors) == (2, sectors, ideal)
    assert advice in line.advice and bool(advice) == bool(line.advice)
    assert bool(advice) == bool(line.advice)


def test_a_repeated_load_counts_once_unless_a_store_comes_between():
    assert profile_of("y[i] = x[i] * x[i]")[5].requests == 4
    assert profile_of("a = x[i]; y[i] = a; y[i] = x[i]")[5].requests == 8


def test_the_layout_of_an_argument_counts():
    lines = ["v = x[0, i]", "y[i] = v"]
    table = np.ones((64, 64), np.float64)
    assert (profile_of(*lines, x=table)[5].sectors, profile_of(*lines, x=table.T)[5].sectors) == (16, 64)


@pytest.mark.parametrize(
    ("index", "ways"), [("0, i % 32", 1), ("3, 3", 1), ("i % 2, 0", 2), ("i % 32, 0", 32)]
)
def test_bank_conflicts_and_broadcast(index, ways):
    line = profile_of(f"y[i] = s[{index}]")[5]
    assert (line.worst_conflict, line.bank_conflicts) == (ways, 2 * (ways - 1))
    assert (f"{ways}-way" in line.advice) == (ways > 1)


def test_active_lanes():
    result = profile_of(
        "if i % 4 == 0:", "    y[i] = 1", "if i < 32:", "    y[i] = 2", "if i > 99:", "    y[i] = 3"
    )
    assert [result[line].active_lanes for line in (5, 6, 8)] == [32, 8, 32]
    with pytest.raises(KeyError, match="no thread ran line 10"):
        result[10]


def test_it_prints_as_a_table():
    result = profile_of("s[i % 32, 0] = x[8 * i]", "if i % 2:", "    y[i] = 1")
    assert result.format(line_offset=1).split("\n") == [
        "line  lanes  sectors  ideal  conflicts   worst  divergent",
        "   5   32.0                                                i = cuda.grid(1)",
        "   6   32.0       64      8         62  32-way             s[i % 32, 0] = x[8 * i]",
        "   7   32.0                                             2  if i % 2:",
        "   8   16.0        8      4                                    y[i] = 1",
        "",
        f"line 6: {result[5].advice}",
        "k: 72 sectors against an ideal 12, and 62 bank conflicts; "
        f"2 divergent branches, and {result.total.active_lanes:.1f} of 32 lanes active",
    ]


def test_a_large_launch_is_sampled_and_says_so():
    sample = workload("square")
    settings, args = sample.problem(2**24)
    result = kl.compile(sample.PYTHON).launch(**settings).profile(*args)
    assert 0 < result.blocks_profiled < result.blocks
    assert result.sectors == result.ideal_sectors == 64 * result.blocks_profiled
    assert f"of {2**16:,} blocks" in result.summary
    assert result.total.sectors == result.total.ideal_sectors == 2**22 == result.lines[-1].total.sectors


@pytest.mark.parametrize(
    "name",
    ["lower half", "every eighth block", "histogram of 1", "histogram of 16", "sum_strided"],
)
def test_totals_from_a_sample_are_near_nsight_computes(name, launches):
    kernel, grid, block, args = launches[name]
    total = kl.compile(nsight_totals.SOURCE, kernel)[grid, block].profile(*args).total
    assert total.sectors == pytest.approx(nsight_totals.measured()[name]["sectors"], rel=0.03)


@pytest.fixture(scope="module")
def launches():
    return nsight_totals.experiments()


def test_lanes_that_leave_a_ragged_loop_diverge_as_nsight_compute_counts(launches):
    kernel, grid, block, args = launches["ragged"]
    total = kl.compile(nsight_totals.SOURCE, kernel)[grid, block].profile(*args).total
    measured = nsight_totals.measured()["ragged"]["divergent branches"]
    assert total.divergent_branches == pytest.approx(measured, rel=0.03)


def test_atomics_on_one_address_are_not_ideal():
    kernel = kl.compile("def k(bins, x):\n    cuda.atomic.add(bins, x[cuda.grid(1)], 1)")
    one, own = (kernel[8, 128].profile(np.zeros(1024), x) for x in (np.zeros(1024, int), np.arange(1024)))
    assert (one.total.atomics, one.total.collisions, one.total.busiest_address) == (1024, 992, 1024)
    assert one.sectors > one.ideal_sectors and "1,024 fall on one address" in one.summary
    assert (own.total.collisions, own.total.busiest_address, own.sectors) == (0, 1, own.ideal_sectors)
    assert "atomics" not in own.summary


def test_atomics_collide_in_shared_memory_too():
    total = profile_of("cuda.atomic.add(s, (0, i // 8), x[i])").total
    assert (total.atomics, total.collisions, total.busiest_address) == (64, 56, 0)


def test_an_endless_kernel_gives_what_was_counted():
    bound = kernel_of("while True:", "    y[i] += 1")[1, 32].bind(np.zeros(32), np.zeros(1))
    result = profile(bound.program, bound.geometry, bound.values, budget=0.2)
    assert result.incomplete
    assert result[6].sectors
