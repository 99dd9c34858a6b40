"""Limits on the work of a launch. They are counts, so a grade does not depend on the machine."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import repeat
from typing import Any

import numpy as np

from kraise_lab import simulate
from kraise_lab.ir import Array, Buffer, Geometry, Space, ops
from kraise_lab.runtime.launch import Launch

FROM_PROFILE = frozenset({"sectors", "bank_conflicts"})

_UNITS = {
    "global_reads": "reads of global memory",
    "global_atomics": "atomics on global memory",
    "shared_accesses": "accesses to shared memory",
    "accesses_per_thread": "memory accesses by the busiest thread",
    "elements_per_block": "elements of global memory read by the busiest block",
    "barriers": "barriers passed by one thread",
    "sectors": "sectors of global memory",
    "bank_conflicts": "bank conflicts",
}


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The most that a whole launch may use. An access is one thread's load, store or atomic."""

    global_reads: int | None = None
    global_atomics: int | None = None
    shared_accesses: int | None = None
    accesses_per_thread: int | None = None
    """In global and shared memory. It rules out a kernel in which one thread does all the work."""
    elements_per_block: int | None = None
    """Different ones that it loads from global memory. It rules out one block doing all the work."""
    barriers: int | None = None
    """That any one thread passes. It rules out a kernel whose threads take turns."""
    sectors: int | None = None
    bank_conflicts: int | None = None

    @property
    def _limits(self) -> dict[str, int]:
        return {name: limit for name, limit in asdict(self).items() if limit is not None}

    def tally(self, geometry: Geometry) -> Tally | None:
        """What must watch a simulation, for ``measure``."""
        return (
            Tally(geometry, self.elements_per_block is not None)
            if self._limits.keys() - FROM_PROFILE
            else None
        )

    def measure(self, launch: Launch, args: Sequence[Any], tally: Tally | None) -> list[Cost]:
        limits, used = self._limits, tally.counts() if tally else {}
        if limits.keys() & FROM_PROFILE:
            total = launch.profile(*args).total
            used |= {name: getattr(total, name) for name in FROM_PROFILE}
        return [Cost(name, used.get(name, 0), limit) for name, limit in limits.items()]


@dataclass(frozen=True)
class Cost:
    name: str
    used: int
    limit: int

    @property
    def ok(self) -> bool:
        return self.used <= self.limit

    def __str__(self) -> str:
        return f"{_UNITS[self.name]}: {self.used:,}, and the budget is {self.limit:,}"


class Tally(simulate.Observer):
    def __init__(self, geometry: Geometry, counts_elements: bool) -> None:
        self._totals: Counter[str] = Counter()
        self._counts_elements = counts_elements
        self._loaded: set[tuple[int, int, Buffer]] = set()
        """Each is a block, and the offset and the buffer of what it has loaded."""
        self._accesses, self._barriers = np.zeros((2, geometry.blocks, geometry.threads_per_block), np.int64)

    def counts(self) -> dict[str, int]:
        most = {"accesses_per_thread": int(self._accesses.max()), "barriers": int(self._barriers.max())}
        by_block = Counter(block for block, _, _ in self._loaded)
        return {**self._totals, **most, "elements_per_block": max(by_block.values(), default=0)}

    def barrier(self, visit: simulate.Visit, slots: Array) -> None:
        self._barriers[visit.threads.blocks, visit.threads.ranks] += 1

    def watches(self, buffer: Buffer) -> bool:
        return buffer.space in (Space.GLOBAL, Space.SHARED)

    def access(self, access: simulate.Access) -> None:
        threads = access.threads
        # A compare-and-swap that fails is a wait, whose length the other threads decide.
        self._accesses[threads.blocks, threads.ranks] += 1 if access.wrote is None else access.wrote
        if access.buffer.space is Space.SHARED:
            self._totals["shared_accesses"] += len(threads)
        elif isinstance(access.op, ops.Load):
            self._totals["global_reads"] += len(threads)
            if self._counts_elements:
                self._loaded.update(
                    zip(threads.blocks.tolist(), access.offsets.tolist(), repeat(access.buffer))
                )
        elif not isinstance(access.op, ops.Store):
            self._totals["global_atomics"] += len(threads)
