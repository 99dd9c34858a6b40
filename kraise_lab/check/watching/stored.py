"""Reads a variable that lives in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.check.watching.values import UNDEFINED
from kraise_lab.ir import Array, Space, Type
from kraise_lab.ir.forms import Opaque, Part, Stored
from kraise_lab.simulate import Batch
from kraise_lab.simulate.memory import Place

_POINTER = Opaque("a pointer")
_POINTER_BYTES = 8

Snapshot = tuple[bytes, bytes | None]
"""The bytes of an object, and their undefined bits if there are any."""


def extent_of(form: Stored) -> tuple[int, int]:
    """Its first byte and the one past its last, counted from its address."""
    ends = (part.offset + (part.type.size if part.type else _POINTER_BYTES) for part in form.parts)
    return min(part.offset for part in form.parts), max(ends)


class Window:
    """The bytes of one thread's object."""

    def __init__(self, place: Place, start: int, size: int) -> None:
        self.memory = memory = place.memory
        self._bytes = slice(start, start + size)
        self._cells = slice(start // memory.granule, -(-(start + size) // memory.granule))
        self._within = slice(start % memory.granule, start % memory.granule + size)
        if memory.source:
            memory.fetch(np.arange(start, start + size), 1)

    @classmethod
    def at(
        cls, places: Sequence[Place], batch: Batch, lane: int, address: Any, extent: tuple[int, int]
    ) -> Window | None:
        """None if the address is undefined or out of bounds."""
        if address is UNDEFINED:
            return None
        ref, low, high = int(address[0]), int(address[1]) + extent[0], int(address[1]) + extent[1]
        if ref < 0 or not places[ref].low <= low <= high <= places[ref].high:
            return None
        place = places[ref]
        copy = {Space.LOCAL: lane, Space.SHARED: lane >> batch.shift}.get(place.memory.space, 0)
        return cls(place, copy * place.memory.copy_bytes + place.start + low, high - low)

    def read(self) -> Snapshot:
        undefined, masks = self.memory.undefined, None
        if undefined.origins is not None and np.count_nonzero(undefined.origins[self._cells]):
            masks = undefined.masks(self._cells)[self._within].tobytes()
        return self.memory.data[self._bytes].tobytes(), masks


def leaf_of(part: Part, first: int, snapshot: Snapshot | None) -> Any:
    """``first`` is the offset at which the snapshot starts."""
    if snapshot is None:
        return UNDEFINED
    (data, masks), start = snapshot, part.offset - first
    span = slice(start, start + (part.type.size if part.type else _POINTER_BYTES))
    low, width = part.bits or (0, 8 * (span.stop - start))
    if masks and int.from_bytes(masks[span], "little") >> low & (1 << width) - 1:
        return UNDEFINED
    if part.type is None:
        return _POINTER
    if part.bits is None and part.type is not Type.BOOL:
        numbers: Array = np.frombuffer(data[span], part.type.dtype)
        return numbers[0]
    field = int.from_bytes(data[span], "little") >> low & (1 << width) - 1
    is_negative = part.type.is_signed and field >> width - 1
    return part.type.dtype.type(field - (1 << width) if is_negative else field)
