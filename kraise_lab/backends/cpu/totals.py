"""An array that is only added to, or the like, needs no locks if each worker has a copy of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.backends.cpu.crowding import is_crowded
from kraise_lab.backends.cpu.emit.atomics import identity
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.ir import Type

_LEAST_ROOM = 1 << 20
"""The copies may take this many bytes, or a tenth of the arguments."""
_MERGES: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.fmin,
    "max": np.fmax,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


class Totals:
    """For arrays of one shape."""

    def __init__(self, plan: Plan, values: Sequence[Any]) -> None:
        self._plan, self._is_crowded = plan, is_crowded(plan)
        self._ways = {n: plan.totals[p.buffer] for n, p in plan.program_arrays if p.buffer in plan.totals}
        room = max(_LEAST_ROOM, sum(values[n].nbytes for n, _ in plan.program_arrays) // 10)
        are_plain = all(values[n].flags.c_contiguous for n in self._ways)
        self._most_workers = 1 + are_plain * room // max(sum(values[n].nbytes for n in self._ways), 1)

    def workers(self, count: int) -> int:
        """Fewer that need no locks may beat more that do."""
        if self._is_crowded:
            return 1
        unlocked = min(count, self._most_workers) if self._plan.has_only_totals else 1
        return count if unlocked == count or unlocked * self._plan.cost_of_locks <= count else unlocked

    def copies(self, values: Sequence[Any], count: int) -> list[list[Any]]:
        """The values for each worker but the first. There are none if they must all share."""
        copies = (
            [list(values) for _ in range(count - 1)] if self._ways and count <= self._most_workers else []
        )
        for own in copies:
            for position, way in self._ways.items():
                own[position] = np.full_like(own[position], identity(way, Type.of(own[position].dtype)))
        return copies

    def merge(self, values: Sequence[Any], copies: Sequence[Sequence[Any]]) -> None:
        for own in copies:
            for position, way in self._ways.items():
                with np.errstate(all="ignore"):
                    _MERGES[way](values[position], own[position], out=values[position])
