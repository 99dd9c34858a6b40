"""Which of a launch's arrays overlap. Every launch asks, so the usual answer is quick."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kraise_lab import gpu
from kraise_lab.gpu.views import stand_in
from kraise_lab.runtime.arguments import Item

Overlaps: TypeAlias = tuple[tuple[int, int, int], ...]
"""Each pair of arrays whose bytes may overlap, with the distance between their first elements."""


class Aliasing:
    """Good for any items with the shapes, strides and places of those that it was made from."""

    def __init__(self, arrays: Sequence[int], items: Sequence[Item]) -> None:
        self._on_host = [n for n in arrays if isinstance(items[n], np.ndarray) and items[n].size]
        self._on_device = [n for n in arrays if isinstance(items[n], gpu.DeviceView)]
        self._reach = {n: _reach(items[n]) for n in (*self._on_host, *self._on_device)}

    def of(self, items: Sequence[Item]) -> Overlaps:
        overlaps = self._overlaps([(n, items[n].pointer) for n in self._on_device]) if self._on_device else ()
        # Asking NumPy for an address is slow, and arrays with different owners cannot overlap.
        owners = set()
        for position in self._on_host:
            array = items[position]
            owner = array if array.base is None else array.base
            if type(owner) is not np.ndarray or not owner.flags.owndata or id(owner) in owners:
                return overlaps + self._overlaps([(n, items[n].ctypes.data) for n in self._on_host])
            owners.add(id(owner))
        return overlaps

    def _overlaps(self, addresses: list[tuple[int, int]]) -> Overlaps:
        found = []
        for (a, a_address), (b, b_address) in itertools.combinations(addresses, 2):
            (a_low, a_high), (b_low, b_high) = self._reach[a], self._reach[b]
            if a_low - b_high < b_address - a_address < a_high - b_low:
                found.append((a, b, b_address - a_address))
        return tuple(found)


def _reach(item: Item) -> tuple[int, int]:
    """The bytes that an array spans, counted from its first element."""
    array = stand_in(item)
    low, high = byte_bounds(array)
    return low - array.ctypes.data, high - array.ctypes.data
