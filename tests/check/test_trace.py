import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check import trace
from kraise_lab.check.timeline import Refusal, Selection, State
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


def trace_of(body, y=None, schedule=None, **settings):
    kernel = kl.compile(f"__global__ void k(int* y) {{ int t = threadIdx.x;\n{body} }}")
    launch = kernel.launch(**{"grid": 1, "block": 4} | settings)
    return launch.trace(np.zeros(16, "i4") if y is None else y, schedule=schedule)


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


def test_arrays_that_are_declared_together_keep_their_names():
    source = "def k(y):\n a, b = cuda.shared.array(2, int32), cuda.shared.array(3, int32)\n a[0] = b[0] = 1"
    arrays = kl.compile(source)[1, 1].trace(np.zeros(1)).arrays
    assert {array.name: array.shape for array in arrays} == {"a": (2,), "b": (3,)}


def test_threads_that_return_are_no_longer_alive():
    steps = trace_of(
        "if (t == 3) return; y[t] = 1; __syncwarp(7); y[t] = 2; __syncthreads(); y[t] = 3;"
    ).steps
    assert [step.ended_by for step in steps] == ["syncwarp", "barrier", "end"]
    assert [step.alive.sum() for step in steps[::2]] == [4, 3]


def test_divergent_barriers_end_one_step():
    steps = trace_of("if (t < 2) { y[t] = 1; __syncthreads(); } else { __syncthreads(); }").steps
    assert [step.ended_by for step in steps] == ["barrier", "end"]


def test_a_kernel_that_never_ends_says_so():
    assert trace_of("while (y[0] == 0) {}").incomplete


def test_a_long_timeline_is_walked_both_ways_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(trace, "MOST_BYTES", 100_000)
    y = np.arange(16, dtype="i4")
    loop = "__shared__ int s[4]; for (int k = 0; k < 300; ++k) { s[t] = y[t] + k; __syncthreads(); }"
    timeline = trace_of(loop, y)
    y[:] = -1
    assert (len(timeline.steps), timeline.incomplete) == (301, "")
    for position in (0, 299, 298, 150, 3, 200):
        assert timeline.steps[position].shared["s"].values[2] == 2 + position
        assert len(timeline.steps._window.steps) < 60


def test_the_accesses_that_a_step_omits_are_found_again():
    timeline = trace_of("for (int k = 0; k < 1200; ++k) y[t] = k * t;")
    (step,) = timeline.steps
    assert len(step.accesses) + step.omitted == 1200 and step.omitted
    selection = Selection(lambda event: event.threads == 3, skip=1190, most=2)
    timeline.select(0, selection)
    assert (selection.total, [event.values.tolist() for event in selection.events]) == (
        1200,
        [[3570], [3573]],
    )


def test_values_are_those_at_the_moment_of_the_access():
    body = "y[t] = t + 5; int v = y[t]; y[t] = 0; atomicAdd(y + 8, v); atomicMax(y + 9, 3 - t);"
    write, read, _, add, most = trace_of(body).steps[0].accesses
    assert write.values.tolist() == read.values.tolist() == [5, 6, 7, 8]
    assert (add.operation, add.values.tolist(), add.after.tolist()) == (
        "add",
        [0, 5, 11, 18],
        [5, 11, 18, 26],
    )
    assert (most.values.tolist(), most.after.tolist()) == ([0, 3, 3, 3], [3] * 4)


def test_what_comes_of_unwritten_memory_is_undefined():
    (step,) = trace_of("__shared__ int s[8]; if (t < 2) s[t] = 0; s[t + 4] = s[t];").steps
    never, known, unknown = State.UNWRITTEN, State.DEFINED, State.UNDEFINED
    assert step.shared["s"].states[:, 0].tolist() == [known] * 2 + [never] * 2 + [known] * 2 + [unknown] * 2
    assert step.accesses[1].undefined.tolist() == [False, False, True, True]


def test_an_access_out_of_bounds_keeps_its_place():
    (step,) = trace_of("y[0] = 1; y[14 + t] = 2;").steps
    refused = step.events[1]
    assert isinstance(refused, Refusal)
    assert (refused.threads.tolist(), refused.indices.tolist()) == ([2, 3], [16, 17])


