"""Whether the launches of a sweep differ at all, judged by what the checker is given."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.ir import Array, listing
from kraise_lab.runtime.launch import Launch


class Variation:
    def __init__(self) -> None:
        self._forms: set[object] = set()
        self._contents: set[object] = set()

    def note(self, launch: Launch, args: Sequence[Any]) -> None:
        if self.in_form:
            return
        bound = launch.bind(*args)
        arrays = [value for value in bound.values if isinstance(value, np.ndarray)]
        scalars = [repr(value) for value in bound.values if not isinstance(value, np.ndarray)]
        tables = [_checksum(buffer.data) for buffer in bound.program.buffers if buffer.data is not None]
        layouts = [(array.shape, array.strides, array.dtype) for array in arrays]
        self._forms.add((bound.geometry, str(listing(bound.program)), *scalars, *tables, *layouts))
        self._contents.add((*map(_checksum, arrays), *_offsets(arrays)))

    @property
    def in_form(self) -> bool:
        """In the geometry, the compiled program, a number that is passed, or the layout of an array."""
        return len(self._forms) > 1

    @property
    def in_contents(self) -> bool:
        return len(self._contents) > 1

    def __bool__(self) -> bool:
        return self.in_form or self.in_contents


def _checksum(array: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def _offsets(arrays: Sequence[Array]) -> list[int]:
    """How far apart those start that overlap."""
    return [a.ctypes.data - b.ctypes.data for a in arrays for b in arrays if np.may_share_memory(a, b)]
