"""Which values an operation passes on, and which are used."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from kraise_lab.ir import ops
from kraise_lab.ir.program import Op, Program, Region, Value


def joins(op: Op) -> Iterator[tuple[Value, tuple[Value, ...]]]:
    """Each value that an ``If`` or a ``Loop`` defines, with the values that it may be a copy of."""
    if isinstance(op, ops.If):
        for result, a, b in zip(op.results, op.then.yields, op.otherwise.yields, strict=True):
            yield result, (a, b)
    elif isinstance(op, ops.Loop):
        for param, first, following in zip(op.params, op.initial, op.body.yields, strict=True):
            yield param, (first, following)
        for result, value in zip(op.results, op.exits, strict=True):
            yield result, (value,)


def used_values(program: Program) -> set[Value]:
    used: set[Value] = set()
    for op in program.body.walk():
        used.update(op.operands, *(region.yields for region in op.regions))
    return used


def observes_others(op: Op, used: set[Value]) -> bool:
    """Whether a thread can learn through it what others do, and so wait for them."""
    return isinstance(op, ops.Access) and op.polls and not used.isdisjoint(op.results)


def meeting_kind(op: Op) -> Hashable:
    """Barriers or warp operations of one kind can meet, wherever they stand in the source."""
    return type(op).__name__, getattr(op, "kind", None), *(value.type for value in op.operands)


def may_meet_elsewhere(program: Program, op: Op, splits: Sequence[Op]) -> bool:
    """Whether lanes that left at one of the ``splits`` around this operation can come to one like it."""
    everything, kind = list(program.body.walk()), meeting_kind(op)
    for split in splits:
        own = next(set(region.walk()) for region in split.regions if op in region.walk())
        loops = [outer for outer in everything if isinstance(outer, ops.Loop) and split in outer.body.walk()]
        start = everything.index(loops[0] if loops else split)
        if any(meeting_kind(other) == kind and (loops or other not in own) for other in everything[start:]):
            return True
    return False


def free_values(operations: Sequence[Op]) -> Iterator[Value]:
    """Those that are used before they are defined."""
    defined: set[Value] = set()
    for outer in operations:
        inside = list(Region([outer]).walk())
        defined.update(value for op in inside[1:] for value in op.results)
        defined.update(value for op in inside if isinstance(op, ops.Loop) for value in op.params)
        for op in inside:
            used = (*op.operands, *(value for region in op.regions for value in region.yields))
            yield from (value for value in used if value not in defined)
        defined.update(outer.results)
