"""Device arrays, as numba.cuda has them. Without a GPU their memory is the host's."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np

from kraise_lab import gpu
from kraise_lab.errors import LaunchError
from kraise_lab.gpu.views import aligned_zeros, stand_in
from kraise_lab.ir import Array, DType
from kraise_lab.ir.runs import Runs
from kraise_lab.runtime import omissions
from kraise_lab.runtime.allocations import Allocation, Placement
from kraise_lab.runtime.settings import natural

_WORTH_ALIGNING = 1 << 16
"""XLA reads an array on the host where it lies if it starts a cache line, and otherwise copies it first."""


class DeviceIndexError(LaunchError, IndexError):
    pass


class DeviceValueError(LaunchError, ValueError):
    pass


@contextlib.contextmanager
def _as_our_errors() -> Iterator[None]:
    """NumPy's words are right for a device array too. Numba programs may catch either class."""
    try:
        yield
    except IndexError as error:
        raise DeviceIndexError(str(error)) from None
    except (ValueError, TypeError, OverflowError) as error:
        raise DeviceValueError(str(error)) from None


class DeviceArray:
    def __init__(self, memory: Array | gpu.DeviceView, allocation: Allocation | None = None) -> None:
        self.memory = memory
        self.allocation = allocation or Allocation.of(memory)
        self.skew = self.allocation.skew_of(memory)

    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: DType, order: Literal["C", "F"] = "C") -> DeviceArray:
        memory = new_memory(shape, dtype, order)
        return cls(memory, Allocation.of(memory, Placement(gaps=Runs.between(0, memory.nbytes))))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.memory.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self.memory.strides

    @property
    def dtype(self) -> DType:
        return self.memory.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    alloc_size = nbytes

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return stand_in(self.memory).flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return stand_in(self.memory).flags.f_contiguous

    def copy_to_host(self, ary: Array | None = None, stream: object = 0) -> Array:
        if ary is None:
            ary = np.empty(self.shape, self.dtype, order_of(self.memory))
        elif not isinstance(ary, np.ndarray) or not ary.flags.writeable:
            raise LaunchError("copy_to_host needs a writable NumPy array to copy into")
        _copy(ary, self.memory, stream)
        return ary

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        _copy(self.memory, memory_of(ary), stream)
        self.allocation.write(self.memory)

    def __len__(self) -> int:
        return len(stand_in(self.memory))

    def __getitem__(self, index: Any) -> Any:
        part = self._part(index)
        indices = index if isinstance(index, tuple) else (index,)
        if part.ndim or ... in indices:
            return part
        element = part.copy_to_host()
        element.flags.writeable = False  # A record is a copy, so a write to it would be lost.
        return element[()]

    def __setitem__(self, index: Any, value: Any) -> None:
        part, source = self._part(index), memory_of(value)
        if isinstance(source, np.ndarray):
            # NumPy's own assignment decides what broadcasts and what converts.
            source = np.empty(part.shape, self.dtype)
            with _as_our_errors():
                source[...] = value
        part.copy_to_device(source)

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def _part(self, index: Any) -> DeviceArray:
        indices = index if isinstance(index, tuple) else (index,)
        if not all(_is_basic(item) for item in indices):
            raise LaunchError(
                "a device array takes only integers and slices as indices", hint="call copy_to_host() first"
            )
        # With an ellipsis even a single element is a view, and nothing is read.
        return self._derive(lambda array: array[indices if ... in indices else (*indices, ...)])

    def _derive(self, operation: Callable[[Array], Array]) -> DeviceArray:
        with _as_our_errors():
            if isinstance(self.memory, gpu.DeviceView):
                return DeviceArray(self.memory.derive(operation), self.allocation)
            return DeviceArray(operation(self.memory), self.allocation)

    def reshape(self, *shape: Any, order: Literal["C", "F", "A"] = "C") -> DeviceArray:
        order = order_of(self.memory) if order == "A" else checked_order(order)
        if not self.flags[f"{order}_CONTIGUOUS"]:
            raise LaunchError(
                f"only a device array that is contiguous in {order} order can be reshaped in it"
            )
        return self._derive(lambda array: array.reshape(*shape, order=order))

    def ravel(self, order: Literal["C", "F", "A"] = "C", stream: object = 0) -> DeviceArray:
        return self if self.ndim == 1 else self.reshape(-1, order=order)

    def squeeze(self, axis: int | tuple[int, ...] | None = None, stream: object = 0) -> DeviceArray:
        return self._derive(lambda array: array.squeeze(axis))

    def view(self, dtype: Any) -> DeviceArray:
        return self._derive(lambda array: array.view(np.dtype(dtype)))

    def transpose(self, axes: tuple[int, ...] | None = None) -> DeviceArray:
        """A copy, as in Numba."""
        source = self._derive(lambda array: array.transpose(axes))
        result = DeviceArray.empty(source.shape, self.dtype)
        result.copy_to_device(source)
        return result

    T = property(transpose)

    def split(self, section: int, stream: object = 0) -> Iterator[DeviceArray]:
        if not natural("the length of a section", section):
            raise LaunchError("the length of a section must be at least 1")
        return (self[start : start + section] for start in range(0, len(self), section))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device array cannot be seen from the host without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not isinstance(self.memory, gpu.DeviceView):
            raise AttributeError("without a GPU a device array is in the host's memory")
        self.allocation.write(self.memory)  # Another library may write it now.
        return self.memory.__cuda_array_interface__

    if not TYPE_CHECKING:  # Or mypy would accept any attribute.

        def __getattr__(self, name: str) -> NoReturn:
            if not name.startswith("_") and hasattr(np.ndarray, name):
                raise omissions.MissingName(
                    f"a device array has no `{name}`", hint="copy_to_host() gives a NumPy array, which has"
                )
            raise omissions.missing("device_array", name, dir(self))

    def __repr__(self) -> str:
        where = "GPU" if isinstance(self.memory, gpu.DeviceView) else "host"
        return f"<DeviceArray {self.dtype}{list(self.shape)} in {where} memory; see copy_to_host()>"


