"""Making device arrays, and the host arrays that Numba pins or maps."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from kraise_lab import gpu
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Array, DType
from kraise_lab.language.signatures import is_from_numba
from kraise_lab.language.symbols import spelled_out
from kraise_lab.runtime.arguments import check_dtype, native_order
from kraise_lab.runtime.arrays import DeviceArray, checked_order, host_zeros, memory_of, order_of
from kraise_lab.runtime.wording import kind_of


def to_device(obj: Any, stream: object = 0, copy: bool = True, to: DeviceArray | None = None) -> DeviceArray:
    """As in Numba, an array that is on the device already is not copied."""
    if to is None and is_cuda_array(obj):
        return as_cuda_array(obj)
    if not isinstance(to, DeviceArray | None):
        raise LaunchError(f"`to` must be a device array, and is {kind_of(to)}")
    source = memory_of(obj)
    target = device_array_like(source) if to is None else to
    if copy:
        target.copy_to_device(source, stream)
    return target


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: object = 0
) -> DeviceArray:
    """Its contents are undefined, and the checker reports a kernel that uses them."""
    return DeviceArray.empty(*_layout(shape, dtype, strides, order))


def device_array_like(ary: Any, stream: object = 0) -> DeviceArray:
    memory = memory_of(ary)
    return device_array(memory.shape, memory.dtype, order=order_of(memory))


def pinned_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: object = 0, **_: bool
) -> Array:
    """An ordinary NumPy array: a launch copies it in and out, which gives the same results."""
    return host_zeros(*_layout(shape, dtype, strides, order))


def pinned_array_like(ary: Any, stream: object = 0, **_: bool) -> Array:
    memory = memory_of(ary)
    return pinned_array(memory.shape, memory.dtype, order=order_of(memory))


mapped_array = managed_array = pinned_array
mapped_array_like = pinned_array_like


@contextlib.contextmanager
def pinned(*arylist: Array) -> Iterator[None]:
    yield


@contextlib.contextmanager
def mapped(*arylist: Array, stream: object = 0) -> Iterator[Array | list[Array]]:
    yield arylist[0] if len(arylist) == 1 else list(arylist)


def In(value: Any) -> Any:
    """An argument that is not copied back, whatever the kernel writes."""
    return to_device(value)


def InOut(value: Any) -> Any:
    return value


Out = InOut


def is_cuda_array(obj: object) -> bool:
    return isinstance(obj, DeviceArray) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceArray:
    """A device array over the memory of a CuPy, PyTorch or other array."""
    if isinstance(obj, DeviceArray):
        return obj
    view = gpu.view_of(obj)
    if view is None:
        raise LaunchError(
            f"this {type(obj).__name__} is not on a GPU", hint="copy it there with cuda.to_device"
        )
    return DeviceArray(view)


def from_cuda_array_interface(desc: dict[str, Any], owner: object = None, sync: bool = True) -> DeviceArray:
    if not isinstance(desc, dict) or not {"shape", "typestr", "data"} <= desc.keys():
        raise LaunchError("a CUDA array interface is a dict with a shape, a typestr and data")
    return as_cuda_array(SimpleNamespace(__cuda_array_interface__=desc, owner=owner))


def _layout(
    shape: Any, dtype: Any, strides: Any, order: str
) -> tuple[tuple[int, ...], DType, Literal["C", "F"]]:
    try:
        sizes = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise LaunchError(
            f"the shape is {shape!r}, and must be an integer or a tuple of integers",
            hint="divide with // or round with math.ceil",
        ) from None
    if min(sizes, default=0) < 0:
        raise LaunchError(f"the shape {sizes} has a negative size")
    try:
        element = native_order(np.dtype(str(dtype) if is_from_numba(dtype) else dtype))
    except (TypeError, ValueError):
        raise LaunchError(f"{dtype!r} is not a dtype", hint="write one such as np.float32") from None
    check_dtype("array", spelled_out(element))
    if strides is None:
        return sizes, element, checked_order(order)
    given = tuple(strides) if np.iterable(strides) else (strides,)
    if given == tuple(element.itemsize * math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))):
        return sizes, element, "C"
    if given == tuple(element.itemsize * math.prod(sizes[:axis]) for axis in range(len(sizes))):
        return sizes, element, "F"
    raise LaunchError(
        f"the strides {given} are those of neither C nor Fortran order", hint="allocate more, and slice it"
    )
