"""A gang is the threads of a block that run together, one in each lane of a vector."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from kraise_lab.ir import Dim3

MOST_ROWS = 4


@dataclass(frozen=True)
class Gang:
    """Threads are numbered through a box whose sides are powers of two. A gang is ``width`` of them in turn.

    Those that lie outside the block do not exist, and their lanes stay switched off.
    """

    width: int
    box: Dim3
    order: Dim3 = (0, 1, 2)
    """The axes, the fastest first."""
    by_rank: bool = False
    """The numbers are CUDA's ranks instead, as the warps of a block with uneven sides need."""

    @cached_property
    def threads(self) -> int:
        return max(math.prod(self.box), self.width)

    @property
    def count(self) -> int:
        return self.threads // self.width

    @cached_property
    def has_rows(self) -> bool:
        """Whether its lanes are a few rows, along each of which only the fastest axis changes."""
        return not self.by_rank and self.box[self.order[0]] * MOST_ROWS >= self.width

    @cached_property
    def length(self) -> int:
        """Of a row."""
        return min(self.box[self.order[0]], self.width) if self.has_rows else self.width

    @cached_property
    def rows(self) -> int:
        return self.width // self.length

    def period(self, axis: int) -> int:
        """How many numbers apart the neighbours along this axis are."""
        return math.prod(self.box[faster] for faster in self.order[: self.order.index(axis)])

    def side(self, axis: int) -> int:
        return self.threads // self.period(axis) if axis == self.order[2] else self.box[axis]

    def share_of_lanes(self, block: Dim3) -> float:
        """That have a thread, in the gangs that have any."""
        if self.by_rank:
            return 1
        reaches = (min(max(self.width // self.period(axis), 1), self.side(axis)) for axis in range(3))
        return math.prod(side / (side + -side % reach) for side, reach in zip(block, reaches, strict=True))

    def rank(self, number: int, block: Dim3) -> int:
        if self.by_rank:
            return number
        x, y, z = (number // self.period(axis) % self.side(axis) for axis in range(3))
        return x + block[0] * (y + block[1] * z)
