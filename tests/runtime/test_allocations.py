"""Device arrays that are written only in part, or that start at an odd address."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kraise_lab as kl
from kraise_lab import cuda
from kraise_lab.ir.runs import Runs

fill = kl.compile("def fill(y, n):\n    i = cuda.grid(1)\n    if i < n:\n        y[i] = i")
copy = kl.compile("def copy(y, x, n):\n    i = cuda.grid(1)\n    if i < n:\n        y[i] = x[i]")
positives = kl.compile("def k(y, x):\n    i = cuda.grid(1)\n    if x[i] > 0:\n        y[i] = x[i]")


def readable(array, n=None):
    """Whether a launch may read its first elements."""
    n = len(array) if n is None else n
    try:
        copy[1, 64](np.zeros(64, np.int32), array, n)
    except kl.KernelError as error:
        assert [finding.kind for finding in error.report.errors] == ["uninitialized-read"]
        return False
    return True


def test_a_launch_defines_only_what_it_writes_each_time_that_it_is_made():
    for _ in range(3):
        d = cuda.device_array(64, np.int32)
        fill[1, 64](d, 40)
        assert readable(d, 40) and not readable(d, 41)
        fill[1, 64](d[40:], 23)
        assert readable(d, 63) and not readable(d)
        d[63] = 1
        assert readable(d)


def test_a_copy_defines_only_its_own_view():
    d = cuda.device_array((8, 8), np.int32)
    d[:, 2] = 1
    d[5].copy_to_device(np.ones(8, np.int32))
    assert readable(d[:, 2]) and readable(d[5]) and readable(d[::-1, 2])
    assert not readable(d[:, 3]) and not readable(d[4]) and not readable(d.ravel())


def test_bytes_are_written_one_by_one():
    d = cuda.device_array(2, np.int32)
    fill[1, 64](d.view(np.int8), 7)
    assert readable(d, 1) and not readable(d, 2)


def test_what_other_contents_might_have_written_counts_as_written():
    first, second = (cuda.device_array(64, np.int32) for _ in range(2))
    positives[1, 64](first, np.arange(64, dtype=np.int32))
    positives[1, 64](second, np.ones(64, np.int32))
    assert not readable(first) and readable(first[1:]) and readable(second)


def test_what_the_order_of_threads_decides_counts_as_written():
    winner = kl.compile("def k(y, n):\n    if cuda.atomic.add(n, 0, 1) == 0:\n        y[cuda.grid(1)] = 1")
    d = cuda.device_array(64, np.int32)
    winner[1, 64](d, np.zeros(1, np.int32))
    assert readable(d)


def test_an_unchecked_launch_may_have_written_all_of_its_view_and_no_more():
    d = cuda.device_array(64, np.int32)
    fill.launch(1, 64, check=False)(d[:32], 5)
    assert readable(d, 32) and not readable(d, 33)


def test_a_view_knows_what_is_unwritten_and_records_what_it_writes():
    d = cuda.device_array(64, np.int32)
    d[:10] = 1
    out = np.zeros(64, np.int32)
    assert copy[1, 64].inspect(out, d, 10).report.ok and not copy[1, 64].inspect(out, d, 11).report.ok


VECTORS = "__global__ void k(float* y, const float4* x) { *y = x->x + x->w; }"
CAREFUL = """__global__ void k(float* y, const float* x) {
    *y = (size_t)x % 16 ? x[0] + x[3] : ((const float4*)x)->x + ((const float4*)x)->w;
}"""


@pytest.mark.parametrize("start", range(6))
def test_a_slice_of_a_device_array_keeps_its_address(start):
    x, y = np.arange(12, dtype=np.float32), np.zeros(1, np.float32)
    part, launch = cuda.to_device(x)[start : start + 4], kl.compile(VECTORS)[1, 1]
    launch(y, x[start : start + 4])
    if start % 4:
        with pytest.raises(kl.KernelError, match="misaligned-access"):
            launch(y, part)
    else:
        launch(y, part)
    assert launch.inspect(y, part).report.ok == (start % 4 == 0)
    assert kl.compile(CAREFUL)[1, 1].check(y, part).ok


def test_a_kernel_may_step_from_a_slice_to_an_aligned_address():
    source = "__global__ void k(float* y, const float* x) { float4 v = *(float4*)(x + 3); *y = v.y; }"
    launch, y, d = (
        kl.compile(source)[1, 1],
        np.zeros(1, np.float32),
        cuda.to_device(np.arange(12.0, dtype="f4")),
    )
    launch(y, d[1:])
    assert y[0] == 5 and not launch.check(y, d).ok


def test_an_index_past_a_member_is_an_error_where_no_check_saw_it(each_backend):
    source = """struct Pair { int a[4], b[4]; };
    __global__ void k(int* y, const int* at) { ((Pair*)y)->a[*at] = 1; }"""
    launch, y = kl.compile(source).launch(1, 1), np.zeros(8, np.int32)
    launch(y, np.array([1], np.int32))
    with pytest.raises(kl.KernelError, match=r"element 5 of `y\.a`") as caught:
        launch(y, np.array([5], np.int32))
    assert caught.value.ran and y.tolist() == [0, 1, 0, 0, 0, 0, 0, 0]


FLAGS = st.lists(st.booleans(), min_size=12, max_size=12).map(np.array)


@settings(derandomize=True, max_examples=60)
@given(FLAGS, FLAGS)
def test_runs_are_sets_of_bytes(a, b):
    assert Runs.of(a) - Runs.of(b) == Runs.of(a & ~b)
    assert Runs.of(a).within(3, 9) == Runs.of(a[3:9])
    assert (Runs.of(a, 2).flags(24) == a.repeat(2)).all()
