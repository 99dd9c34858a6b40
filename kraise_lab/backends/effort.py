"""How much work a launch may be, which decides where and how it runs."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from kraise_lab.analysis import compiled_in
from kraise_lab.analysis.footprints import written_bytes
from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.analysis.trips import Trips
from kraise_lab.backends.guards import given_by_launch
from kraise_lab.backends.job import Job
from kraise_lab.cache import Recent
from kraise_lab.ir import ArrayParam, Op, Program, ScalarParam, Value, ops
from kraise_lab.ir.recursion import deep_recursion

_KEPT = 256
_UNTOLD = 1 << 31
"""A bound on one thread's operations that is this high comes from the type of a number in memory."""


class Work(NamedTuple):
    """The most that all threads may do. It is infinite where the data decide."""

    operations: float
    weighted: float
    may_fail: bool
    """Whether an assertion may."""
    written: Mapping[int, Interval]
    """By position, the bytes of an array that it may write, where they were worked out."""


class Effort:
    """For launches on one grid and one set of shapes."""

    def __init__(self, job: Job, program: Program, weights: Mapping[Op, float]) -> None:
        """``program`` is the job's, or a form of it whose loops are easier to count."""
        self._geometry, self._program, self._weights = job.geometry, program, weights
        self._needs_ranges = job.uses(ops.Loop) or job.uses(ops.Assert)
        self._integers: list[tuple[int, ScalarParam]] = [
            (position, param)
            for position, param in enumerate(program.params)
            if self._needs_ranges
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
            self._known[sizes] = work = self._work(values, sizes)
        return work

    def _work(self, values: Sequence[Any], sizes: Sequence[tuple[Value, int]]) -> Work:
        program, threads = self._program, self._geometry.blocks * self._geometry.threads_per_block
        everything = list(program.body.walk())
        if not self._needs_ranges:
            weighted = sum(self._weights.get(op, 1) for op in everything)
            return Work(threads * len(everything), threads * weighted, False, {})
        given = given_by_launch(program, self._geometry, values, ())
        given |= {field: _of_size(size).meet(Interval.of(field.type)) for field, size in sizes}
        with deep_recursion():
            ranges = Ranges(program, given)
            plain, weighted = (
                Trips(program, ranges, way).work(program.body) for way in (None, self._weights)
            )
        may_fail = any(ranges.of(op.condition).has(False) for op in everything if isinstance(op, ops.Assert))
        reached = written_bytes(program, ranges)
        written = {
            position: reached[param.buffer]
            for position, param in enumerate(program.params)
            if isinstance(param, ArrayParam) and param.buffer in reached
        }
        if plain >= _UNTOLD:
            plain = weighted = math.inf
        return Work(threads * plain, threads * weighted, may_fail, written)


def _size_of(number: int) -> int:
    """Integers of one sign and length share an estimate, so that one which keeps changing costs nothing."""
    return number.bit_length() if number >= 0 else -number.bit_length()


def _of_size(size: int) -> Interval:
    least, most = 1 << abs(size) >> 1, (1 << abs(size)) - 1
    return Interval(least, most) if size >= 0 else Interval(-most, -least)
