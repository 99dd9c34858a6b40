import threading
from types import SimpleNamespace

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda, gpu
from tests.gpu.host.driver import ON_BOTH, HostFunction

ADD = """
def add(y, x, k):
    i = cuda.grid(1)
    if i < y.size:
        y[i] += x[i] * k
"""


def native(source, grid=1, block=32, **options):
    return kl.compile(source).launch(grid, block, **{"backend": "cuda", "check": False, **options})


def foreign(array, **changes):
    """Another library's array: all that we see of it is its interface."""
    return SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__ | changes, memory=array)


@ON_BOTH
def test_strided_views_on_the_host_are_written_and_their_gaps_are_not(any_gpu):
    y, x = np.zeros(20), np.arange(10.0)
    native(ADD)(y[::-2], x, 2)
    np.testing.assert_array_equal(y[::-2], 2 * x)
    assert not y[::2].any()


@ON_BOTH
@pytest.mark.parametrize("place", [np.array, cuda.to_device])
def test_an_array_that_is_passed_twice_aliases(any_gpu, place):
    launch = native("def k(a, b, c):\n    c[0] = b[1]\n    a[0] = 5\n    c[1] = b[1]\n", 1, 1)
    data, seen = place(np.array([1, 2, 3])), np.zeros(2, int)
    launch(data[1:], data, seen)
    assert (np.asarray(data).tolist(), seen.tolist()) == ([1, 5, 3], [2, 5])


@ON_BOTH
def test_integers_past_32_bits_get_code_of_their_own(any_gpu):
    launch, out = native("def k(out, a):\n    out[0] = (a + a) // 3\n", 1, 1), np.zeros(1, np.int64)
    for a in 5, 2**30 - 1, 2**30, -7, -(2**30) - 1, 2**40, -(2**40), 5:
        launch(out, a)
        assert out[0] == 2 * a // 3


@ON_BOTH
def test_every_kind_of_scalar_arrives(any_gpu):
    source = """
def k(out, a, b, c, d, e):
    out[0], out[1], out[2], out[3], out[4] = a, b, c, d, e[0] + e[1]
"""
    out = np.zeros(5, complex)
    native(source, 1, 1)(out, True, np.float16(1.5), 2 - 3j, np.uint64(2**63), (-4, 0.25))
    assert out.tolist() == [1, 1.5, 2 - 3j, 2.0**63, -3.75]


@ON_BOTH
def test_empty_arrays_launch(any_gpu):
    out = np.zeros(1, int)
    native("def k(out, a, b):\n    out[0] = 7 + a.size + b.size\n", 1, 1)(
        out, np.zeros(0), cuda.device_array((3, 0))
    )
    assert out[0] == 7


def test_new_shapes_and_numbers_do_not_make_new_code(host_gpu):
    kernel = kl.compile(ADD)
    for n in 10, 200, 3000:
        kernel.launch(-(-n // 64), 64, check=False)(np.zeros(n), np.ones(n), n)
    assert len({request.text for request in host_gpu.requests}) == 1


def test_a_launch_on_device_arrays_does_not_wait(host_gpu):
    y, stream = cuda.to_device(np.zeros(4)), cuda.stream()
    native(ADD, stream=stream)(y, y, 1)
    assert not gpu.Stream(gpu.stream_handle(stream)).query()


def test_a_launch_is_ordered_before_and_after_the_stream_of_an_array(host_gpu):
    theirs, launch = gpu.Stream.create(), native(ADD)
    x, y = cuda.to_device(np.ones(4)), cuda.to_device(np.zeros(4))
    on_theirs = launch.replace(stream=theirs)
    on_theirs(x, x, 9)
    launch(y, foreign(x, stream=theirs.handle), 1)
    on_theirs(x, x, -1)
    theirs.synchronize()
    assert (y.copy_to_host().tolist(), x.copy_to_host().tolist()) == ([10] * 4, [0] * 4)


@ON_BOTH
def test_what_cannot_be_used_in_place_is_refused(any_gpu):
    launch, y, host = native(ADD), cuda.to_device(np.zeros(8)), np.zeros(8)
    pointer = y.__cuda_array_interface__["data"][0]
    for changes, reason in [
        ({"data": (pointer, True)}, "read-only"),
        ({"data": (pointer + 1, False)}, "no multiple of 8"),
        ({"strides": (12,), "shape": (4,)}, "not whole elements"),
        ({"data": (host.ctypes.data, False)}, "can reach"),
        ({"mask": y}, "has a mask"),
    ]:
        with pytest.raises(kl.LaunchError, match=reason):
            launch(foreign(y, **changes), host, 1)


@ON_BOTH
def test_threads_may_share_a_launch(any_gpu):
    launch, x = native(ADD), cuda.to_device(np.ones(8))
    outputs = [cuda.to_device(np.zeros(8)) for _ in range(4)]
    threads = [
        threading.Thread(target=lambda k=k: [launch(outputs[k], x, k) for _ in range(50)]) for k in range(4)
    ]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            step(thread)
    assert [y.copy_to_host()[0] for y in outputs] == [0, 50, 100, 150]


def test_an_interrupt_leaves_the_arguments_and_frees_nothing_under_the_kernel(host_gpu, monkeypatch):
    launch, y = native(ADD), np.zeros(8)

    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(HostFunction, "launcher", lambda *args: interrupt)
    with pytest.raises(KeyboardInterrupt):
        launch(y, np.ones(8), 1)
    assert not y.any()
    assert len(host_gpu.memory) == 2


def test_a_failed_assertion_is_quoted_and_leaves_the_arguments(host_gpu):
    y = np.zeros(1)
    with pytest.raises(kl.BackendError, match=r"(?s)failed an assertion.*`k`.*restart.*too small"):
        native("def k(y):\n    y[0] = 1\n    assert y[0] > 5, 'too small'\n", 1, 1)(y)
    assert y[0] == 0


@pytest.mark.parametrize(
    ("stream", "handle"),
    [
        (None, 0),
        (1, 0),
        (gpu.Stream(1 << 30), 1 << 30),
        (SimpleNamespace(cuda_stream=1 << 30), 1 << 30),
        (SimpleNamespace(ptr=1 << 30), 1 << 30),
        (SimpleNamespace(handle=SimpleNamespace(value=None)), 0),
    ],
)
def test_streams_of_other_libraries_give_their_handles(stream, handle):
    assert gpu.stream_handle(stream) == handle


@pytest.mark.parametrize("stream", ["default", 1.5, -1, True, np.zeros(3)], ids=repr)
def test_what_is_no_stream_is_refused(stream):
    with pytest.raises(kl.LaunchError, match="must be a stream"):
        gpu.stream_handle(stream)
