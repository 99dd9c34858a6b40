import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import simulate
from kraise_lab.ir import ops
from kraise_lab.simulate.values import Scope
from tests import samples
from tests.check.marked import bind, zeros


def run(source, launch, *args, **options):
    return simulate.run(*bind(source, launch, *args), **options)


@pytest.mark.parametrize("name", samples.CORRECT_CASES)
def test_a_correct_case_gives_the_same_under_every_schedule(name):
    case = samples.case(name)
    launch = kl.compile(case.SOURCE, case.KERNEL, lang=case.LANG).launch(**case.LAUNCH)
    for schedule in (None, 0, 1):
        values = launch.simulate(*case.args(), schedule=schedule).values
        samples.assert_expected(case, values, case.expected(*case.args()))


@pytest.mark.parametrize("name", samples.WORKLOADS)
def test_a_workload_agrees_with_its_tensor_form(name):
    workload = samples.workload(name)
    launch, args = workload.problem(workload.SIZES["test"])
    expected = pytest.importorskip("jax").jit(workload.tensor)(*args)
    for source in (workload.PYTHON, workload.CUDA):
        values = kl.compile(source).launch(**launch).simulate(*args).values
        samples.assert_expected(workload, values, expected)


@pytest.mark.parametrize("name", ["self_dot_neighbour_race", "backprojection_plain_add", "scan_in_place"])
def test_a_race_shows_as_different_answers_and_a_seed_repeats(name):
    case = samples.case(name)
    launch = kl.compile(case.SOURCE, case.KERNEL, lang=case.LANG).launch(**case.LAUNCH)
    answers = [
        b"".join(a.tobytes() for a in launch.replay(*case.args(), schedule=s)) for s in (0, 1, 2, 3, 0)
    ]
    assert len(set(answers)) > 2
    assert answers[0] == answers[-1]


def test_tickets_are_a_permutation_that_the_seed_chooses():
    source = "def k(out, count):\n    out[cuda.grid(1)] = cuda.atomic.add(count, 0, 1)"
    orders = [
        run(source, (3, 40), zeros(120), zeros(1), schedule=seed).values[0].tolist() for seed in range(3)
    ]
    assert all(sorted(order) == list(range(120)) for order in orders)
    assert orders[0] != orders[1] != orders[2]


def test_results_alias_as_the_arguments_do_and_leave_them_alone():
    memory, x = np.arange(8.0), np.ones(4)
    source = "def k(a, b, x):\n    a[cuda.grid(1)] += x[0]"
    a, b, same_x = run(source, (1, 4), memory[::-2], memory[:4], x).values
    assert (a.tolist(), b.tolist()) == ([8, 6, 4, 2], [0, 2, 2, 4])
    assert memory.tolist() == list(range(8))
    assert not np.shares_memory(same_x, x)


def test_an_access_out_of_bounds_touches_nothing():
    memory = np.arange(8, dtype=np.int32)
    source = "__global__ void k(int* a, int* b) { a[threadIdx.x] = -1; }"
    assert run(source, (1, 8), memory[:4], memory[2:]).values[1].tolist() == [-1, -1, 4, 5, 6, 7]


def test_only_the_chosen_blocks_run():
    out = run(
        "def k(a):\n    a[cuda.blockIdx.y, cuda.blockIdx.x] = 1", ((3, 2), 1), zeros(2, 3), blocks=[4, 0]
    )
    assert out.values[0].tolist() == [[1, 0, 0], [0, 1, 0]]


def test_a_run_says_why_it_stopped():
    assert run("def k(a):\n    a[0] = 1", (1, 1), zeros(1)).stopped == ""
    assert "never ends" in run("def k(a):\n    while a[0] == 0:\n        pass", (1, 1), zeros(1)).stopped
    assert (
        "budget"
        in run("def k(a):\n    while a[0] >= 0:\n        a[0] += 1", (1, 1), zeros(1), budget=0.02).stopped
    )


