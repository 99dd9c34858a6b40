"""Which integer arguments are compiled in, and which of their values are checked.

An integer that reaches an index, a bound or a branch is static, until it turns out to keep changing.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from kraise_lab.cache import Recent

STATIC_VALUES = 3
"""An integer becomes dynamic when it has had more values than this with the same shapes."""
ALWAYS_CHECKED = 16
CHECKING_SECONDS = 2.0
"""Past that many checks and this much time the integer is a time step or the like, and a launch is checked
only when it takes a new sign or a new power of two."""

_CHECKS_KEPT = 4096


def hashable(value: Any) -> Hashable:
    return value.tobytes() if isinstance(value, np.void) else value


class Integers:
    """The integer arguments of one launch on fixed shapes. The kernel's lock guards it."""

    def __init__(self, positions: frozenset[int]) -> None:
        self.positions = tuple(sorted(positions))
        self._seen: dict[int, set[Hashable]] = {position: set() for position in self.positions}
        self._dynamic: frozenset[int] = frozenset()
        self._passed: Recent[Hashable, bool] = Recent(_CHECKS_KEPT)
        self._checks = 0
        self._seconds = 0.0

    def make_dynamic(self, positions: frozenset[int]) -> None:
        self._dynamic |= positions

    def observe(self, values: Sequence[Any]) -> frozenset[int]:
        """Notes one call's values, and gives the positions that are still static."""
        for position, seen in self._seen.items():
            if len(seen) <= STATIC_VALUES:
                seen.add(hashable(values[position]))
        settled = frozenset(position for position, seen in self._seen.items() if len(seen) <= STATIC_VALUES)
        return settled - self._dynamic

    def check_if_new(
        self, values: Sequence[Any], contexts: Sequence[Hashable], check: Callable[[], None]
    ) -> None:
        """``check`` raises if it fails.

        The first context is whatever else its verdict depends on, and a pass holds for the others too.
        """
        exact = tuple(hashable(values[position]) for position in self.positions)
        rough = ("about", *(self._roughly(position, values[position]) for position in self.positions))
        is_costly = self._checks >= ALWAYS_CHECKED and self._seconds > CHECKING_SECONDS
        if self._passed.get((contexts[0], exact)) or (is_costly and self._passed.get((contexts[0], rough))):
            return
        start = time.perf_counter()
        check()
        self._checks += 1
        self._seconds += time.perf_counter() - start
        for context in contexts:
            self._passed[context, exact] = self._passed[context, rough] = True

    def _roughly(self, position: int, value: Any) -> Hashable:
        if len(self._seen[position]) <= STATIC_VALUES:
            return hashable(value)
        return (value < 0, int(value).bit_length()) if isinstance(value, np.integer) else None
