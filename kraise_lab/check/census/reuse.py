"""How often a block comes back to a sector of global memory, and how soon. That decides what caches save."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from kraise_lab.check.traffic import SECTOR_BYTES
from kraise_lab.ir import Array

_MOST_TOUCHES = 1 << 19
_SECTOR_BITS, _MEMORY_BITS = 38, 12
_BURST = 2
"""The sectors that DRAM moves together."""


class Reuse(NamedTuple):
    """Each is a share of an access's sectors."""

    first: float = 1
    """Those that the block has not touched before."""
    bursts: float = 1
    """As ``first``, with the neighbours that DRAM moves along with them."""
    returns: tuple[tuple[float, float], ...] = ()
    """The others, each share with the bytes that the block has touched in between."""
    reach: float = 0
    """The bytes over which one block's accesses are spread."""

    def misses(self, capacity: float) -> float:
        """In a cache of which a block has so many bytes."""
        return self.first + sum(share * max(0, 1 - capacity / between) for share, between in self.returns)


class _Touches(NamedTuple):
    access: int
    memory: int
    """Reads and writes are kept apart."""
    slots: Array
    sectors: Array
    weight: float
    unbroken: bool


class ReuseLog:
    """Of one batch, and of ever fewer of its blocks as the log grows."""

    def __init__(self, slots: int) -> None:
        self._slots, self._first, self._size = slots, 0, 0
        self._log: list[_Touches] = []
        self._accesses: dict[Hashable, int] = {}
        self._memories: dict[Hashable, int] = {}

    def add(
        self, access: Hashable, memory: Hashable, slots: Array, sectors: Array, weight: float, unbroken: bool
    ) -> None:
        """``sectors`` has a row for each warp, and ``slots`` says which block that is in."""
        if self._size > _MOST_TOUCHES and access in self._accesses:
            return
        kept = sectors[slots.searchsorted(self._first) :]
        rows, columns = np.nonzero(kept >= 0)
        if not len(rows):
            return
        own = slots[len(slots) - len(kept) :].take(rows)
        numbers = self._accesses.setdefault(access, len(self._accesses))
        place = self._memories.setdefault(memory, len(self._memories)) % (1 << _MEMORY_BITS)
        self._log.append(_Touches(numbers, place, own, kept[rows, columns], weight, unbroken))
        self._size += len(rows) + 16
        while self._size > _MOST_TOUCHES and self._first < self._slots - 1:
            # The first slots hold the ends of the grid, so the last are kept.
            self._first = (self._first + self._slots) // 2
            cuts = ((touches, touches.slots.searchsorted(self._first)) for touches in self._log)
            self._log = [
                touches._replace(slots=touches.slots[cut:], sectors=touches.sectors[cut:])
                for touches, cut in cuts
                if cut < len(touches.slots)
            ]
            self._size = sum(len(touches.slots) + 16 for touches in self._log)

    def summary(self) -> Mapping[Hashable, Reuse]:
        if not self._log:
            return {}
        access, memory, slots, sectors, weights, unbroken = zip(*self._log, strict=True)
        event = np.repeat(np.arange(len(slots)), list(map(len, slots)))
        slot, sector = np.concatenate(slots), np.concatenate(sectors)
        keys = (slot << _MEMORY_BITS | np.array(memory)[event]) << _SECTOR_BITS | sector
        order = keys.argsort(kind="stable")
        keys, event, slot, sector = keys[order], event[order], slot[order], sector[order]
        first, earlier = np.diff(keys, prepend=-1) != 0, np.roll(event, 1)
        bursts = _BURST * (np.diff(keys // _BURST, prepend=-1) != 0)

        # The clock is the bytes that an average block has touched, counting each once in an instruction.
        blocks = np.count_nonzero(np.bincount(slot))
        each = SECTOR_BYTES * np.array(weights) / blocks
        clock = (each * np.bincount(event, first | (event != earlier))).cumsum()
        between = np.minimum(clock[event] - clock[earlier], (each * np.bincount(event, first)).sum())
        octaves = np.log2(np.maximum(between, 1)).round().astype(np.int64)

        # After a gap in a loop every sector seems new, so only the trips before it are believed.
        owner, trusted = np.array(access)[event], np.array(unbroken)[event]
        found = {}
        for name, number in self._accesses.items():
            if len(own := np.flatnonzero(owner == number)):
                reach = np.median([np.ptp(part) + 1 for part in _by_block(sector[own], slot[own])])
                own = own[trusted[own]] if trusted[own].any() else own
                shares = np.bincount(octaves[own][~first[own]]) / len(own)
                returns = tuple((float(share), 2.0**n) for n, share in enumerate(shares) if share)
                found[name] = Reuse(first[own].mean(), bursts[own].mean(), returns, SECTOR_BYTES * reach)
        return found


def _by_block(values: Array, slots: Array) -> list[Array]:
    return np.split(values, np.flatnonzero(np.diff(slots)) + 1)[-8:]