def new_memory(
    shape: tuple[int, ...], dtype: DType, order: Literal["C", "F"] = "C"
) -> Array | gpu.DeviceView:
    return gpu.empty(shape, dtype, order) if gpu.available() else host_zeros(shape, dtype, order)


def host_zeros(shape: tuple[int, ...], dtype: DType, order: Literal["C", "F"] = "C") -> Array:
    """Pages that nothing touches take no memory."""
    try:
        if (nbytes := math.prod(shape) * dtype.itemsize) < _WORTH_ALIGNING:
            return np.zeros(shape, dtype, order)
        raw, _ = aligned_zeros(nbytes)
    except (MemoryError, ValueError):
        raise LaunchError(f"an array of {dtype}{list(shape)} does not fit this machine's memory") from None
    return np.ndarray(shape, dtype, raw, order=order)


def checked_order(order: object) -> Literal["C", "F"]:
    if not isinstance(order, str) or order not in ("C", "F"):
        raise LaunchError(f'the order is {order!r}, and must be "C" or "F"')
    return "F" if order == "F" else "C"


def order_of(memory: Array | gpu.DeviceView) -> Literal["C", "F"]:
    return "F" if np.isfortran(stand_in(memory)) else "C"


def _is_basic(index: object) -> bool:
    return (
        index is None
        or index is ...
        or (isinstance(index, int | np.integer | slice) and type(index) is not bool)
    )


def memory_of(value: Any) -> Array | gpu.DeviceView:
    if isinstance(value, DeviceArray):
        return value.memory
    try:
        return gpu.view_of(value) or np.asarray(value)
    except (RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(f"this {type(value).__name__} cannot be used as an array: {error}") from None


def _copy(target: Array | gpu.DeviceView, source: Array | gpu.DeviceView, stream: object) -> None:
    same_dtype = target.dtype.newbyteorder("=") == source.dtype.newbyteorder("=")
    if not same_dtype or stand_in(target).squeeze().shape != stand_in(source).squeeze().shape:
        raise LaunchError(
            f"cannot copy {source.dtype}{list(source.shape)} into {target.dtype}{list(target.shape)}",
            hint="a copy to or from the device needs the same shape and dtype",
        )
    shape, handle = target.shape, gpu.stream_handle(stream)
    if isinstance(source, gpu.DeviceView):
        source = source.derive(lambda array: array.reshape(shape))
        if target.dtype != source.dtype and isinstance(target, np.ndarray):
            target[...] = gpu.to_host(source, handle)
        else:
            gpu.copy(target, source, handle)
    elif isinstance(target, gpu.DeviceView):
        gpu.copy(target, source.reshape(shape).astype(target.dtype, copy=False), handle)
    else:
        target[...] = source.reshape(shape)
