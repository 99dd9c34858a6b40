"""Whether a kernel can tell how its threads are divided into blocks."""

from __future__ import annotations

from kraise_lab.ir import Program, Space, Value, ops
from kraise_lab.ir.program import per_program

_COLLECTIVE = (ops.Barrier, ops.GridSync, ops.WarpOp, ops.ActiveMask, ops.Print)
_JOINED = {
    ("mul", frozenset({"block", "block_dim"})): "start",
    ("add", frozenset({"start", "thread"})): None,
}


@per_program
def ignores_blocks(program: Program) -> bool:
    """Whether its threads work apart, and know of their place only ``block * block_dim + thread``."""
    if any(buffer.space is Space.SHARED for buffer in program.buffers):
        return False
    parts: dict[Value, tuple[str, int]] = {}
    for op in (everything := list(program.body.walk())):
        known = [parts[value] for value in op.operands if value in parts]
        if isinstance(op, _COLLECTIVE):
            return False
        if isinstance(op, ops.Coordinate) and op.kind != "range_dim":
            parts[op.result] = op.kind, op.axis
        elif known and not isinstance(op, ops.Record):
            is_integer = isinstance(op, ops.Apply) and op.result.type.is_integer and op.result.type.bits >= 32
            name = op.intrinsic if isinstance(op, ops.Apply) and is_integer else None
            kinds, axes = map(frozenset, zip(*known, strict=True))
            if name == "cast" or isinstance(op, ops.Read):
                parts[op.result] = known[0]
            elif name is None or (name, kinds) not in _JOINED or len(axes) > 1:
                return False
            elif joined := _JOINED[name, kinds]:
                parts[op.result] = joined, known[0][1]
    yielded = (value for op in everything for region in op.regions for value in region.yields)
    conditions = (op.condition for op in everything if isinstance(op, ops.Loop))
    return parts.keys().isdisjoint([*yielded, *conditions])
