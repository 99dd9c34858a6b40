"""Which integer arguments are compiled in, and which of their values are checked.

An integer that reaches an index, a bound or a branch is static, until it turns out to keep changing.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

STATIC_VALUES = 3
"""An integer becomes dynamic when it has had more values than this with the same shapes."""
CHECKED_VALUES = 16
"""Past this many values it is a time step or the like, and only a new sign or magnitude is checked."""


def hashable(value: Any) -> Hashable:
    return value.tobytes() if isinstance(value, np.void) else value


class Integers:
    def __init__(self, positions: frozenset[int]) -> None:
        self.positions = tuple(sorted(positions))
        self._seen: dict[int, set[Hashable]] = {position: set() for position in self.positions}
        self._dynamic: frozenset[int] = frozenset()

    def make_dynamic(self, positions: frozenset[int]) -> None:
        self._dynamic |= positions

    def observe(self, values: Sequence[Any]) -> frozenset[int]:
        """Notes one call's values, and gives the positions that are still static."""
        for position, seen in self._seen.items():
            if len(seen) < CHECKED_VALUES:
                seen.add(hashable(values[position]))
        settled = frozenset(position for position, seen in self._seen.items() if len(seen) <= STATIC_VALUES)
        return settled - self._dynamic

    def to_check(self, values: Sequence[Any]) -> Hashable:
        """Equal for two calls when the check of one stands for the other."""
        key = []
        for position, seen in self._seen.items():
            value = values[position]
            key.append(hashable(value) if hashable(value) in seen else _magnitude(value))
        return tuple(key)


def _magnitude(value: Any) -> Hashable:
    return None if isinstance(value, np.void) else (value < 0, int(value).bit_length())
