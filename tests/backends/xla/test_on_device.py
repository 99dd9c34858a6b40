"""backend="xla" on arrays that are in GPU memory."""

import ml_dtypes
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda
from tests.gpu.host.driver import ON_BOTH, HostDriver

pytestmark = [ON_BOTH, pytest.mark.usefixtures("any_gpu")]

ADD = "def add(y, x, a, n):\n    i = cuda.grid(1)\n    if i < n:\n        y[i] += a * x[i]\n"


def raised(source, block=8):
    return kl.compile(source).launch(1, block, backend="xla", check=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, ml_dtypes.bfloat16, np.int64])
def test_each_launch_sees_what_the_arrays_hold_now(dtype):
    launch, y, x = raised(ADD), cuda.to_device(np.zeros(8, dtype)), cuda.to_device(np.ones(8, dtype))
    launch(y, x, dtype(2), 8)
    x[0] = 5
    launch(y, x, dtype(3), 8)
    assert y.copy_to_host().tolist() == [17, *[5] * 7]


def test_no_bits_of_a_wide_number_are_lost():
    y = cuda.to_device(np.full(8, 2**60))
    raised(ADD)(y, np.ones(8, np.int64), 2**40 + 1, 8)
    assert y[7] == 2**60 + 2**40 + 1


def test_views_and_an_integer_that_keeps_changing():
    launch, y, x = raised(ADD), cuda.to_device(np.zeros(17)), cuda.to_device(np.ones(9))
    for n in range(6):
        launch(y[1::2], x[1:], 1.0, n)
    assert y.copy_to_host().tolist() == [0, 5, 0, 4, 0, 3, 0, 2, 0, 1, *[0] * 7]


def test_overlapping_arrays_alias():
    data = cuda.to_device(np.array([1, 2, 3]))
    raised("def k(a, b):\n    a[0] = 5\n    a[1] = b[1]\n", block=1)(data[1:], data)
    assert data.copy_to_host().tolist() == [1, 5, 5]


def test_a_failed_assertion_leaves_the_arrays_and_the_gpu_usable():
    y = cuda.to_device(np.zeros(1))
    with pytest.raises(kl.BackendError, match="too small"):
        raised("def k(y):\n    y[0] += 1\n    assert y[0] > 5, 'too small'\n", block=1)(y)
    assert y[0] == 0


def test_two_arrays_may_trade_their_contents():
    a, b = cuda.to_device(np.zeros(8)), cuda.to_device(np.ones(8))
    raised("def k(a, b):\n    i = cuda.grid(1)\n    a[i], b[i] = b[i], a[i]\n")(a, b)
    assert (a.copy_to_host().sum(), b.copy_to_host().sum()) == (8, 0)


@pytest.mark.parametrize("own_stream", [False, True])
def test_native_and_raised_launches_keep_their_order(own_stream, any_gpu):
    source = """
def slow_step(y, trips):
    noise = 1
    for _ in range(trips):
        noise = (noise * 48271 + 1) % 2147483647
    y[cuda.grid(1)] += noise >= 0
"""
    stream, trips = cuda.stream() if own_stream else 0, 10 if isinstance(any_gpu, HostDriver) else 100_000
    step = kl.compile(source).launch(1, 8, backend="cuda", check=False, stream=stream)
    double = raised("def double(y):\n    y[cuda.grid(1)] *= 2\n").replace(stream=stream)
    y = cuda.to_device(np.zeros(8, np.int64))
    for _ in range(20):
        step(y, trips)
        double(y)
        double(y)
    assert y.copy_to_host(stream=stream).tolist() == [(4**21 - 4) // 3] * 8
