"""Which back end ``"auto"`` takes for a launch, and why. No timing has a say, so that results repeat."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from kraise_lab.backends.cpu import Cpu
from kraise_lab.backends.effort import Effort
from kraise_lab.backends.interface import Backend
from kraise_lab.backends.job import Job
from kraise_lab.backends.table import AUTO, TABLE, choose
from kraise_lab.backends.xla import Xla
from kraise_lab.ir import Program, Value, ops
from kraise_lab.ir.flow import joins
from kraise_lab.ir.program import per_program
from kraise_lab.ir.types import WIDE_FLOATS

_LEAST_MULTIPLY_ADDS = 1 << 26
"""With fewer, a launch on the CPU takes a millisecond or two, and XLA never repays its compiling."""
_LEAST_WORK_PER_BYTE = 64
_LEAST_BYTES = 1 << 19
_MOST_OTHER_WORK = 1 / 32
"""The share of the raised form that may lie outside its matrix products, where XLA is far slower."""


class Choice(NamedTuple):
    backend: Backend
    reason: str = ""
    """Completes "as". It is empty where there was nothing to choose."""


class Chooser:
    """For launches on one grid and one set of shapes."""

    def __init__(self, wish: str, job: Job, arrays: Sequence[Any]) -> None:
        self._job, self._usual = job, choose(wish)
        self._has_a_say = wish == AUTO and self._usual.name == Cpu.name
        self._bytes = sum(math.prod(array.shape) * array.dtype.itemsize for array in arrays)
        self.is_open = (
            self._has_a_say
            and self._bytes >= _LEAST_BYTES
            and _sums_products(job.program)
            and not job.prints
            and not TABLE[Xla.name].missing()
        )
        """Whether the integer arguments may decide it."""

    @cached_property
    def _effort(self) -> Effort:
        return Effort(self._job, self._job.program, {})

    def choose(self, values: Sequence[Any], static: frozenset[int]) -> Choice:
        """``static`` are the integers that XLA could compile in."""
        job, usual = self._job, self._usual
        if not self._has_a_say:
            return Choice(usual)
        if not _sums_products(job.program):
            return Choice(usual, "it has no matrix product")
        if job.prints:
            return Choice(usual, "it prints")
        work = self._effort.of(values).operations if self.is_open else 0
        if math.isinf(work):
            return Choice(usual, "its data decide how long it loops")
        if work < max(_LEAST_MULTIPLY_ADDS, _LEAST_WORK_PER_BYTE * self._bytes):
            return Choice(usual, "it is too small to gain by a library's matrix product")
        from kraise_lab.backends.raised.problems import function_for, problem_for
        from kraise_lab.raising.workload import workload_of

        products, rest = workload_of(function_for(problem_for(job.program, job.geometry, values, static)))
        if products < _LEAST_MULTIPLY_ADDS or rest > _MOST_OTHER_WORK * products:
            return Choice(usual, "its raised form is not mostly large matrix products")
        return Choice(TABLE[Xla.name], "it is mostly matrix products, which become library calls")


@per_program
def _sums_products(program: Program) -> bool:
    """Whether a loop adds up products of two floats that both come from memory."""
    read: set[Value] = set()
    products: set[Value] = set()
    everything = list(program.body.walk())
    for op in everything * 2:  # A branch comes before the reads inside it.
        if isinstance(op, ops.Load):
            read.update(op.results)
        elif isinstance(op, ops.If):
            read.update(result for result, sources in joins(op) if not read.isdisjoint(sources))
        elif isinstance(op, ops.Apply) and op.result.type in WIDE_FLOATS and not read.isdisjoint(op.args):
            read.add(op.result)
            if (
                op.intrinsic in ("mul", "fma")
                and op.args[0] is not op.args[1]
                and read.issuperset(op.args[:2])
            ):
                products.add(op.result)
    inside = (op for loop in everything if isinstance(loop, ops.Loop) for op in loop.body.walk())
    sums = (op for op in inside if isinstance(op, ops.Apply) and op.intrinsic in ("add", "sub", "fma"))
    return any(not products.isdisjoint((*op.args, op.result)) for op in sums)
