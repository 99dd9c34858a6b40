import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda


def test_a_device_array_is_a_copy_that_kernels_write(scale):
    x = np.arange(8, dtype=np.float32)
    d_x, d_y = cuda.to_device(x), cuda.device_array_like(x)
    x[:] = -1
    scale[2, 4](d_y, d_x)
    assert d_y.copy_to_host(x) is x
    assert x.tolist() == list(range(0, 16, 2))
    assert (d_y.shape, d_y.dtype, d_y.size, d_y.nbytes, len(d_y)) == ((8,), np.float32, 8, 32, 8)


def test_slices_are_views(scale):
    d = cuda.to_device(np.arange(12, dtype=np.float32).reshape(3, 4))
    scale[1, 4](d[0], d[2, ::-1])
    d[1, 1:3] = 0
    d[2, 0] = 5
    assert d.copy_to_host().tolist() == [[22, 20, 18, 16], [4, 0, 0, 7], [5, 9, 10, 11]]
    assert d[1, 3] == 7
    assert d.T.copy_to_host().tolist() == np.asarray(d).T.tolist()
    assert [part.size for part in d.ravel().split(5)] == [5, 5, 2]
    assert d.reshape(2, 6).view(np.int32).shape == (2, 6)


def test_order_is_kept(any_machine):
    d = cuda.to_device(np.asfortranarray(np.arange(6).reshape(2, 3)))
    assert d.is_f_contiguous()
    assert d.copy_to_host().tolist() == [[0, 1, 2], [3, 4, 5]]
    assert cuda.device_array((2, 3), kl.int32, strides=(4, 8)).is_f_contiguous()


def test_to_device_takes_lists_other_byte_orders_and_a_target(any_machine):
    target = cuda.to_device([1.0, 2.0])
    assert cuda.to_device(target) is target
    assert cuda.to_device(np.array([3, 4], ">f8"), to=target) is target
    assert target.copy_to_host().tolist() == [3, 4]


def test_a_fresh_array_is_undefined_until_something_writes_it(scale):
    y, fresh = np.zeros(4, np.float32), cuda.device_array(4, np.float32)
    scale[1, 4](y, cuda.to_device(y))
    with pytest.raises(kl.KernelError, match="uninitialized-read"):
        scale[1, 4](y, fresh)
    assert scale[1, 4].check(y, fresh[:]).errors
    scale[1, 4](fresh, np.ones(4, np.float32))
    scale[1, 4](y, fresh)
    assert y.tolist() == [4] * 4


def test_pinned_mapped_and_managed_arrays_are_seen_from_both_sides(scale):
    x, y = cuda.managed_array(4, np.float32), cuda.mapped_array(4, np.float32)
    x[:] = 1
    with cuda.pinned(x), cuda.mapped(y) as mapped:
        scale[1, 4](mapped, x)
    assert y.tolist() == [2] * 4
    assert cuda.pinned_array_like(y).shape == (4,)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: cuda.device_array(8 / 2), "//"),
        (lambda: cuda.device_array(-1), "negative"),
        (lambda: cuda.device_array(4, "floaty"), "not a dtype"),
        (lambda: cuda.device_array(4, order="Z"), '"C" or "F"'),
        (lambda: cuda.device_array(4, strides=(24,)), "strides"),
        (lambda: cuda.device_array(2**60), "memory|no room"),
        (lambda: cuda.to_device([None]), "dtype"),
        (lambda: cuda.to_device([[1], [1, 2]]), "list"),
        (lambda: cuda.device_array(4).copy_to_host(np.zeros(5)), "same shape and dtype"),
        (lambda: cuda.device_array(4).copy_to_device(np.zeros(4, "f4")), "same shape and dtype"),
        (lambda: cuda.device_array(4)[[0, 1]], "integers and slices"),
        (lambda: cuda.device_array((4, 4))[:, ::2].ravel(), "contiguous"),
        (lambda: cuda.as_cuda_array(np.zeros(1)), "to_device"),
    ],
)
def test_mistakes_are_named(attempt, words):
    with pytest.raises(kl.KraiseError, match=words):
        attempt()


@pytest.mark.parametrize(
    ("attempt", "also", "words"),
    [
        (lambda d: d[6], IndexError, "out of bounds"),
        (lambda d: d[1.5:], ValueError, "integers"),
        (lambda d: d.__setitem__(slice(2), [7, 8, 9]), ValueError, "broadcast"),
        (lambda d: d.reshape(4), ValueError, "size 6"),
        (lambda d: d.reshape(6, order="K"), kl.LaunchError, "order"),
        (lambda d: d.split(0), kl.LaunchError, "at least 1"),
        (lambda d: d.sum(), AttributeError, "copy_to_host"),
        (lambda d: d.copy_to_hots(), AttributeError, "did you mean"),
        (lambda d: cuda.to_device(d, to=np.zeros(6)), kl.LaunchError, "device array"),
        (lambda d: cuda.from_cuda_array_interface(d), kl.LaunchError, "dict"),
    ],
)
def test_a_misused_device_array_says_so_and_stays_as_it_was(attempt, also, words):
    d = cuda.to_device(np.arange(6))
    with pytest.raises(kl.KraiseError, match=words) as caught:
        attempt(d)
    assert isinstance(caught.value, also)
    assert d.copy_to_host().tolist() == list(range(6))
