"""Which integer arguments shape the computation, and so are worth compiling in."""

from __future__ import annotations

from collections import defaultdict

from kraise_lab.ir import Op, Program, ScalarParam, Value, ops
from kraise_lab.ir.flow import joins


def static_integers(program: Program) -> frozenset[int]:
    """The positions of the scalars with an integer that reaches an address, a branch or a warp's lanes."""
    sources: dict[Value, list[Value]] = defaultdict(list)
    pending: list[Value] = []
    for op in program.body.walk():
        pending += _steering(op)
        for target, copies in joins(op):
            sources[target] += copies
        if isinstance(op, ops.Apply | ops.Read):
            sources[op.result] += op.operands
    reached: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in reached and not value.type.is_float:
            reached.add(value)
            pending += sources[value]
    return frozenset(
        position
        for position, param in enumerate(program.params)
        if isinstance(param, ScalarParam) and any(value in reached for _, value in param.fields)
    )


def _steering(op: Op) -> list[Value]:
    match op:
        case ops.Access(address=address):
            parts = [part for s in address.subscripts for part in (s.index, s.extent, s.stride) if part]
            return [address.ref, address.offset, *parts]
        case ops.If() | ops.Loop():
            return [op.condition]
        case ops.Shuffle():
            return [op.mask, op.lane, op.width]
        case ops.WarpOp():
            return [op.mask]
        case ops.Apply(intrinsic="select"):
            return [op.args[0]]
        case ops.Apply() if op.intrinsic in ops.DIVISIONS:
            return [op.args[1]]
    return []
