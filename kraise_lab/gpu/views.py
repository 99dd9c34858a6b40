"""An array in GPU memory, whoever allocated it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from kraise_lab.ir import Array, DType

LEGACY_STREAM = 1
"""The default stream, as the CUDA array interface and DLPack spell it."""

_LINE = 64


@dataclass(eq=False, slots=True)
class DeviceView:
    pointer: int
    """0 if there is no memory: the array is empty, or stands for one that is yet to be made."""
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    dtype: DType
    owner: object = field(default=None, repr=False)
    """Keeps the memory alive."""
    readonly: bool = False
    stream: int | None = None
    """Where the owner's library is working on it. Our work is ordered before and after that library's."""
    borrowed: bool = False
    """The owner may reuse the memory on a stream that we cannot see, so a launch on it waits to end."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def stand_in(self) -> Array:
        """An array with the same address, shape and strides, for NumPy to reason about. Never read it."""
        interface = {
            "version": 3,
            "data": (self.pointer or self.dtype.alignment, False),  # NumPy refuses a null address.
            "shape": self.shape,
            "strides": self.strides,
            "typestr": f"|V{self.dtype.itemsize}",
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface)).view(self.dtype)

    def derive(self, operation: Callable[[Array], Array]) -> DeviceView:
        """The view that an operation such as slicing makes. It must not be one that copies."""
        result = operation(self.stand_in())
        return replace(
            self, pointer=address_of(result), shape=result.shape, strides=result.strides, dtype=result.dtype
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (self.pointer if self.size else 0, self.readonly),
            "shape": self.shape,
            "strides": None if self.strides == contiguous_strides(self.shape, self.dtype) else self.strides,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "stream": self.stream or LEGACY_STREAM,
        }


def address_of(array: Array | DeviceView) -> int:
    return array.pointer if isinstance(array, DeviceView) else int(array.__array_interface__["data"][0])


def aligned_zeros(size: int) -> tuple[Array, int]:
    """Bytes of the host that start a cache line, and their address. Untouched pages take no room."""
    raw = np.zeros(size + _LINE, np.uint8)
    skip = -address_of(raw) % _LINE
    return raw[skip : skip + size], address_of(raw) + skip


def stand_in(array: Array | DeviceView) -> Array:
    return array.stand_in() if isinstance(array, DeviceView) else array


def contiguous_strides(shape: tuple[int, ...], dtype: DType) -> tuple[int, ...]:
    strides, step = [], dtype.itemsize
    for extent in reversed(shape):
        strides.append(step)
        step *= extent or 1
    return tuple(reversed(strides))


def overlapping(values: Sequence[Any], written: Sequence[int]) -> frozenset[int]:
    """The positions of the arrays that may share memory with another that is written."""
    arrays = {n: v for n, v in enumerate(values) if isinstance(v, np.ndarray | DeviceView) and address_of(v)}
    return frozenset(
        position
        for position, other in itertools.product(arrays, arrays.keys() & written)
        if position != other and np.may_share_memory(stand_in(arrays[position]), stand_in(arrays[other]))
    )
