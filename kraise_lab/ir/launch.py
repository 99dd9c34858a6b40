"""What a program is run on: the shape of the launch, and the memory behind its array arguments."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kraise_lab.ir.types import Array, DType

Dim3: TypeAlias = tuple[int, int, int]

WIDEST_ACCESS = 16
"""In bytes, and so the most that an address need be aligned to."""
MAX_BLOCK: Dim3 = (1024, 1024, 64)
MAX_GRID: Dim3 = (2**31 - 1, 65535, 65535)


@dataclass(frozen=True)
class Geometry:
    """Each triple is (x, y, z)."""

    grid: Dim3
    block: Dim3
    ndrange: Dim3 | None = None
    """Threads past it do not exist."""
    shared_bytes: int = 0
    usual_block: Dim3 | None = field(default=None, repr=False, compare=False)
    """If the block was chosen to suit the ndrange, the one that a long range would have got."""

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads_per_block(self) -> int:
        return math.prod(self.block)

    @property
    def range_dim(self) -> Dim3:
        x, y, z = (blocks * threads for blocks, threads in zip(self.grid, self.block, strict=True))
        return self.ndrange or (x, y, z)


@dataclass(frozen=True)
class View:
    """Where an array argument lies in an allocation. The offset and the strides are in bytes."""

    allocation: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType

    def of(self, memory: Array) -> Array:
        """The array, seen in its allocation's bytes."""
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        return np.ndarray(self.shape, self.dtype, memory, self.offset, self.strides)


@dataclass(frozen=True)
class Layout:
    """Array arguments whose bytes overlap share an allocation."""

    views: tuple[View, ...]
    sizes: tuple[int, ...]

    def copy_in(self, arrays: Sequence[Array]) -> list[Array]:
        """Fresh bytes for each allocation, holding the arrays."""
        memories: list[Array] = [np.zeros(size, np.uint8) for size in self.sizes]
        for view, array in zip(self.views, arrays, strict=True):
            view.of(memories[view.allocation])[...] = array
        return memories


def layout_of(arrays: Sequence[Array], skews: Mapping[int, int] | None = None) -> Layout:
    """Allocations are numbered by their first argument, so equal layouts compare equal wherever they lie.

    ``skews`` has, for some arrays, what their offset must leave when divided by the widest access.
    """
    groups: list[tuple[int, int, list[int]]] = []
    for (low, high), position in sorted((byte_bounds(a), n) for n, a in enumerate(arrays) if a.size):
        if groups and low < groups[-1][1]:
            start, end, members = groups.pop()
            groups.append((start, max(end, high), [*members, position]))
        else:
            groups.append((low, high, [position]))
    groups += [(0, 0, [position]) for position, array in enumerate(arrays) if not array.size]
    groups.sort(key=lambda group: min(group[2]))
    views: dict[int, View] = {}
    sizes = []
    for number, (low, high, members) in enumerate(groups):
        # Start at a multiple of the widest element, so that aligned views stay aligned.
        low -= low % max(arrays[position].dtype.alignment for position in members)
        for position, skew in (skews or {}).items():
            if position in members and arrays[position].size:
                low -= (skew - (arrays[position].__array_interface__["data"][0] - low)) % WIDEST_ACCESS
        sizes.append(high - low)
        for position in members:
            array = arrays[position]
            offset = array.__array_interface__["data"][0] - low if array.size else 0
            views[position] = View(number, offset, array.shape, array.strides, array.dtype)
    return Layout(tuple(views[position] for position in range(len(arrays))), tuple(sizes))
