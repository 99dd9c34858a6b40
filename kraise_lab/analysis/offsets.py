"""The unsigned 32-bit arithmetic whose results can serve as offsets as they are."""

from __future__ import annotations

from collections.abc import Collection

from kraise_lab.analysis.graph import Graph
from kraise_lab.analysis.solver import ARITHMETIC, Edge, Node, Way
from kraise_lab.ir import Op, Type, Value, ops

_WRAPPING = ("add", "mul", "shl")
"""A difference that wraps is a negative number, which is either meant or out of bounds."""
_MOVES: frozenset[Way] = ARITHMETIC | {"exchange", "memory"}
_REMAINDER_STEPS = 6
_LONGEST_STEP_BACK = 1 << 28


def keeps_wrap(op: Op, graph: Graph) -> bool:
    """Whether its result is as wrong as an operand that wrapped. A mask or a shift means to wrap."""
    if not isinstance(op, ops.Apply):
        return True
    type = op.result.type
    keeps = op.intrinsic in ("add", "sub", "mul", "neg", "or", "select", "cast", "bitcast")
    return keeps and type.is_integer and type.bits >= 32 and not _is_remainder(op, graph)


def _is_remainder(op: ops.Apply, graph: Graph) -> bool:
    """Spelled out, as in ``h - h / n * n``."""
    made_of = set(op.args[1:]) if op.intrinsic == "sub" else set()
    for _ in range(_REMAINDER_STEPS):
        makers = (graph.definitions.get(value) for value in made_of)
        made_of |= {arg for maker in makers if isinstance(maker, ops.Apply) for arg in maker.args}
    return op.args[0].constant is None and op.args[0] in made_of


def offset_arithmetic(graph: Graph) -> frozenset[Op]:
    wrapping = [
        op
        for op in graph.ops
        if isinstance(op, ops.Apply) and op.result.type is Type.U32 and op.intrinsic in _WRAPPING
    ]
    if not wrapping:
        return frozenset()
    addresses = (value for op in graph.targets for value in op.address.operands)
    offsets = graph.reach(addresses, _MOVES, lambda edge: keeps_wrap(edge.op, graph), backward=True)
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
            or _spreads_sign(op)
            or not literals.isdisjoint(op.args)
        ):
            sources += op.results

    def keeps_sign(edge: Edge) -> bool:
        return not (isinstance(edge.target, Value) and edge.target.type is Type.BOOL)

    return graph.reach(sources, _MOVES, keeps_sign)


def _spreads_sign(op: ops.Apply) -> bool:
    type = op.result.type
    return type.is_signed and (op.intrinsic == "shr" or type.bits < 32)


def _used(op: Op) -> list[Value]:
    return [*op.operands, *(value for region in op.regions for value in region.yields)]


def _is_negative(value: Value) -> bool:
    """``t + -1`` has become ``t + 4294967295u``. A hash's multiplier is no such step."""
    number = value.constant
    return number is not None and (
        number < 0 or (value.type is Type.U32 and number >= (1 << 32) - _LONGEST_STEP_BACK)
    )
