"""The counters of a loop, and the test on them that says how many trips are left."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from kraise_lab.analysis.going_on import GoingOn
from kraise_lab.analysis.graph import graph_of
from kraise_lab.ir import Op, Program, Region, Value, ops
from kraise_lab.ir.program import per_program

_COMPARISONS = ("lt", "le", "gt", "ge", "ne")


@dataclass(frozen=True)
class Counting:
    counters: Mapping[Value, Mapping[Value, int]]
    """The parameters to which every trip adds the same amount, each with the terms of its next value."""
    distance: Mapping[Value, int]
    """A sum of counters and of values that never change, with their factors. The loop ends at zero."""
    inclusive: bool
    """Whether it makes a trip at zero."""
    ends_early: bool
    """Whether anything else can end it."""


@per_program
def counted_loops(program: Program) -> dict[ops.Loop, Counting]:
    loops = (op for op in graph_of(program).ops if isinstance(op, ops.Loop))
    return {loop: found for loop in loops if (found := _Reader(program, loop).counting())}


class _Reader:
    def __init__(self, program: Program, loop: ops.Loop) -> None:
        self._loop, self._going_on = loop, GoingOn(loop)
        graph, inside = graph_of(program), list(Region([loop]).walk())
        writes = (op for op in inside if isinstance(op, ops.Store | ops.Atomic))
        written = {buffer for op in writes for buffer in graph.targets[op]}

        def is_steady(op: Op) -> bool:
            if isinstance(op, ops.Load):
                return not op.polls and written.isdisjoint(graph.targets[op])
            return isinstance(op, ops.PURE)

        self._changing = {param for op in inside if isinstance(op, ops.Loop) for param in op.params}
        self._changing.update(value for op in inside if op.regions for value in op.results)
        for op in inside:
            if not is_steady(op) or not self._changing.isdisjoint(op.operands):
                self._changing.update(op.results)

    def counting(self) -> Counting | None:
        loop, going_on = self._loop, self._going_on
        sums = {p: self._terms(going_on.following(p)) for p in loop.params if p.type.is_integer}
        steps = {param: terms for param, terms in sums.items() if self._moving(terms) == {param: 1}}
        # Other values of the loop are gone by the end of a trip.
        at_hand = {value for op in loop.header.ops for value in op.results}
        for value, truth in going_on.implied(loop.condition, True):
            if not (test := self._comparison(value)) or not test.args[0].type.is_integer:
                continue
            distance = self._terms(test.args[0])
            distance.subtract(self._terms(test.args[1]))
            moving = self._moving(distance).keys()
            is_known = all(term in at_hand or term not in going_on.definitions for term in distance)
            if truth and moving and moving <= steps.keys() and is_known:
                return Counting(steps, distance, test.intrinsic in ("le", "ge"), value is not loop.condition)
        return None

    def _comparison(self, value: Value) -> ops.Apply | None:
        op = self._going_on.definitions.get(value)
        if isinstance(op, ops.Apply) and op.intrinsic == "select" and op.args[0] not in self._changing:
            # A range whose step has an unknown sign.
            up, down = map(self._comparison, op.args[1:])
            return up if up and down and up.args == down.args else None
        return op if isinstance(op, ops.Apply) and op.intrinsic in _COMPARISONS else None

    def _moving(self, terms: Mapping[Value, int]) -> dict[Value, int]:
        return {value: factor for value, factor in terms.items() if factor and value in self._changing}

    def _terms(self, value: Value, depth: int = 0) -> Counter[Value]:
        op = self._going_on.definitions.get(value)
        if isinstance(op, ops.Read):
            return self._terms(op.value, depth + 1)
        if not isinstance(op, ops.Apply) or not op.args[0].type.is_integer or depth > 8:
            return Counter({value: 1})
        constants = [int(arg.constant) for arg in op.args if arg.constant is not None]
        if op.intrinsic == "mul" and len(constants) == 1:
            factors = [constants[0] * (arg.constant is None) for arg in op.args]
        elif not (factors := {"cast": [1], "add": [1, 1], "sub": [1, -1]}.get(op.intrinsic, [])):
            return Counter({value: 1})
        terms: Counter[Value] = Counter()
        for arg, factor in zip(op.args, factors, strict=True):
            terms.update({term: factor * own for term, own in self._terms(arg, depth + 1).items()})
        return terms
