import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check.trace import MOST_ACCESSES_A_STEP, MOST_STEPS
from tests.samples import CASES, case, workload

TREE = """
@cuda.jit
def tree(out, x):
    part = cuda.shared.array(8, int32)
    t = cuda.threadIdx.x
    part[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    s = 4
    while s > 0:
        if t < s:
            part[t] += part[t + s]
        cuda.syncthreads()
        s //= 2
    if t == 0:
        out[cuda.blockIdx.x] = part[0]
"""


def touches(step):
    return [(a.array, a.kind, a.threads.tolist(), a.elements.tolist()) for a in step.accesses]


def trace_of(body, *args, **settings):
    source = f"__global__ void k(int* y) {{ int t = threadIdx.x;\n{body} }}"
    return (
        kl.compile(source).launch(**{"grid": 1, "block": 4} | settings).trace(*args or [np.zeros(16, "i4")])
    )


def test_a_tree_sum_step_by_step():
    timeline = kl.compile(TREE)[3, 8].trace(np.zeros(3, np.int32), np.arange(24, dtype=np.int32), block=1)
    steps = timeline.steps
    assert (timeline.block, timeline.incomplete) == ((1, 0, 0), "")
    assert [(step.ended_by, step.barrier_line) for step in steps[::2]] == [
        ("barrier", 7),
        ("barrier", 12),
        ("end", None),
    ]
    assert [step.variables for step in steps] == [{}, {"s": 4}, {"s": 2}, {"s": 1}, {}]
    assert [step.active.sum() for step in steps] == [8, 4, 2, 1, 1]
    assert [step.shared["part"].values[0] for step in steps] == [8, 20, 44, 92, 92]
    assert touches(steps[2]) == [
        ("part", "read", [0, 1], [0, 1]),
        ("part", "read", [0, 1], [2, 3]),
        ("part", "write", [0, 1], [0, 1]),
    ]
    assert touches(steps[4])[-1] == ("out", "write", [0], [1])


def test_a_partial_block_shows_who_is_absent_and_what_is_unwritten():
    timeline = (
        kl.compile(TREE).launch(ndrange=13, block=8).trace(np.zeros(2, "i4"), np.ones(13, "i4"), block=1)
    )
    present = [True] * 5 + [False] * 3
    assert timeline.exists.tolist() == timeline.steps[0].shared["part"].written.tolist() == present


def test_any_block_of_a_two_dimensional_grid():
    sample = workload("transpose")
    settings, (b, a, n) = sample.problem(96)
    launch = kl.compile(sample.PYTHON).launch(**settings)
    timeline = launch.trace(b, a, n, block=(2, 1))
    tile = timeline.steps[0].shared["tile"]
    np.testing.assert_array_equal(tile.values[:, :32], a[32:64, 64:])
    assert tile.written.sum(axis=0).tolist() == [32] * 32 + [0]
    assert launch.trace(b, a, n, block=5).block == timeline.block == (2, 1, 0)


@pytest.mark.parametrize("view", [np.asarray, np.transpose, lambda a: a[::-1, ::2], lambda a: a.T[1:, ::-3]])
def test_elements_are_numbered_by_index_whatever_the_strides(view):
    x = view(np.zeros((12, 12)))
    kernel = kl.compile("@cuda.jit\ndef k(x):\n    x[cuda.threadIdx.x, 2] = 1")
    (access,) = kernel[1, 4].trace(x).steps[0].accesses
    assert access.elements.tolist() == [row * x.shape[1] + 2 for row in range(4)]


def test_a_wide_access_touches_each_of_its_elements():
    (step,) = trace_of("if (t < 2) ((int4*)y)[t + 1] = make_int4(t, t, t, t);").steps
    assert touches(step) == [("y", "write", [0] * 4 + [1] * 4, list(range(4, 12)))]


def test_dynamic_shared_memory_is_shown_under_each_of_its_types():
    body = "extern __shared__ float pool[]; pool[t] = 0.5f; atomicExch((int*)pool + 4 + t, 7);"
    floats, integers = trace_of(body, shared_bytes=32).steps[0].shared.values()
    assert floats.values[floats.written].tolist() == [0.5] * 4
    assert integers.values[integers.written].tolist() == [7] * 4


def test_threads_that_return_are_no_longer_alive():
    steps = trace_of(
        "if (t == 3) return; y[t] = 1; __syncwarp(7); y[t] = 2; __syncthreads(); y[t] = 3;"
    ).steps
    assert [step.ended_by for step in steps] == ["syncwarp", "barrier", "end"]
    assert [step.alive.sum() for step in steps[::2]] == [4, 3]


def test_divergent_barriers_end_one_step():
    steps = trace_of("if (t < 2) { y[t] = 1; __syncthreads(); } else { __syncthreads(); }").steps
    assert [step.ended_by for step in steps] == ["barrier", "end"]


def test_long_and_endless_kernels_are_cut_short():
    barriers = trace_of("while (++y[t]) __syncthreads();")
    assert len(barriers.steps) == MOST_STEPS
    assert "first" in barriers.incomplete
    assert trace_of("while (y[0] == 0) {}").incomplete
    (step,) = trace_of("for (int k = 0; k < 1000; ++k) y[t] = k;").steps
    assert (len(step.accesses), step.omitted) == (MOST_ACCESSES_A_STEP, 1000 - MOST_ACCESSES_A_STEP)


def test_a_block_that_waits_for_a_later_one_gets_it():
    body = "if (blockIdx.x == 2) *(volatile int*)y = 1; while (!*(volatile int*)y) {} y[4 + t] = 1;"
    timeline = trace_of(body, grid=3)
    assert (timeline.incomplete, touches(timeline.steps[-1])[-1][3]) == ("", [4, 5, 6, 7])


def test_one_block_of_two_billion():
    timeline = kl.compile("@cuda.jit\ndef k(y):\n    y[0] = 1")[2**31 - 1, 32].trace(
        np.zeros(1), block=2**31 - 2
    )
    assert timeline.steps[0].active.all()


@pytest.mark.parametrize("block", [3, -1, (0, 1), (), 1.0, "0", None])
def test_a_block_outside_the_grid_is_refused(block):
    with pytest.raises(kl.LaunchError, match=r"no block .* in a grid of 3 x 1 x 1"):
        kl.compile(TREE)[3, 8].trace(np.zeros(3, "i4"), np.zeros(24, "i4"), block=block)


@pytest.mark.parametrize("name", CASES[::3])
def test_the_cases_trace_inside_their_arrays(name):
    sample = case(name)
    timeline = kl.compile(sample.SOURCE, sample.KERNEL).launch(**sample.LAUNCH).trace(*sample.args())
    sizes = {array.name: np.prod(array.shape) for array in timeline.arrays}
    accesses = [access for step in timeline.steps for access in step.accesses]
    assert accesses
    assert all(0 <= a.elements.min() <= a.elements.max() < sizes[a.array] for a in accesses)
