"""Which values are the same for all threads that compute them together, whatever the arguments."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kraise_lab.ir import Buffer, Op, Program, Region, Space, Value, ops
from kraise_lab.ir.flow import joins, referents

Slope: TypeAlias = tuple[int, int, int]
"""The value is ``slope · threadIdx`` plus something uniform, so that ``i - threadIdx.x`` can cancel."""

FLAT: Slope = (0, 0, 0)


@dataclass(frozen=True)
class _Fact:
    slope: Slope | None
    """None if the value varies in any other way."""
    origin: Op | None = None


_UNIFORM = _Fact(FLAT)


class Uniformity:
    """It takes the kernel to be free of races, and its index arithmetic not to wrap.

    ``block_widths`` are constants that the caller takes to equal the width of a block.
    """

    def __init__(
        self, program: Program, across: Literal["block", "grid"] = "block", block_widths: Collection[int] = ()
    ) -> None:
        self._across_grid = across == "grid"
        self._block_widths = block_widths
        self._referents = referents(program)
        self._definitions = {value: op for op in program.body.walk() for value in op.results}
        self._facts: dict[Value | Buffer, _Fact] = {}
        self._changed = True
        while self._changed:
            self._changed = False
            self._region(program.body, _UNIFORM)

    def varies(self, value: Value) -> bool:
        return self._fact(value).slope != FLAT

    def origin(self, value: Value) -> Op | None:
        """Why a value varies: a coordinate, an atomic or a warp operation."""
        return self._fact(value).origin

    def _fact(self, item: Value | Buffer) -> _Fact:
        return self._facts.get(item, _UNIFORM)

    def _mix(self, items: Iterable[Value | Buffer]) -> _Fact:
        """The fact for an arbitrary function of these."""
        varying = (fact for fact in map(self._fact, items) if fact.slope != FLAT)
        return next((_Fact(None, fact.origin) for fact in varying), _UNIFORM)

    def _learn(self, item: Value | Buffer, fact: _Fact) -> None:
        old = self._facts.get(item)
        if old is None or (old.slope is not None and old.slope != fact.slope):
            self._facts[item] = fact if old is None else _Fact(None, fact.origin or old.origin)
            self._changed = True

    def _region(self, region: Region, control: _Fact) -> None:
        for op in region.ops:
            if isinstance(op, ops.If | ops.Loop):
                self._structured(op, control)
                continue
            if isinstance(op, ops.Store | ops.Atomic):
                stored = control if control.slope != FLAT else self._mix(op.operands)
                for buffer in self._referents[op.address.ref]:
                    if buffer.space is Space.LOCAL:
                        self._learn(buffer, stored)
            for result in op.results:
                self._learn(result, self._result(op))

    def _structured(self, op: ops.If | ops.Loop, control: _Fact) -> None:
        if isinstance(op, ops.Loop):
            for param, first in zip(op.params, op.initial, strict=True):
                self._join(param, [first])
        for region in op.regions:
            self._region(region, control if control.slope != FLAT else self._mix([op.condition]))
        for target, sources in joins(op):
            assigned = self._join(target, sources)
            # Threads that are still in a loop have all made the same number of trips.
            mixes_paths = len(assigned) > 1 if isinstance(op, ops.If) else target in op.results
            if mixes_paths and self.varies(op.condition):
                self._learn(target, self._mix([op.condition]))

    def _join(self, target: Value, sources: Iterable[Value]) -> list[Value]:
        assigned = [value for value in sources if not isinstance(self._definitions.get(value), ops.Undefined)]
        for value in assigned:
            self._learn(target, self._fact(value))
        return assigned

    def _result(self, op: Op) -> _Fact:
        match op:
            case ops.Coordinate(kind="thread"):
                return _Fact((int(op.axis == 0), int(op.axis == 1), int(op.axis == 2)), op)
            case ops.Coordinate(kind="block") if self._across_grid:
                return _Fact(None, op)
            case ops.Atomic() | ops.ActiveMask():
                return _Fact(None, op)
            case ops.Barrier() if not self._across_grid:
                return _UNIFORM
            case ops.Read():
                return self._fact(op.value)
            case ops.Shuffle():
                return self._mix([op.value])
            case ops.Load():
                buffers = self._referents[op.address.ref]
                if self._across_grid and any(buffer.space is Space.SHARED for buffer in buffers):
                    return _Fact(None, op)
                return self._mix([*op.operands, *buffers])
            case ops.Apply():
                mixed = self._mix(op.args)
                slope = self._slope(op)
                return mixed if slope is None else _UNIFORM if slope == FLAT else _Fact(slope, mixed.origin)
        return self._mix(op.operands)

    def _slope(self, op: ops.Apply) -> Slope | None:
        slopes = [slope for arg in op.args if (slope := self._fact(arg).slope) is not None]
        if len(slopes) < len(op.args) or not op.args[-1].type.is_integer:
            return None
        a, b = slopes[0], slopes[-1]
        left, right = op.args[0].constant, op.args[-1].constant
        match op.intrinsic:
            case "cast" if op.result.type.is_integer and op.result.type.bits >= 32:
                return a
            case "add":
                return _combine(a, b, 1)
            case "sub":
                return _combine(a, b, -1)
            case "neg":
                return _combine(FLAT, a, -1)
            case "mul" if right is not None:
                return _combine(FLAT, a, int(right))
            case "mul" if left is not None:
                return _combine(FLAT, b, int(left))
            case "shl" if right is not None and 0 <= right < 64:
                return _combine(FLAT, a, 1 << int(right))
            case "eq" | "ne" | "lt" | "le" | "gt" | "ge" if a == b:
                return FLAT
            case "min" | "max" if a == b:
                return a
            case "select" if a == FLAT and slopes[1] == b:
                return b
            case "div" | "floordiv" if self._is_block_number(*op.args):
                return FLAT
        return None

    def _is_block_number(self, index: Value, width: Value) -> bool:
        """Whether ``index / width`` is ``(width * uniform + threadIdx) / width``."""
        terms = self._terms(index, "add")
        for axis in range(3):
            others = [term for term in terms if not self._is_coordinate(term, "thread", axis)]
            if len(others) == len(terms) - 1 and self._is_width(width, axis):
                multiples = (any(self._is_width(f, axis) for f in self._terms(t, "mul")) for t in others)
                return all(multiples) and not any(map(self.varies, others))
        return False

    def _is_width(self, value: Value, axis: int) -> bool:
        return value.constant in self._block_widths or self._is_coordinate(value, "block_dim", axis)

    def _is_coordinate(self, value: Value, kind: ops.CoordinateKind, axis: int) -> bool:
        op = self._uncast(value)
        return isinstance(op, ops.Coordinate) and (op.kind, op.axis) == (kind, axis)

    def _terms(self, value: Value, intrinsic: str) -> list[Value]:
        op = self._uncast(value)
        return list(op.args) if isinstance(op, ops.Apply) and op.intrinsic == intrinsic else [value]

    def _uncast(self, value: Value) -> Op | None:
        op = self._definitions.get(value)
        while isinstance(op, ops.Apply) and op.intrinsic == "cast" and op.result.type.is_integer:
            op = self._definitions.get(op.args[0])
        return op


def _combine(a: Slope, b: Slope, factor: int) -> Slope:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]