REDUCTION = """
__shared__ int s[4]; int v = y[t];
for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(0xffffffff, v, d);
if (t % 32 == 0) s[t / 32] = v;
"""


@pytest.mark.parametrize("schedule", [None, 0, 1, 2])
def test_a_shuffle_reduction_is_five_rounds_however_far_apart_its_warps_run(schedule):
    y = np.arange(128, dtype="i4")
    steps = trace_of(REDUCTION, y, block=128, schedule=schedule).steps
    assert [step.exchange and step.exchange.round for step in steps] == [None, 1, 2, 3, 4, 5, None]
    assert all(step.active.all() for step in steps[:-1])
    first = steps[1].exchange
    assert (first.operation, steps[1].variables) == ("shfl_down", {"d": 16})
    assert first.sources[32:64].tolist() == [*range(16, 32)] * 2
    assert first.before.tolist() == y.tolist() and first.after[32:64].tolist() == [*range(48, 64)] * 2
    assert not steps[-2].shared["s"].written.any()
    assert steps[-1].shared["s"].values.tolist() == y.reshape(4, 32).sum(1).tolist()


def test_votes_matches_and_absent_lanes():
    body = """if (t < 3) {
        y[t] = __ballot_sync(7, t != 1) + __match_any_sync(7, t / 2) + __reduce_add_sync(7, t);
        y[t] = __shfl_down_sync(7, t, 1); }"""
    ballot, match, total, shuffle = (step.exchange for step in trace_of(body).steps if step.exchange)
    assert (ballot.before.tolist(), ballot.after.tolist()) == ([True, False, True], [5] * 3)
    assert (match.after.tolist(), total.operation, total.after.tolist()) == ([3, 3, 4], "reduce_add", [3] * 3)
    assert (shuffle.masks.tolist(), shuffle.undefined_after.tolist()) == ([7] * 3, [False, False, True])


RACY = [
    "s[t] = t + b; __syncthreads(); s[t] += s[(t + 1) % 40]; __syncthreads(); v = s[t];",
    "s[t % 3] = t; __syncthreads(); v = s[t % 3];",
    "v = atomicAdd(count, t); s[t] = v;",
    "atomicAdd(count, 1); v = count[1]; count[1] = v + t + b; s[t] = v;",
    "s[t] = t; v = __shfl_xor_sync(~0u, s[39 - t], 1); s[t] = v + 1; __syncwarp();"
    "v = __shfl_xor_sync(~0u, s[(t + 33) % 40], 2); atomicAdd(s, v); __syncthreads(); v = s[t];",
]


@pytest.mark.parametrize("body", RACY)
def test_under_a_schedule_each_block_has_the_values_of_the_replay(body):
    launch = kl.compile(
        "__global__ void k(int* y, int* count) { __shared__ int s[40];"
        "int t = threadIdx.x, b = blockIdx.x, v;"
        f"{body} y[40 * b + t] = v; }}"
    )[3, 40]
    args, answers = (np.zeros(120, "i4"), np.zeros(2, "i4")), set()
    for schedule in range(4):
        result = launch.replay(*args, schedule=schedule)[0].reshape(3, 40)
        answers.add(result.tobytes())
        for block in range(3):
            shown, shared = np.zeros(120, "i4"), np.zeros(40, "i4")
            for step in launch.trace(*args, block=block, schedule=schedule).steps:
                for access in step.accesses:
                    memory = {"y": shown, "s": shared}.get(access.array, np.zeros(2))
                    if access.kind == "read" and access.array == "s":
                        assert access.values.tolist() == shared[access.elements].tolist()
                    elif access.kind != "read":
                        memory[access.elements] = access.values if access.after is None else access.after
                assert step.shared["s"].values.tolist() == shared.tolist()
            assert shown[40 * block :][:40].tolist() == result[block].tolist()
    assert len(answers) > 1


def test_with_no_schedule_a_block_sees_what_earlier_ones_added():
    launch = kl.compile("def k(y):\n    cuda.atomic.add(y, 0, 1)")[3, 4]
    assert launch.trace(np.zeros(1), block=2).steps[0].accesses[0].after.tolist() == [9, 10, 11, 12]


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
