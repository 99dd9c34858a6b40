"""Reads an element once where a line names it twice, as in ``x[i] * x[i]``."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from kraise_lab.ir import Program, ops
from kraise_lab.transforms.rewriting import rewrite


def repeated_loads(program: Program) -> dict[ops.Load, ops.Load]:
    """Each with its first. Only within a line, so that every line that goes out of bounds is reported."""
    found = {}
    for region in (program.body, *(region for op in program.body.walk() for region in op.regions)):
        seen: dict[Hashable, ops.Load] = {}
        for op in region.ops:
            if isinstance(op, ops.Load) and not op.polls:
                if (first := seen.setdefault(_key(op), op)) is not op:
                    found[op] = first
            elif not isinstance(op, ops.PURE):
                seen.clear()
    return found


def without_repeats(program: Program, repeats: Mapping[ops.Load, ops.Load]) -> Program:
    earlier = {repeat.results: first.results for repeat, first in repeats.items()}
    return rewrite(program, repeats, lambda op, b: earlier[op.results])


def _key(op: ops.Load) -> Hashable:
    address, span = op.address, op.span.user
    operands = [value if value.constant is None else value.constant for value in address.operands]
    return span.source, span.line, op.element, op.count, address.unit, address.members, *operands
