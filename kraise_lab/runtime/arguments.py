"""From whatever a user passes to the few kinds of item that the rest of the runtime knows.

An item is a NumPy array over the user's own memory, a ``DeviceView``, a ``Shaped`` with no memory at all,
a Python or NumPy scalar, or None.
"""

from __future__ import annotations

import enum
import numbers
import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from kraise_lab import gpu
from kraise_lab.backends.values import leaves
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Array, DType, Type, layout_of
from kraise_lab.language import ArraySpec
from kraise_lab.language.symbols import spelled_out
from kraise_lab.runtime import scalars
from kraise_lab.runtime.arrays import DeviceArray
from kraise_lab.runtime.wording import kind_of

Item: TypeAlias = Any


@dataclass(frozen=True)
class Shaped:
    """An argument of which only the type is known."""

    shape: tuple[int, ...]
    dtype: DType
    weak: bool = False
    """A Python float that JAX traces at its full width."""

    @property
    def ndim(self) -> int:
        return len(self.shape)


ARRAYS = (np.ndarray, gpu.DeviceView, Shaped)
BUT_OWNERSHIP = ~0x4
"""Whether an array owns its memory makes no difference to a launch."""


def fingerprint(item: Item) -> object:
    """What must be the same for two items to share a check and compiled code."""
    if isinstance(item, gpu.DeviceView):
        return item.dtype, item.shape, item.strides, "read-only" if item.readonly else "device"
    if isinstance(item, np.ndarray):
        return item.dtype, item.shape, item.strides, item.flags.num & BUT_OWNERSHIP
    if isinstance(item, Shaped):
        return item
    # Dtypes compare equal whether or not a field is a weak float; their descriptions do not.
    return repr(item.dtype.descr) if isinstance(item, np.void) else type(item)


def is_jax(value: object) -> bool:
    """Tracers count. Nothing can be JAX's until something has imported it."""
    return isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))


def is_tracer(value: object) -> bool:
    return is_jax(value) and isinstance(value, sys.modules["jax"].core.Tracer)


