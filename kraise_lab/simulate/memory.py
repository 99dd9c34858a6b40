"""The simulated memory: bytes, and which of them are undefined."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.ir import Array, Buffer, Geometry, Space, Type, View, layout_of, ops
from kraise_lab.simulate.values import DEFINED, UNREAD, spread


class Memory:
    """One allocation; or one copy of a buffer for each block (shared) or each lane (local) of a batch.

    It is tracked in *cells* of ``granule`` bytes, the narrowest element that the program accesses in it.
    """

    def __init__(self, space: Space, data: Array, accesses: Sequence[ops.Access], copies: int = 1) -> None:
        self.space = space
        self.data = data
        self.accesses = accesses
        self.copy_bytes = len(data) // copies
        self.granule = min((op.element.size for op in accesses), default=1)
        self.size = len(data) // self.granule
        self.written = any(not isinstance(op, ops.Load) for op in accesses)
        self.version = 0
        """Grows whenever the contents may have changed."""
        self.origins: Array | None = None
        """For each cell, why it is undefined. None while all are defined."""
        self._defined_since_look = 0
        self._typed: dict[Type, Array] = {}

    def typed(self, type: Type) -> Array:
        if type not in self._typed:
            self._typed[type] = self.data[: len(self.data) // type.size * type.size].view(type.dtype)
        return self._typed[type]

    def within_copy(self, offsets: Array) -> Array:
        return offsets if self.copy_bytes == len(self.data) else offsets % self.copy_bytes

    def copy(self, number: int) -> Array:
        """The bytes of one block's or one lane's copy."""
        return self.data[number * self.copy_bytes : (number + 1) * self.copy_bytes]

    def undefined_bytes(self, number: int, unwritten_only: bool = False) -> Array:
        if self.origins is None:
            return np.zeros(self.copy_bytes, np.bool)
        cells = self.copy_bytes // self.granule
        origins = self.origins[number * cells : (number + 1) * cells]
        undefined: Array = origins == UNREAD if unwritten_only else origins != DEFINED
        return undefined.repeat(self.granule)

    def cells(self, index: Array, size: int, count: int = 1) -> Array:
        """The cells under ``count`` elements of ``size`` bytes at each index, one thread after another."""
        each = size // self.granule
        if each * count == 1:
            return index
        cells: Array = (index[:, None] * each + np.arange(each * count)).ravel()
        return cells

    def origins_at(self, index: Array, size: int) -> Array | None:
        if self.origins is None:
            return None
        found = self.origins.take(self.cells(index, size))
        if not found.any():
            return None
        if size == self.granule:
            return found
        rows = found.reshape(len(index), -1)
        origins: Array = np.where(rows.max(1) > DEFINED, rows.max(1), rows.min(1))
        return origins

    def set_origins(self, index: Array, size: int, origins: Any) -> None:
        """Elements were written. ``origins`` is None if with defined values."""
        if origins is not None:
            if self.origins is None:
                self.origins = np.zeros(self.size, np.int32)
            self.origins[self.cells(index, size)] = spread(origins, len(index)).repeat(size // self.granule)
        elif self.origins is not None:
            cells = self.cells(index, size)
            self.origins[cells] = DEFINED
            self._defined_since_look += len(cells)
            if self._defined_since_look >= self.size:
                self._defined_since_look = 0
                if not self.origins.any():
                    self.origins = None


@dataclass(slots=True, eq=False)
class Place:
    """Where a buffer lies in a memory, or in each copy. ``low`` and ``high`` count bytes from ``start``."""

    buffer: Buffer
    memory: Memory
    start: int
    low: int
    high: int
    view: View | None = None


def declared_bytes(buffer: Buffer, geometry: Geometry) -> int:
    return geometry.shared_bytes if buffer.nbytes is None else buffer.nbytes


def place_declared(buffer: Buffer, size: int, accesses: Sequence[ops.Access], copies: int = 1) -> Place:
    """Memory for a buffer that the kernel declares."""
    widest = max((op.element.size * op.count for op in accesses), default=1)
    data = np.zeros(copies * max(math.ceil(size / widest), 1) * widest, np.uint8)
    memory = Memory(buffer.space, data, accesses, copies)
    if buffer.data is not None:
        data.reshape(copies, -1)[:, :size] = np.frombuffer(buffer.data.tobytes(), np.uint8)
    elif buffer.space in (Space.SHARED, Space.LOCAL):
        memory.origins = np.full(memory.size, UNREAD, np.int32)
    return Place(buffer, memory, 0, 0, size)


def place_arguments(
    arrays: Mapping[Buffer, Array],
    accesses: Mapping[Buffer, Sequence[ops.Access]],
    undefined: Mapping[Buffer, Any],
) -> dict[Buffer, Place]:
    """Arguments that overlap share a memory. What the kernel may write is copied, the rest borrowed."""
    layout = layout_of(list(arrays.values()))
    places: dict[Buffer, Place] = {}
    for allocation, size in enumerate(layout.sizes):
        views = {
            b: view for b, view in zip(arrays, layout.views, strict=True) if view.allocation == allocation
        }
        touching = [op for buffer in views for op in accesses[buffer]]
        first = arrays[next(iter(views))]
        whole = first.flags.forc and first.nbytes == size
        if whole and all(isinstance(op, ops.Load) for op in touching):
            data = first.ravel("K").view(np.uint8)
        else:
            data = np.zeros(size, np.uint8)
            for buffer, view in views.items():
                view.of(data)[...] = arrays[buffer]
        memory = Memory(Space.GLOBAL, data, touching)
        for buffer, view in views.items():
            places[buffer] = Place(buffer, memory, view.offset, *_reach(view), view)
            if buffer in undefined:
                _undefine(memory, view, undefined[buffer])
    return places


def _reach(view: View) -> tuple[int, int]:
    if 0 in view.shape:
        return 0, 0
    steps = [(extent - 1) * stride for extent, stride in zip(view.shape, view.strides, strict=True)]
    return sum(min(step, 0) for step in steps), sum(max(step, 0) for step in steps) + view.dtype.itemsize


def cells_of(view: View, cells: Array, granule: int) -> Array:
    """An array with an item for each cell of a memory, seen as an argument with one more axis."""
    item = cells.itemsize
    shape = (*view.shape, max(view.dtype.itemsize // granule, 1))
    if 0 in shape or granule > view.dtype.itemsize:
        return np.zeros(shape, cells.dtype)
    strides = (*(stride // granule * item for stride in view.strides), item)
    return np.ndarray(shape, cells.dtype, cells, view.offset // granule * item, strides)


def _undefine(memory: Memory, view: View, where: Any) -> None:
    if all(isinstance(op, ops.Store) for op in memory.accesses):
        return
    if memory.origins is None:
        memory.origins = np.zeros(memory.size, np.int32)
    np.copyto(cells_of(view, memory.origins, memory.granule), UNREAD, where=np.asarray(where)[..., None])
