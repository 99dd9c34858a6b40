import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check.needless import needless_barriers
from tests.samples import workload

X = np.arange(64, dtype=np.int32)


def launch_of(*lines, block=64):
    """The first of the lines is line 2."""
    head = "__global__ void k(int* y, const int* x) { __shared__ int s[64]; int t = threadIdx.x;"
    return kl.compile("\n".join([head, *lines, "}"]))[1, block]


def survey(*lines, block=64):
    return launch_of(*lines, block=block).needless_barriers(np.zeros(64, np.int32), X)


def test_of_two_barriers_in_a_row_only_one_can_go():
    found = survey(
        "s[t] = x[t];", "__syncthreads();", "__syncthreads();", "y[t] = s[63 - t];", "__syncwarp();"
    )
    assert (found.lines, found.needed, found.undecided) == ((3, 6), (4,), ())
    assert found.describe(line_offset=1) == (
        "This launch does not need the barriers on lines 4 and 7. Another launch may. "
        "It needs the barrier on line 5."
    )


def test_the_answer_is_about_this_launch():
    lines = ["s[t] = x[t];", "__syncthreads();", "y[t] = s[0];"]
    assert survey(*lines, block=1).lines == (3,)
    assert survey(*lines, block=2).needed == (3,)


def test_a_barrier_between_atomics_that_do_not_commute_is_not_called_needless():
    found = survey("atomicAdd(y, 1);", "__syncthreads();", "atomicMax(y, 7);", "__syncthreads();")
    assert (found.lines, found.undecided) == ((5,), (3,))
    assert survey("atomicAdd(y, 1);", "__syncthreads();", "atomicSub(y, 7);").lines == (3,)


def test_a_barrier_that_votes_is_not_considered():
    assert survey("y[t] = __syncthreads_count(t < 3);").summary == "The kernel has no barrier to remove."


def test_nothing_is_claimed_of_a_faulty_launch():
    found = survey("y[0] = t;", "__syncthreads();")
    assert (found.lines, found.undecided) == ((), (3,))
    assert "the launch has errors" in found.summary


def test_nothing_is_claimed_when_time_runs_out():
    bound = launch_of("__syncthreads();").bind(np.zeros(64, np.int32), X)
    found = needless_barriers(bound.program, bound.geometry, bound.values, budget=0)
    assert (found.lines, found.scope) == ((), "partial")


@pytest.mark.parametrize("name", ["matmul_tiled", "block_scan", "histogram"])
def test_a_well_written_kernel_needs_both_of_its_barriers(name):
    sample = workload(name)
    settings, args = sample.problem(sample.SIZES["test"])
    found = kl.compile(sample.PYTHON).launch(**settings).needless_barriers(*args)
    assert (found.lines, len(found.needed)) == ((), 2)
