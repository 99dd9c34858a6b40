"""What a loop keeps fixed, and which of its variables move by a fixed step."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from kraise_lab.analysis.graph import Graph
from kraise_lab.ir import Op, Region, Type, Value, ops

Steps: TypeAlias = list[tuple[int, Value]]
"""Signed values, the same on every trip, whose sum is added to a variable."""


class LoopFacts:
    def __init__(self, graph: Graph, loop: ops.Loop, is_fixed_load: Callable[[ops.Load], bool]) -> None:
        self.loop = loop
        self.operations = [*loop.header.walk(), *loop.body.walk()]
        self._definitions = {result: op for op in self.operations for result in op.results}
        movable = dict.fromkeys(op for op in (*loop.header.ops, *loop.body.ops) if isinstance(op, ops.PURE))
        fixed = (value for value, op in self._definitions.items() if op not in movable)
        self._inner = graph.reach([*loop.params, *fixed], {"operand"}, lambda edge: edge.op in movable)
        self.invariants = [op for op in movable if op.result not in self._inner]
        """The pure operations at the top of the loop that give the same on every trip."""
        steady = set(_steady_flags(loop.header, set(loop.params)))
        self.pure_header = all(
            isinstance(op, (*ops.PURE, ops.If))
            or op in steady
            or (isinstance(op, ops.Load) and is_fixed_load(op))
            for op in loop.header.walk()
        )
        self.synchronises = any(isinstance(op, ops.Barrier | ops.WarpSync) for op in self.operations)
        self.crosses_blocks = any(isinstance(op, ops.GridSync | ops.Fence) for op in self.operations)
        self.inductions: dict[Value, Steps] = {}
        for param, following in zip(loop.params, loop.body.yields, strict=True):
            if param.type.is_integer and (steps := self._steps(param, following)) is not None:
                self.inductions[param] = steps

    def _steps(self, param: Value, value: Value) -> Steps | None:
        steps: Steps = []
        while value is not param:
            op = self._definitions.get(value)
            if not value.type.is_integer or value.type.bits < param.type.bits:
                return None
            if isinstance(op, ops.Read) or (isinstance(op, ops.Apply) and op.intrinsic == "cast"):
                value = op.operands[0]
            elif (
                isinstance(op, ops.Apply) and op.intrinsic in ("add", "sub") and op.args[1] not in self._inner
            ):
                steps.append((1 if op.intrinsic == "add" else -1, op.args[1]))
                value = op.args[0]
            elif isinstance(op, ops.Apply) and op.intrinsic == "add" and op.args[0] not in self._inner:
                steps.append((1, op.args[0]))
                value = op.args[1]
            else:
                return None
        return steps

    def header_values_used_by_body(self) -> list[Value]:
        defined = {*self.loop.params, *(result for op in self.loop.header.ops for result in op.results)}
        used = [value for op in self.loop.body.walk() for value in _uses(op)]
        return [value for value in dict.fromkeys([*used, *self.loop.body.yields]) if value in defined]


def _steady_flags(region: Region, moving: set[Value]) -> Iterator[Op]:
    """The assertions, and the flags that are set, alike on every trip. Repeating one changes nothing.

    The guard of a load whose address the loop does not change has these. Adds to ``moving`` as it goes.
    """
    for op in region.ops:
        is_steady = moving.isdisjoint(op.operands)
        if is_steady and isinstance(op, ops.If):
            for inner in op.regions:
                yield from _steady_flags(inner, moving)
        elif is_steady and (isinstance(op, ops.Assert) or _sets_a_flag(op)):
            yield op
        if not moving.isdisjoint(_uses(op)):
            moving.update(value for inner in Region([op]).walk() for value in inner.results)


def _sets_a_flag(op: Op) -> bool:
    """Only a guard has an atomic on a bool, and it ignores the result."""
    return isinstance(op, ops.Atomic) and op.kind == "or" and op.element is Type.BOOL


def _uses(op: Op) -> list[Value]:
    regions: Sequence[Region] = op.regions
    return [*op.operands, *(value for region in regions for value in region.yields)]
