"""Which 64-bit integers are only ever used for their low 32 bits."""

from __future__ import annotations

from collections import defaultdict

from kraise_lab.ir import Program, Value, ops
from kraise_lab.ir.flow import joins

_LOW_BITS_FROM_LOW_BITS = frozenset({"add", "sub", "mul", "neg", "not", "and", "or", "xor", "select", "cast"})


def needing_high_bits(program: Program) -> set[Value]:
    sources: dict[Value, list[Value]] = defaultdict(list)
    pending: list[Value] = []
    for op in program.body.walk():
        for target, copies in joins(op):
            sources[target] += copies
        modular = isinstance(op, ops.Read) or (
            isinstance(op, ops.Apply) and op.intrinsic in _LOW_BITS_FROM_LOW_BITS
        )
        if modular and op.result.type.is_integer:
            sources[op.result] += op.operands if op.result.type.bits == 64 else ()
        elif not op.regions:
            pending += op.operands
    found: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in found:
            found.add(value)
            pending += sources[value]
    return found
