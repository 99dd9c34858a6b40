"""Where undefined values came from. Each is numbered at its read, and reported only if it is used."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.ir import Array, Buffer, Op
from kraise_lab.simulate.threads import Threads
from kraise_lab.simulate.values import UNREAD, distinct, spread

_MAX_NUMBERS = 2_000_000
_MAX_READS = 50_000


@dataclass(slots=True, eq=False)
class Origin:
    """Threads that got an undefined value from a load, an atomic, a variable or a shuffle."""

    op: Op
    threads: Threads
    buffer: Buffer | None = None
    places: Array | None = None
    """For each thread, the byte of the buffer that it read, or the lane that it shuffled from."""
    masks: Array | None = None
    unwritten: Array | None = None
    """Which bytes of the first thread's copy of the buffer had not been written at the time."""


class Origins:
    def __init__(self) -> None:
        self.ever = False
        """Whether any undefined value has been read."""
        self.clear()

    def clear(self) -> None:
        self._origins: list[Origin] = []
        self._firsts: list[int] = []
        self._latest: dict[Op, int] = {}
        self._next = 1

    def number(self, origin: Origin) -> Array:
        """A number for each thread. Once very many are held, an earlier read at the same place stands in."""
        self.ever = True
        full = self._next > _MAX_NUMBERS or len(self._origins) > _MAX_READS
        if full and origin.op in self._latest:
            return np.full(len(origin.threads), self._latest[origin.op], np.int32)
        first = self._latest[origin.op] = self._next
        self._origins.append(origin)
        self._firsts.append(first)
        self._next += len(origin.threads)
        return np.arange(first, self._next, dtype=np.int32)

    def number_unread(self, op: Op, threads: Threads, origins: Any) -> Array:
        """Makes this operation the origin wherever there is none yet."""
        numbers = spread(origins, len(threads))
        unread = (numbers == UNREAD).nonzero()[0]
        if len(unread):
            numbers = numbers.copy()
            numbers[unread] = self.number(Origin(op, threads[unread]))
        return numbers

    def trace(self, numbers: Array) -> Iterator[tuple[Origin, int, Array]]:
        """For each operation behind these numbers: an origin, a position in it, and who holds them."""
        reads = np.searchsorted(self._firsts, numbers, "right") - 1
        by_op: dict[Op, list[int]] = {}
        for read in distinct(reads[numbers > 0]).tolist():
            by_op.setdefault(self._origins[read].op, []).append(read)
        for same_op in by_op.values():
            positions = np.isin(reads, same_op, kind="table").nonzero()[0]
            number = int(numbers[positions[0]])
            read = bisect_right(self._firsts, number) - 1
            yield self._origins[read], number - self._firsts[read], positions
