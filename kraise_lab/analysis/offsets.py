"""The unsigned 32-bit arithmetic whose results can serve as offsets as they are."""

from __future__ import annotations

from collections.abc import Collection

from kraise_lab.analysis.graph import Graph
from kraise_lab.analysis.solver import ARITHMETIC, Edge, Node, Way
from kraise_lab.ir import Op, Type, Value, ops

_WRAPPING = ("add", "mul", "shl")
"""A difference that wraps is a negative number, which is either meant or out of bounds."""
_MOVES: frozenset[Way] = ARITHMETIC | {"exchange", "memory"}


def keeps_wrap(op: Op) -> bool:
    """Whether its result is as wrong as an operand that wrapped. A mask, a shift or a hash means to wrap."""
    if not isinstance(op, ops.Apply):
        return True
    type = op.result.type
    linear = op.intrinsic in ("add", "sub", "mul", "neg", "select", "cast", "bitcast")
    return linear and type.is_integer and type.bits >= 32


def offset_arithmetic(graph: Graph) -> frozenset[Op]:
    wrapping = [
        op
        for op in graph.ops
        if isinstance(op, ops.Apply) and op.result.type is Type.U32 and op.intrinsic in _WRAPPING
    ]
    if not wrapping:
        return frozenset()
    addresses = (value for op in graph.targets for value in op.address.operands)
    offsets = graph.reach(addresses, _MOVES, lambda edge: keeps_wrap(edge.op), backward=True)
    return frozenset(op for op in wrapping if op.result in offsets)


def may_be_negative(graph: Graph, negative_scalars: Collection[Value]) -> Collection[Node]:
    """The integers that may stand for negative numbers, though their type is unsigned."""
    literals = {value for op in graph.ops for value in _used(op) if _is_negative(value)}
    sources: list[Node] = [*negative_scalars, *literals]
    for op in graph.ops:
        if isinstance(op, ops.Access | ops.WarpOp):
            sources += (value for value in op.results if value.type.is_signed or value.type.is_float)
        elif isinstance(op, ops.Apply) and (
            op.intrinsic in ("sub", "neg", "not")
            or op.result.type.is_float
            or not literals.isdisjoint(op.args)
        ):
            sources += op.results

    def keeps_sign(edge: Edge) -> bool:
        return not (isinstance(edge.target, Value) and edge.target.type is Type.BOOL)

    return graph.reach(sources, _MOVES, keeps_sign)


def _used(op: Op) -> list[Value]:
    return [*op.operands, *(value for region in op.regions for value in region.yields)]


def _is_negative(value: Value) -> bool:
    """``t + -1`` has become ``t + 4294967295u``."""
    number = value.constant
    return number is not None and (number < 0 or (value.type is Type.U32 and number > 1 << 31))
