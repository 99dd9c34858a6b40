"""How much work a launch may be, which decides where and how it runs."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from kraise_lab.analysis import compiled_in
from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.analysis.trips import Trips
from kraise_lab.backends.guards import given_by_launch
from kraise_lab.backends.job import Job
from kraise_lab.cache import Recent
from kraise_lab.ir import Op, Program, ScalarParam, Value, ops
from kraise_lab.ir.recursion import deep_recursion

_KEPT = 256
_UNTOLD = 1 << 31
"""A bound on one thread's operations that is this high comes from the type of a number in memory."""


class Work(NamedTuple):
    """The most that all threads may do. It is infinite where the data decide."""

    operations: float
    weighted: float


class Effort:
    """For launches on one grid and one set of shapes."""

    def __init__(self, job: Job, program: Program, weights: Mapping[Op, float]) -> None:
        """``program`` is the job's, or a form of it whose loops are easier to count."""
        self._geometry, self._program, self._weights = job.geometry, program, weights
        self._loops = job.uses(ops.Loop)
        self._integers: list[tuple[int, ScalarParam]] = [
            (position, param)
            for position, param in enumerate(program.params)
            if self._loops
            and isinstance(param, ScalarParam)
            and position in compiled_in(job.program).positions
        ]
        self._known: Recent[Hashable, Work] = Recent(_KEPT)

    def of(self, values: Sequence[Any]) -> Work:
        sizes = tuple(
            [
                (field, _size_of(int(number)))
                for position, param in self._integers
                for (_, field), number in zip(param.fields, param.unpack(values[position]), strict=True)
                if field.type.is_integer
            ]
        )
        work = self._known.get(sizes)
        if work is None:
            threads = self._geometry.blocks * self._geometry.threads_per_block
            own = self._per_thread(values, sizes)
            self._known[sizes] = work = Work(*(n * threads if own[0] < _UNTOLD else math.inf for n in own))
        return work

    def _per_thread(self, values: Sequence[Any], sizes: Sequence[tuple[Value, int]]) -> list[float]:
        program, ways = self._program, (dict[Op, float](), self._weights)
        if not self._loops:
            return [sum(weights.get(op, 1) for op in program.body.walk()) for weights in ways]
        given = given_by_launch(program, self._geometry, values, ())
        given |= {field: _of_size(size).meet(Interval.of(field.type)) for field, size in sizes}
        with deep_recursion():
            ranges = Ranges(program, given)
            return [Trips(program, ranges, weights).work(program.body) for weights in ways]


def _size_of(number: int) -> int:
    """Integers of one sign and length share an estimate, so that one which keeps changing costs nothing."""
    return number.bit_length() if number >= 0 else -number.bit_length()


def _of_size(size: int) -> Interval:
    least, most = 1 << abs(size) >> 1, (1 << abs(size)) - 1
    return Interval(least, most) if size >= 0 else Interval(-most, -least)
