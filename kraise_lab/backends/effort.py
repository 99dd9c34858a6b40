"""How much work a launch may be, which decides where and how it runs."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

from kraise_lab.analysis import compiled_in
from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.analysis.trips import Trips
from kraise_lab.backends.guards import given_by_launch
from kraise_lab.backends.job import Job
from kraise_lab.cache import Recent
from kraise_lab.ir import Program, ScalarParam, Value, ops
from kraise_lab.ir.recursion import deep_recursion

_KEPT = 256
_UNTOLD = 1 << 31
"""A bound on one thread's work that is this high comes from the type of a number in memory."""


class Effort:
    """For launches on one grid and one set of shapes."""

    def __init__(self, job: Job, simplified: Program | None = None) -> None:
        """``simplified`` is a form of the job's program whose loops may be easier to count."""
        self._program = simplified or job.program
        self._job, self._threads = job, job.geometry.blocks * job.geometry.threads_per_block
        program = job.program
        self._loops = job.uses(ops.Loop)
        self._integers: list[tuple[int, ScalarParam]] = [
            (position, param)
            for position, param in enumerate(program.params)
            if self._loops and isinstance(param, ScalarParam) and position in compiled_in(program).positions
        ]
        self._known: Recent[Hashable, float] = Recent(_KEPT)

    def of(self, values: Sequence[Any]) -> float:
        """The most operations that all threads may run. It is infinite where the data decide."""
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
            self._known[sizes] = work = self._threads * self._per_thread(values, sizes)
        return work

    def _per_thread(self, values: Sequence[Any], sizes: Sequence[tuple[Value, int]]) -> float:
        program = self._program
        if not self._loops:
            return sum(1 for _ in program.body.walk())
        given = given_by_launch(program, self._job.geometry, values, ())
        given |= {field: _of_size(size).meet(Interval.of(field.type)) for field, size in sizes}
        with deep_recursion():
            work = Trips(program, Ranges(program, given)).work(program.body)
        return work if work < _UNTOLD else math.inf


def _size_of(number: int) -> int:
    """Integers of one sign and length share an estimate, so that one which keeps changing costs nothing."""
    return number.bit_length() if number >= 0 else -number.bit_length()


def _of_size(size: int) -> Interval:
    least, most = 1 << abs(size) >> 1, (1 << abs(size)) - 1
    return Interval(least, most) if size >= 0 else Interval(-most, -least)
