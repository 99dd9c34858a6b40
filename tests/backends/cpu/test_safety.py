"""No kernel can corrupt or hang Python. tests/runtime/test_bounds.py has each kind of stray access."""

import contextlib
import signal
import threading
import tracemalloc
import warnings

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*unwritten-output:kraise_lab.KernelWarning"),
    pytest.mark.timeout(method="thread"),  # A signal cannot stop machine code in the main thread.
]

SIZE, MARGIN = 1 << 21, 4096

# Each adds 1 to the element of `y` that `at` names, on its last line.
SCATTERS = {
    "a store": "def k(y, at):\n    i = cuda.grid(1)\n    y[at[i]] = 1",
    "an atomic": "__global__ void k(int* y, const int* at) {\n"
    " int i = blockIdx.x * blockDim.x + threadIdx.x;\n atomicAdd(y + at[i], 1); }",
}
ENDLESS = {
    "a loop": "def k(y):\n    i = cuda.grid(1)\n    while y[i] != 0:\n        y[i] = y[i] % 1000 + 1",
    "barriers": "def k(y):\n    while True:\n        y[cuda.grid(1)] += 1\n        cuda.syncthreads()",
    "a flag": "def k(y):\n    y[cuda.grid(1)] = 2\n    while cuda.atomic.add(y, 0, 0) != 3:\n        pass",
    "grid syncs": "def k(y):\n    while True:\n        y[cuda.grid(1)] += 1\n"
    "        cuda.cg.this_grid().sync()",
    "no effect": "__global__ void k(int* y) { y[blockIdx.x * blockDim.x + threadIdx.x] = 2; for (;;) {} }",
}


def with_margins(size):
    memory = np.full(size + 2 * MARGIN, -7, np.int32)
    memory[MARGIN:-MARGIN] = 0
    return memory, memory[MARGIN:-MARGIN]


def assert_margins_are_whole(memory):
    assert (memory[:MARGIN] == -7).all() and (memory[-MARGIN:] == -7).all()


def reported(launch, *args):
    """The findings of the run, however they were given."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            launch(*args)
        except kl.KernelError as error:
            assert error.ran and launch.checks is True
            return list(error.report.errors)
    assert not caught or launch.checks == "warn"
    return [warning.message.finding for warning in caught]


@pytest.mark.parametrize("check", [True, "warn", False])
@pytest.mark.parametrize("name", SCATTERS)
def test_strays_in_a_large_launch_touch_nothing_and_the_first_is_reported(name, check, cores):
    launch = kl.compile(SCATTERS[name]).launch(SIZE // 256, 256, check=check)
    at = np.arange(SIZE, dtype=np.int32)
    launch(np.zeros(SIZE, np.int32), at)
    strays = {
        300_001: SIZE + 5,
        300_002: SIZE,
        1_200_000: -SIZE - 1,
        1_900_007: 2**31 - 1,
        SIZE - 1: -(2**31),
    }
    at[list(strays)] = list(strays.values())
    memory, y = with_margins(SIZE)
    findings = reported(launch, y, at)
    assert np.flatnonzero(y != 1).tolist() == list(strays)
    assert_margins_are_whole(memory)
    assert len(findings) == bool(check)
    for finding in findings:
        thread = finding.witness.site.thread
        assert (finding.kind, finding.lines, finding.witness.index) == ("out-of-bounds", (3,), SIZE + 5)
        assert (thread.block[0], thread.rank) == divmod(300_001, 256)
    assert reported(launch, y, np.arange(SIZE, dtype=np.int32)) == []


def test_a_vector_that_hangs_over_either_end_touches_only_what_is_inside(cores):
    source = """__global__ void k(int* y, const int* x, int to, int from) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        y[i + to] = x[i + from] + 1;
    }"""
    size = SIZE - 3
    launch, places = kl.compile(source).launch(SIZE // 256, 256, check=False), np.arange(SIZE)
    _, x = with_margins(size)
    x[:] = 10
    for to, start in ((0, 0), (-5, 9), (21, -40)):
        memory, y = with_margins(size)
        launch(y, x, to, start)
        writes, reads = ((places + shift >= 0) & (places + shift < size) for shift in (to, start))
        expected = np.zeros_like(y)
        expected[places[writes] + to] = 10 * reads[writes] + 1
        np.testing.assert_array_equal(y, expected)
        assert_margins_are_whole(memory)


def test_dividing_by_zero_or_overflowing_a_quotient_does_not_trap():
    source = """__global__ void k(int* y, const int* a, const int* b) {
        int t = threadIdx.x;
        y[t] = a[t] / b[t] + a[t] % b[t] + a[0] / b[0] * (t < 2) + a[1] / b[1] * (t < 2);
    }"""
    a, b = np.array([[1, -(2**31), 7], [0, -1, 2]], np.int32)
    kl.compile(source).launch(1, 3, check=False)(y := np.zeros(3, np.int32), a, b)
    assert y[2] == 4


@contextlib.contextmanager
def interrupted():
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        try:
            timer.start()
            yield
        finally:
            timer.cancel()  # Or an early failure would end the whole run.


@pytest.mark.parametrize(("place", "blocks"), [(np.array, 1), (np.array, 200), (cuda.to_device, 200)])
@pytest.mark.parametrize("name", ENDLESS)
def test_an_interrupt_stops_an_endless_kernel_and_leaves_its_arrays(name, place, blocks):
    launch = kl.compile(ENDLESS[name]).launch(blocks, 64, check=False)
    y = place(np.ones(blocks * 64, np.int32))
    launch.precompile((y.shape, y.dtype))
    with interrupted():
        launch(y)
    assert (np.asarray(y) == 1).all()
    kl.compile("def k(y): y[cuda.grid(1)] += 1").launch(blocks, 64, check=False)(y)
    assert (np.asarray(y) == 2).all()


@pytest.mark.parametrize("place", [np.array, cuda.to_device])
@pytest.mark.parametrize("size", [256, SIZE])
def test_a_failed_assert_names_its_line_and_leaves_the_arrays(size, place, cores):
    source = (
        "def k(y, total, bad):\n    i = cuda.grid(1)\n    y[i] += 1\n    assert i != bad, 'not that one'\n"
    )
    launch = kl.compile(source + "    cuda.atomic.add(total, 0, 1)").launch(size // 256, 256, check=False)
    y, total = place(np.ones(size, np.int32)), place(np.zeros(1, np.int32))
    with pytest.raises(kl.BackendError, match="not that one\n--> <kernel>:4"):
        launch(y, total, size - 100)
    assert (np.asarray(y) == 1).all() and total[0] == 0
    launch(y, total, -1)
    assert (np.asarray(y) == 2).all() and total[0] == size


def test_a_failed_assert_ends_the_threads_that_wait_for_its_thread(cores):
    source = """
