"""Which integer arguments are compiled in: those that steer the kernel, until they keep changing."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from kraise_lab.backends.values import known_integers
from kraise_lab.ir import Program

STATIC_VALUES = 3
"""An integer becomes dynamic when it has had more values than this with the same shapes."""


class Integers:
    """Those of one launch on fixed shapes. The kernel's lock guards it."""

    def __init__(self, program: Program, positions: frozenset[int]) -> None:
        self._program = program
        self._seen: dict[int, set[Hashable]] = {position: set() for position in positions}
        """For each that is still static."""

    def make_dynamic(self, positions: frozenset[int]) -> None:
        for position in positions:
            self._seen.pop(position, None)

    def observe(self, values: Sequence[Any]) -> frozenset[int]:
        """Notes one call's values, and gives the positions that are still static."""
        static = self.would_observe(values)
        self._seen = {n: self._seen[n] | {known_integers(self._program, values, (n,))} for n in static}
        return static

    def would_observe(self, values: Sequence[Any]) -> frozenset[int]:
        return frozenset(
            position
            for position, seen in self._seen.items()
            if len(seen | {known_integers(self._program, values, (position,))}) <= STATIC_VALUES
        )