def test_blocks_may_pass_a_barrier_one_by_one():
    source = """
    def k(out, turn):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        if t == 0:
            while cuda.atomic.add(turn, 0, 0) != b:
                pass
        cuda.syncthreads()
        out[b, t] = b
        if t == 1:
            cuda.atomic.add(turn, 0, 1)
    """
    out, turn = run(source, (30, 2), zeros(30, 2), zeros(1)).values
    assert turn[0] == 30 and (out == np.arange(30)[:, None]).all()


def test_observers_hear_of_each_step_and_can_stop_the_run():
    class Counting(simulate.Observer):
        stores = 0

        def step(self, op, threads):
            self.stores += len(threads) * isinstance(op, ops.Store)

        def barrier(self, visit, slots):
            raise simulate.Stop("seen enough")

    source = "def k(a):\n    if cuda.grid(1) % 2:\n        a[0] = 1\n    cuda.syncthreads()\n    a[1] = 1"
    outcome = run(source, (2, 8), zeros(2), observers=[observer := Counting()])
    assert (observer.stores, outcome.stopped, outcome.values[0].tolist()) == (8, "seen enough", [1, 0])


def test_printing_is_cut_off():
    source = '__global__ void k() { printf("%d:%0200000d\\n", threadIdx.x, 0); }'
    printed = run(source, (1, 64)).printed
    assert [line[:2] for line in printed.split("\n")[:6]] == ["0:", "1:", "2:", "3:", "4:", ""]
    assert "output stops" in printed


LANE = np.arange(64) % 32
WARP = np.arange(64) - LANE


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("__shfl_sync(~0u, t, 37)", WARP + 5),
        ("__shfl_sync(~0u, t, t + 1, 8)", WARP + LANE // 8 * 8 + (LANE + 1) % 8),
        ("__shfl_up_sync(~0u, t, 3, 16)", WARP + np.where(LANE % 16 < 3, LANE, LANE - 3)),
        ("__shfl_down_sync(~0u, t, 3)", WARP + np.where(LANE > 28, LANE, LANE + 3)),
        ("__shfl_xor_sync(~0u, t, 8, 8)", WARP + np.where(LANE & 8, LANE - 8, LANE)),
        ("__ballot_sync(0xffffu << (t & 16), t % 8 == 0)", np.where(LANE < 16, 0x101, 0x1010000)),
        ("__all_sync(~0u, t < 40) + 2 * __any_sync(~0u, t == 40)", np.where(WARP, 2, 1)),
        ("__match_any_sync(~0u, t / 4)", 15 << LANE // 4 * 4),
        ("__reduce_add_sync(~0u, t)", 496 + 32 * WARP),
        ("__reduce_min_sync(0xffffu << (t & 16), -t)", -(WARP + (LANE | 15))),
        ("t % 4 ? 0 : __activemask()", np.where(LANE % 4, 0, 0x11111111)),
        ("__syncthreads_count(t % 3 == 0) + 100 * __syncthreads_and(t) + 1000 * __syncthreads_or(t)", 1022),
    ],
)
@pytest.mark.parametrize("schedule", [None, 5])
def test_collective_operations(call, expected, schedule):
    source = f"__global__ void k(long long* out) {{ int t = threadIdx.x; out[t] = {call}; }}"
    out = run(source, (1, 64), zeros(64, dtype=np.int64), schedule=schedule).values[0]
    np.testing.assert_array_equal(out, expected)


def test_values_survive_any_number_of_splits():
    scope, size = {"first": np.arange(3000)}, 3000
    for step in range(2000):
        size -= 1
        scope = Scope(scope, np.arange(1, size + 1))
        if step == 1000:
            scope["later"] = np.arange(size)
    assert (scope["first"][0], scope["later"][0], len(scope["later"])) == (2000, 999, 1000)


def test_some_schedules_finish_one_block_before_they_start_another():
    source = """
    def k(parts, total):
        for _ in range(20):
            cuda.syncthreads()
        parts[cuda.blockIdx.x] = 1
        for _ in range(20):
            cuda.syncthreads()
        if cuda.grid(1) == 0:
            for part in parts:
                total[0] += part
    """
    assert (
        len({int(run(source, (8, 32), zeros(8), zeros(1), schedule=seed).values[1][0]) for seed in range(6)})
        > 1
    )
