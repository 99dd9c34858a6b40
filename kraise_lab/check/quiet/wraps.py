"""The warning ``index-overflow``: unsigned 32-bit arithmetic that wraps, and then serves as an offset."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from kraise_lab.analysis.offsets import keeps_wrap, may_be_negative
from kraise_lab.analysis.solver import Node
from kraise_lab.check.quiet.marks import Marks, earliest
from kraise_lab.ir import Array, Op, Type, Value, ops
from kraise_lab.simulate import Access, Threads
from kraise_lab.simulate.values import data_of


def exactly(op: ops.Apply, a: Any, b: Any) -> Any:
    """In Python's integers, or in floats."""
    return a + b if op.intrinsic == "add" else a * b if op.intrinsic == "mul" else a * 2**b


class Wraps(Marks):
    @cached_property
    def _signed(self) -> Collection[Node]:
        scalars = self.setup.scalars.items()
        negative = [value for value, number in scalars if isinstance(value, Value) and number < 0]
        return may_be_negative(self.setup.survey.graph, negative)

    def _meant(self, op: ops.Apply, values: Mapping[Any, Any]) -> list[Any]:
        """``threadIdx.x + step`` wraps if the step is -1, and gives just what was meant."""
        operands = (data_of(values[arg]) for arg in op.args)
        return [
            n.view(np.int32) if arg in self._signed else n for arg, n in zip(op.args, operands, strict=True)
        ]

    def _wraps(self, op: ops.Apply, values: Mapping[Any, Any]) -> Any:
        exact = exactly(op, *(operand.astype(np.float64) for operand in self._meant(op, values)))
        return (exact >= 2.0**32) | (exact < -(2.0**31))

    def overflow(self, op: Op, threads: Threads, values: Mapping[Any, Any]) -> None:
        if isinstance(op, ops.Apply) and op.result.type.is_integer and self._wraps(op, values).any():
            self.follows, self.suspect = True, op

    def result(self, op: ops.Apply, threads: Threads, values: Mapping[Any, Any], marks: list[Any]) -> Any:
        own = earliest(marks) if keeps_wrap(op, self.setup.survey.graph) else None
        if own is not None and op.intrinsic == "sub" and marks[0] is not None:
            # The distance between two offsets that both wrapped is right, and so is one that wraps back.
            a, b = (data_of(values[arg]) for arg in op.args)
            is_right = (a < b) & (op.result.type is Type.U32) | (marks[1] is not None and marks[1] != 0)
            own = np.where((marks[0] != 0) & is_right, 0, own)
        if op is self.suspect:
            own = earliest([own, self.bear(op, threads, self._wraps(op, values), self._meant(op, values))])
        return own

    def access(self, access: Access) -> None:
        marks = earliest([self.marks_of(value, access.threads) for value in access.op.address.operands])
        if marks is not None:
            positions: Array = marks.nonzero()[0]
            self.blame(marks[positions], access, positions)
        super().access(access)
