import gc
import itertools

import numpy as np
import pytest

from kraise_lab import BackendError, gpu
from tests.gpu.host.driver import ON_BOTH

VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "stepped": lambda a: a[::2, 1::2],
    "reversed": lambda a: a[::-1, ::-1],
    "one element": lambda a: a[1, 2, ...],
    "empty": lambda a: a[:0],
}


def on_device(array):
    view = gpu.empty(array.shape, array.dtype)
    gpu.copy(view, array)
    return view


@ON_BOTH
@pytest.mark.parametrize("dtype", ["u1", "c16", [("a", "u1"), ("b", "u2")]], ids=str)
def test_copies_in_every_direction_touch_only_the_view(any_gpu, dtype):
    before, source = (np.arange(first, first + 36).astype(dtype).reshape(6, 6) for first in (0, 100))
    for take, source_is_there in itertools.product(VIEWS.values(), (False, True)):
        target, expected = on_device(before), before.copy()
        take(expected)[...] = take(source)
        gpu.copy(target.derive(take), on_device(source).derive(take) if source_is_there else take(source))
        np.testing.assert_array_equal(gpu.to_host(target), expected)
        np.testing.assert_array_equal(gpu.to_host(target.derive(take)), take(source))


@ON_BOTH
def test_a_copy_between_overlapping_views_reads_before_it_writes(any_gpu):
    view = on_device(np.arange(1000))
    gpu.copy(view, view.derive(lambda a: a[::-1]))
    np.testing.assert_array_equal(gpu.to_host(view), np.arange(1000)[::-1])


@ON_BOTH
def test_a_mirror_keeps_strides_and_aliasing(any_gpu):
    view = on_device(np.arange(10))
    evens, number, tail = gpu.mirror([view.derive(lambda a: a[::-2]), 7, view.derive(lambda a: a[5:])])
    evens[0] = -1
    assert (evens.tolist(), number, tail.tolist()) == ([-1, 7, 5, 3, 1], 7, [5, 6, 7, 8, -1])
    assert gpu.to_host(view)[9] == 9


def test_memory_goes_back_when_its_last_view_does(host_gpu):
    part = gpu.empty((100,), np.dtype("f4")).derive(lambda a: a[50:])
    gc.collect()
    assert len(host_gpu.memory) == 1
    del part
    assert not host_gpu.memory


@ON_BOTH
def test_running_out_of_memory_says_how_much_is_free_and_does_no_harm(any_gpu):
    with pytest.raises(BackendError, match=r"no room for 4096.00 GiB: .* are free. No restart"):
        gpu.empty((1 << 42,), np.dtype("u1"))
    assert gpu.to_host(on_device(np.ones(3))).sum() == 3


@pytest.mark.gpu
def test_memory_that_was_just_freed_is_used_again_and_never_twice():
    dtype = np.dtype(np.uint8)
    freed = gpu.empty((12345,), dtype).pointer
    first, second = gpu.empty((12345,), dtype), gpu.empty((12345,), dtype)
    assert first.pointer == freed != second.pointer