def accept(name: str, value: Any) -> Item:
    """Arrays are never copied, so that a kernel writes the user's own memory."""
    if isinstance(value, DeviceArray):
        return value.memory
    if value is None or isinstance(value, np.generic | gpu.DeviceView):
        return value
    if isinstance(value, int | float | complex):
        return scalars.plain_number(name, value)
    if isinstance(value, enum.Enum):
        return accept(name, value.value)
    if is_tracer(value) or (isinstance(value, tuple) and any(map(is_tracer, value))):
        raise LaunchError(
            f"argument `{name}` is being traced by JAX, so it has no memory to run on",
            hint="inside jit, vmap or grad, call launch.as_jax(), which returns its results",
        )
    if _is_shape_and_dtype(value):
        raise LaunchError(
            f"argument `{name}` is only a shape and a dtype, and this needs an array",
            hint="make one with np.zeros; only as_jax and as_torch make their own outputs",
        )
    if isinstance(value, tuple):
        return scalars.tuple_scalar(name, value)
    if isinstance(value, np.ndarray):
        if hasattr(value, "_mask"):
            raise LaunchError(
                f"argument `{name}` is a masked array, and a kernel would ignore its mask",
                hint=f"pass {name}.filled(...) or {name}.data",
            )
        return np.asarray(value)
    if getattr(value, "requires_grad", False):
        value = _detached(name, value)
    try:
        array = None if isinstance(value, type) else gpu.view_of(value) or _host_array(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(f"argument `{name}` does not share its memory: {error}") from None
    if array is None:
        raise LaunchError(
            f"argument `{name}` is {kind_of(value)}, and a kernel takes arrays, numbers and tuples",
            hint=_remedy(name, value),
        )
    return array


def _detached(name: str, tensor: Any) -> Any:
    """PyTorch records nothing inside an ``autograd.Function``, or under ``no_grad``."""
    torch = sys.modules.get("torch")
    if not (torch and isinstance(tensor, torch.Tensor)):
        return tensor
    if torch.is_grad_enabled():
        raise LaunchError(
            f"argument `{name}` requires a gradient, and PyTorch would not see what the kernel does with it",
            hint=f"call launch.as_torch(), which is differentiable; or pass {name}.detach()",
        )
    return tensor.detach()


def describe(name: str, value: Any) -> Item:
    """As ``accept``, for questions that need no data: a tracer, a dtype or ``(shape, dtype)`` will do."""
    if isinstance(value, ArraySpec):
        raise LaunchError(
            f"argument `{name}` is {value}, which has no shape",
            hint=f"give a shape and a dtype, as in ({(1024,) * value.ndim}, np.{value.dtype})",
        )
    try:
        if value is float or value is complex:
            return value()
        if _is_dtype(value):
            return Shaped((), np.dtype(value))
        if _is_shape_and_dtype(value):
            return _shaped(value[0] if isinstance(value[0], tuple | list) else [value[0]], value[1])
        if isinstance(value, tuple) and any(map(is_tracer, value)):
            return Shaped((), scalars.tuple_dtype(name, value))
        if is_tracer(value) and value.weak_type and not value.shape:
            return Shaped((), np.dtype(value.dtype), weak=value.dtype in (np.float64, np.complex128))
        if is_tracer(value) or _is_only_a_type(value):
            return _shaped(value.shape, value.dtype)
    except (TypeError, ValueError) as error:
        raise LaunchError(f"argument `{name}` is not a shape and a dtype: {error}") from None
    return accept(name, value)


def shape_alone(name: str, value: Any) -> Shaped | None:
    """Of ``(shape, dtype)`` or a ``jax.ShapeDtypeStruct``. None for anything else."""
    return describe(name, value) if _is_shape_and_dtype(value) or _is_only_a_type(value) else None


def _is_shape_and_dtype(value: object) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and _is_dtype(value[1])


def _shaped(shape: Sequence[Any], dtype: Any) -> Shaped:
    if any(size < 0 for size in shape):
        raise ValueError(f"{tuple(shape)} has a negative size")
    return Shaped(tuple(map(operator.index, shape)), np.dtype(dtype))


def _is_dtype(value: object) -> bool:
    is_named = hasattr(value, "dtype") and not hasattr(value, "shape")
    return is_named or isinstance(value, type | np.dtype | str)


def _is_only_a_type(value: object) -> bool:
    protocols = ("__array__", "__dlpack__", "__array_interface__", "__cuda_array_interface__")
    has_memory = isinstance(value, DeviceArray) or any(hasattr(type(value), name) for name in protocols)
    return hasattr(value, "shape") and hasattr(value, "dtype") and not has_memory


def _remedy(name: str, value: object) -> str:
    if isinstance(value, list | range | set):
        return f"make an array first, as in {name} = np.array({name}, np.float32), and read results from it"
    if isinstance(value, numbers.Number):
        return f"pass float({name})"
    if isinstance(value, type):
        return "a kernel takes its types from its arrays; capture any other in a closure"
    if callable(value):
        return "call a device function by its name, or capture it in a closure"
    return "pass its numbers or arrays one by one"


def _host_array(value: Any) -> Array | None:
    if is_jax(value):
        return _read_only(np.asarray(value))
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value)
    if hasattr(value, "__array_interface__"):
        return np.asarray(value)
    if hasattr(value, "__array__"):
        # It may be a copy, in which results would be lost.
        return _read_only(np.asarray(value))
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        return None


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _from_dlpack(value: Any) -> Array:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.is_neg():
            raise ValueError("it is negated only when PyTorch reads it; pass tensor.resolve_neg()")
        if value.dtype is torch.bfloat16:
            # NumPy does not take bfloat16 through DLPack.
            return _from_dlpack(value.view(torch.int16)).view(Type.BF16.dtype)
    array: Array = np.from_dlpack(value)
    if array.flags.writeable:
        return array
    # Early DLPack has no read-only flag: NumPy assumes the worst, though a read-only producer would refuse.
    try:
        value.__dlpack__()
    except BufferError:
        return array
    interface = array.__array_interface__
    writable = {**interface, "data": (interface["data"][0], False)}
    return np.asarray(SimpleNamespace(__array_interface__=writable, owner=array))


def on_host(items: Sequence[Item]) -> list[Item]:
    """Arrays in GPU memory are copied, keeping their strides and aliasing."""
    return gpu.mirror(items) if any(isinstance(item, gpu.DeviceView) for item in items) else list(items)


def copies(args: Sequence[Any]) -> tuple[Any, ...]:
    """Each array is replaced by a writable copy on the host, strided and aliased as it was."""
    items = on_host([accept(f"#{number}", value) for number, value in enumerate(args, 1)])
    positions = [position for position, item in enumerate(items) if isinstance(item, np.ndarray)]
    arrays = [items[position] for position in positions]
    for position, array in zip(positions, arrays, strict=True):
        check_dtype(f"#{position + 1}", spelled_out(array.dtype))
    layout = layout_of(arrays)
    memories = layout.copy_in(arrays)
    copied = list(args)
    for position, view in zip(positions, layout.views, strict=True):
        copied[position] = view.of(memories[view.allocation])
    return tuple(copied)


def native_order(dtype: DType) -> DType:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def check_dtype(name: str, dtype: DType) -> None:
    for _, leaf in leaves(dtype):
        if native_order(leaf) not in scalars.NUMBER_DTYPES:
            conversion = ".view(np.int64)" if leaf.kind in "mM" else ".astype(np.float64)"
            raise LaunchError(
                f"argument `{name}` has the dtype {dtype}, which a GPU does not compute with",
                hint=f"pass numbers, as in {name}{conversion}",
            )
