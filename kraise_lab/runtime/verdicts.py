"""When a launch on the same shapes is checked again: whenever a scalar that can change the verdict is new."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from kraise_lab.backends.values import fields_of
from kraise_lab.cache import Recent
from kraise_lab.ir import Program, ScalarParam
from kraise_lab.runtime.scalars import exactly

FEW_VALUES = 3
ALWAYS_CHECKED = 16
CHECKING_SECONDS = 2.0
"""Past that many checks and this much time, a number that has had more than a few values is a time step or
the like, and a launch is checked only when it takes a new sign or a new power of two."""

_CHECKS_KEPT = 4096


class Verdicts:
    """The checks that one launch on fixed shapes has passed. The kernel's lock guards it."""

    def __init__(self, program: Program, positions: frozenset[int]) -> None:
        self._params = [
            (position, param)
            for position, param in enumerate(program.params)
            if position in positions and isinstance(param, ScalarParam)
        ]
        self._seen: defaultdict[int, set[Hashable]] = defaultdict(set)
        self._passed: Recent[Hashable, bool] = Recent(_CHECKS_KEPT)
        self._checks = 0
        self._seconds = 0.0

    def check_if_new(
        self, values: Sequence[Any], contexts: Sequence[Hashable], check: Callable[[], None]
    ) -> None:
        """``check`` raises if it fails.

        The first context is whatever else its verdict depends on, and a pass holds for the others too.
        """
        numbers = [number for n, param in self._params for number in fields_of(param, values[n])]
        exact = tuple(map(exactly, numbers))
        if self._passed.get((contexts[0], exact)):
            return
        rough = ("about", *(self._roughly(index, number) for index, number in enumerate(numbers)))
        is_costly = self._checks >= ALWAYS_CHECKED and self._seconds > CHECKING_SECONDS
        if is_costly and self._passed.get((contexts[0], rough)):
            return
        start = time.perf_counter()
        check()
        self._checks += 1
        self._seconds += time.perf_counter() - start
        for context in contexts:
            self._passed[context, exact] = self._passed[context, rough] = True

    def _roughly(self, index: int, number: Any) -> Hashable:
        seen = self._seen[index]
        if len(seen) <= FEW_VALUES:
            seen.add(exactly(number))
        return exactly(number) if len(seen) <= FEW_VALUES else _magnitude(number)


def _magnitude(number: Any) -> Hashable:
    """The sign and the power of two. Zeros, infinities and NaNs each stand alone."""
    if isinstance(number, np.integer):
        return number < 0, int(number).bit_length()
    real = float(number)
    return (real < 0, math.frexp(real)[1]) if real and math.isfinite(real) else exactly(number)
