"""The simulated memory, and where each buffer lies in it."""

from __future__ import annotations

import ctypes
import math
import mmap
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.ir import Array, Buffer, Geometry, Space, Type, View, layout_of, ops
from kraise_lab.ir.runs import Runs
from kraise_lab.simulate.undefined import Undefined, without_padding
from kraise_lab.simulate.values import distinct

_SPARSE_BYTES = 1 << 25
_PAGE_BITS = 12


def zeros(count: int, dtype: Any, sparse: bool) -> Array:
    """A large ``sparse`` array takes memory only where it is written. NumPy's would take huge pages."""
    if not sparse or (size := count * np.dtype(dtype).itemsize) < _SPARSE_BYTES:
        return np.zeros(count, dtype)
    try:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(str(error)) from None
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        with suppress(OSError):  # A kernel without huge pages knows no such advice.
            pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, dtype)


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
        self.undefined = Undefined(self.size, self.granule)
        self.sparse = False
        """Few of its bytes are likely to be touched."""
        self.source: tuple[Array, Array] | None = None
        """The bytes that ``data`` is copied from on demand, and a flag for each page still to come."""
        self.frozen = False
        """Writes are only reported, so ``data`` may be the caller's own."""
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
        cells = self.copy_bytes // self.granule
        flags: Array = self.undefined.masks(slice(number * cells, (number + 1) * cells), unwritten_only) != 0
        return flags

    def fetch(self, offsets: Array, width: int) -> None:
        """Copies the pages that accesses at these bytes need."""
        assert self.source is not None
        source, missing = self.source
        for pages in (offsets >> _PAGE_BITS, offsets + (width - 1) >> _PAGE_BITS):
            for page in distinct(pages[missing.take(pages)]).tolist():
                extent = slice(page << _PAGE_BITS, page + 1 << _PAGE_BITS)
                self.data[extent], missing[page] = source[extent], False

    def cells(self, index: Array, size: int, count: int = 1) -> Array:
        """The cells under ``count`` elements of ``size`` bytes at each index, one thread after another."""
        each = size // self.granule
        if each * count == 1:
            return index
        cells: Array = (index[:, None] * each + np.arange(each * count)).ravel()
        return cells

    def undefined_at(self, index: Array, size: int) -> tuple[Array, Array | None] | None:
        return self.undefined.at(self.cells(index, size), size)

    def set_origins(self, index: Array, size: int, origins: Any, bits: Any = None) -> None:
        if origins is not None or self.undefined.is_followed:
            self.undefined.write(self.cells(index, size), size, origins, bits)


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
        element = without_padding(buffer.dtype)
        memory.undefined.begin(
            None if element.all() else np.tile(np.resize(element, memory.copy_bytes), copies)
        )
    return Place(buffer, memory, 0, 0, size)


def place_arguments(
    arrays: Mapping[Buffer, Array],
    accesses: Mapping[Buffer, Sequence[ops.Access]],
    undefined: Mapping[Buffer, Any],
    skews: Mapping[Buffer, int],
    reach: int | None = None,
    idle: Collection[Buffer] = (),
) -> dict[Buffer, Place]:
    """Arguments that overlap share a memory. What the kernel may write is copied, the rest borrowed.

    One that is larger than ``reach`` is copied only where it is touched, so its final contents are lost.
    Writes to ``idle`` ones are dropped.
    """
    shown = {
        b: skew
        for b, skew in skews.items()
        if any(skew % (op.address.aligned or [op.alignment])[0] for op in accesses[b])
    }
    layout = layout_of(
        list(arrays.values()), {n: skews[b] for n, b in enumerate(arrays) if b in skews and shown}
    )
    places: dict[Buffer, Place] = {}
    for allocation, size in enumerate(layout.sizes):
        views = {
            b: view for b, view in zip(arrays, layout.views, strict=True) if view.allocation == allocation
        }
        touching = [op for buffer in views for op in accesses[buffer]]
        first = arrays[next(iter(views))]
        whole = first.flags.forc and first.nbytes == size
        sparse, source = reach is not None and size > max(reach, _SPARSE_BYTES // 4), None
        raw = first.ravel("K").view(np.uint8) if whole else None
        if raw is None and sparse and not shown:
            # Slices lie in one allocation, gaps included, and the caller keeps that alive.
            start = first.__array_interface__["data"][0] - next(iter(views.values())).offset
            raw = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(start))
        frozen = all(buffer in idle for buffer in views)
        if raw is not None and (frozen or all(isinstance(op, ops.Load) for op in touching)):
            data = raw
        elif raw is not None and sparse:
            data = zeros(size, np.uint8, sparse)
            source = raw, np.ones((size >> _PAGE_BITS) + 1, np.bool)
        else:
            data = np.zeros(size, np.uint8)
            for buffer, view in views.items():
                view.of(data)[...] = arrays[buffer]
        memory = Memory(Space.GLOBAL, data, touching)
        memory.sparse, memory.source, memory.frozen = sparse, source, frozen
        places.update((b, Place(b, memory, view.offset, *_reach(view), view)) for b, view in views.items())
        unwritten = {view: undefined[buffer] for buffer, view in views.items() if buffer in undefined}
        if unwritten and not all(isinstance(op, ops.Store) for op in touching):
            memory.undefined.begin(_unwritten_bits(size, unwritten))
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


def _unwritten_bits(size: int, views: Mapping[View, Any]) -> Array:
    masks = np.zeros(size, np.uint8)
    for view, given in views.items():
        if isinstance(given, Runs):
            flags = cells_of(view, given.moved(view.offset + _reach(view)[0]).flags(size), 1)
        else:
            flags = np.asarray(given)[..., None]
        np.copyto(cells_of(view, masks, 1), without_padding(view.dtype), where=flags)
    return masks