def k(flag):
    if cuda.grid(1) == 500:
        assert flag[1] == 1
        cuda.atomic.exch(flag, 0, 1)
    while cuda.atomic.add(flag, 0, 0) == 0:
        pass
"""
    with pytest.raises(kl.BackendError, match="<kernel>:4"):
        kl.compile(source).launch(20, 32, check=False)(np.zeros(2, np.int32))


def test_an_index_that_was_never_assigned_stays_inside_its_array():
    source = """__global__ void k(int* y, int n) {
        int own[8] = {}, t = threadIdx.x, at;
        if (t < n && n < 8) at = n;
        own[at] = t; y[t] = own[t & 7]; }"""
    kl.compile(source).launch(1, 64, check=False)(y := np.zeros(64, np.int32), 1_000_000)
    np.testing.assert_array_equal(y, np.arange(64) * (np.arange(64) % 8 == 0))


def test_a_failed_assertion_names_a_stray_read_before_it():
    launch = kl.compile("def k(x):\n    v = x[cuda.grid(1)]\n    assert v > 0").launch(1, 8, check=False)
    with pytest.raises(kl.BackendError, match="line 2 had gone out of bounds"):
        launch(np.ones(7))


def test_a_branch_whose_result_is_the_same_either_way():
    source = (
        "def k(y):\n    i = cuda.grid(1)\n    v = 0\n    if y[i] > 3:\n        v = y[i] % 1\n    y[i] = v + 7"
    )
    kl.compile(source).launch(1, 64, check=False)(y := np.arange(64))
    assert (y == 7).all()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("start", [5, -40])
def test_a_failed_launch_puts_back_the_part_that_it_could_write(order, start):
    source = "def k(y, start):\n    i = cuda.grid(1)\n    y[start + i, 3] += 1\n    assert i < 63"
    y = np.ones((200, 200), order=order)
    with pytest.raises(kl.BackendError):
        kl.compile(source).launch(2, 32, check=False)(y, start)
    assert (y == 1).all()


def test_a_small_update_by_an_open_loop_copies_only_its_part():
    source = "__global__ void k(int* y, int at) { int* p = y + at + threadIdx.x; while (*p % 7) ++*p; }"
    launch, y = kl.compile(source).launch(1, 64, check=False), np.ones(SIZE, np.int32)
    launch(y, 1000)
    tracemalloc.start()
    try:
        launch(y, 900)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert y.sum() == SIZE + 128 * 6 and peak < y.nbytes / 10
