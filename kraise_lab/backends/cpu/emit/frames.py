"""A frame is the memory of one block: its arrays, and the values that live from one phase to another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from kraise_lab.backends.cpu.records import LINE
from kraise_lab.backends.cpu.variation import Level, Variation
from kraise_lab.ir import Op, Value, ops
from kraise_lab.ir.flow import free_values
from kraise_lab.transforms.phases import Move, Phase

PADDING = 2304
"""The bytes before and after a shared array, which lanes that are off may touch: over twice a row's span."""
_MOST_RECOMPUTED = 24


@dataclass
class Frame:
    size: int = 0

    def reserve(self, size: int, padding: int = 0) -> int:
        start = self.size + padding
        self.size = start + -(-size // LINE) * LINE + padding
        return start


@dataclass
class Inheritance:
    """What a phase needs from those before it."""

    loaded: dict[Value, None] = field(default_factory=dict)
    recomputed: dict[Op, None] = field(default_factory=dict)


class Crossings:
    """A value that a later phase needs is computed again if that is cheap, and otherwise kept."""

    def __init__(self, phases: Sequence[Phase], variation: Variation) -> None:
        self._variation = variation
        self._costs: dict[Value, int] = {}
        self._definitions: dict[Value, Op] = {}
        for op in (op for phase in phases for op in phase.each):
            if isinstance(op, Move):
                self._costs.update(dict.fromkeys(op.results, 1))
            elif self._is_cheap(op):
                cost = 1 + sum(map(self._cost, op.operands))
                if cost <= _MOST_RECOMPUTED:
                    self._costs[op.result], self._definitions[op.result] = cost, op
        self.inherited = {phase: self._inheritance(phase.each) for phase in phases}
        self.kept = {value for inheritance in self.inherited.values() for value in inheritance.loaded}

    def _is_cheap(self, op: Op) -> bool:
        if isinstance(op, ops.Apply):
            return not (op.may_divide_by_zero or op.result.type.is_float or op.args[0].type.is_float)
        return isinstance(op, ops.PURE)

    def _cost(self, value: Value) -> int:
        return (
            0 if self._variation.of(value).level is Level.BLOCK else self._costs.get(value, _MOST_RECOMPUTED)
        )

    def _inheritance(self, operations: Sequence[Op]) -> Inheritance:
        found = Inheritance()

        def need(value: Value) -> None:
            op = self._definitions.get(value)
            if value.constant is not None or self._variation.known(value) is not None:
                return
            if op is None:
                found.loaded[value] = None
            elif op not in found.recomputed:
                for operand in op.operands:
                    need(operand)
                found.recomputed[op] = None

        for value in free_values(operations):
            need(value)
        return found
