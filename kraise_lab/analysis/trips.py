"""Bounds on how often loops repeat, and so on how much a thread does."""

from __future__ import annotations

from collections.abc import Mapping

from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.ir import Op, Program, Region, Value, ops


class Trips:
    def __init__(self, program: Program, ranges: Ranges, weights: Mapping[Op, float] | None = None) -> None:
        """An operation counts once, unless it has a weight."""
        self._ranges, self._weights = ranges, weights or {}
        self._definitions = {value: op for op in program.body.walk() for value in op.results}
        self._work: dict[Op, float] = {}

    def most(self, loop: ops.Loop) -> float:
        """Infinite, unless some integer that it carries moves one way on every trip, and never wraps."""
        if not self._ranges.of(loop.condition).has(True):
            return 0
        carried = zip(loop.params, loop.body.yields, strict=True)
        counts = (self._steps(loop, *pair) for pair in carried if pair[0].type.is_integer)
        return min(counts, default=float("inf"))

    def work(self, region: Region) -> float:
        """The most operations that one thread runs in it."""
        return sum([self.work_of(op) for op in region.ops])

    def work_of(self, op: Op) -> float:
        if isinstance(op, ops.Loop) and op not in self._work:
            trips, body = self.most(op), self.work(op.body)
            # Zero times infinity would be NaN.
            self._work[op] = (trips + 1) * (self.work(op.header) + 1) + (trips and body and trips * body)
        return self._work.get(op) or self._weights.get(op, 1) + sum(
            [self.work(region) for region in op.regions]
        )

    def _steps(self, loop: ops.Loop, param: Value, following: Value) -> float:
        op = self._definitions.get(self._uncast(following))
        if not isinstance(op, ops.Apply) or len(op.args) != 2 or not self._ranges.is_exact(op):
            return float("inf")
        orders = (op.args, op.args[::-1]) if op.intrinsic in ("add", "mul") else (op.args,)
        for own, other in orders:
            if self._uncast(own) is param:
                step = self._ranges.at(op, other)
                most = _steps(op.intrinsic, self._ranges.at(op, param), step)
                is_rising = op.intrinsic == "add" and step.low > 0
                return min(most, self._rises(loop, param, step.low)) if is_rising else most
        return float("inf")

    def _rises(self, loop: ops.Loop, param: Value, step: int) -> float:
        """A limit may lie close above the start, wherever that is, as in ``range(start, start + n)``."""
        test = self._definitions.get(loop.condition)
        if not isinstance(test, ops.Apply) or test.intrinsic not in ("lt", "le") or test.args[0] is not param:
            return float("inf")
        room = self._ranges.most_above(test.args[1], loop.initial[loop.params.index(param)])
        return max((room - (test.intrinsic == "lt")) // step + 1, 0)

    def _uncast(self, value: Value) -> Value:
        op = self._definitions.get(value)
        while isinstance(op, ops.Apply) and op.intrinsic == "cast" and self._ranges.is_exact(op):
            value = op.args[0]
            op = self._definitions.get(value)
        return value


def _steps(name: str, counter: Interval, operand: Interval) -> float:
    """How often the operation can be applied to a counter that stays in its interval."""
    if name in ("add", "sub") and not operand.has(0):
        return (counter.high - counter.low) // min(map(abs, operand)) + 1
    least = {"mul": 2, "div": 2, "floordiv": 2, "shl": 1, "shr": 1}.get(name)
    if least and operand.low >= least and counter.low > 0:
        return (counter.high // counter.low).bit_length() + 1
    return float("inf")
