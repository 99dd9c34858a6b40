"""Which values are the same for all threads that compute them together, whatever the arguments."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.solver import Contents, Edge, Node, Way
from kraise_lab.ir import Op, Program, Space, Value, ops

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
        self._graph = graph = graph_of(program)
        self._definitions = graph.definitions
        self._facts: dict[Node, _Fact] = dict.fromkeys(graph.ops, _UNIFORM)
        for node in (*graph.leaving, *graph.definitions):
            if node not in graph.entering:
                op = graph.definitions.get(node) if isinstance(node, Value) else None
                self._facts[node] = self._result(op) if op else _UNIFORM
        graph.solve(self._facts, get_args(Way), _join, self._across)

    def varies(self, value: Value) -> bool:
        return self._fact(value).slope != FLAT

    def origin(self, value: Value) -> Op | None:
        """Why a value varies: a coordinate, an atomic or a warp operation."""
        return self._fact(value).origin

    def _fact(self, node: Node) -> _Fact:
        return self._facts.get(node, _UNIFORM)

    def _mix(self, nodes: Iterable[Node]) -> _Fact:
        """The fact for an arbitrary function of these."""
        varying = (fact for fact in map(self._fact, nodes) if fact.slope != FLAT)
        return next((_Fact(None, fact.origin) for fact in varying), _UNIFORM)

    def _across(self, edge: Edge, fact: _Fact) -> _Fact | None:
        op, target = edge.op, edge.target
        if edge.way == "copy":
            return fact if self._is_assigned(edge.source) else None
        if edge.way == "choice":
            return self._mix([edge.source]) if fact.slope != FLAT and self._mixes_paths(op, target) else None
        if edge.way == "control" and not (op.regions or isinstance(op, ops.Store | ops.Atomic)):
            return None
        if isinstance(target, Op | Contents):
            return self._mix([edge.source])
        if isinstance(op, ops.Load) and edge.way == "memory":
            # Only in a local array can threads find different things at one address.
            is_private = any(buffer.space is Space.LOCAL for buffer in self._graph.targets[op])
            return self._mix([edge.source]) if is_private and fact.slope != FLAT else None
        if isinstance(op, ops.If | ops.Loop):
            return None
        return self._result(op)

    def _is_assigned(self, value: Node) -> bool:
        return not (isinstance(value, Value) and isinstance(self._definitions.get(value), ops.Undefined))

    def _mixes_paths(self, op: Op, target: Node) -> bool:
        if isinstance(op, ops.Loop):
            # Threads that are still in a loop have all made the same number of trips.
            return target in op.results
        return all(self._is_assigned(arm.yields[op.results.index(target)]) for arm in op.regions)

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
            case ops.Load(is_atomic=True):
                return _Fact(None, op)
            case ops.Load():
                if self._across_grid and any(b.space is Space.SHARED for b in self._graph.targets[op]):
                    return _Fact(None, op)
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


def _join(old: _Fact, new: _Fact) -> _Fact:
    return old if old.slope in (None, new.slope) else _Fact(None, new.origin or old.origin)


def _combine(a: Slope, b: Slope, factor: int) -> Slope:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]
