"""Facts about how values and refs flow through a program, for every reader."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kraise_lab.ir import ops
from kraise_lab.ir.program import ArrayParam, Buffer, Op, Program, Value
from kraise_lab.ir.types import Type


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


def referents(program: Program) -> dict[Value, tuple[Buffer, ...]]:
    """For each ref, the buffers that it may refer to, in the order of ``program.buffers``."""
    found: dict[Value, set[Buffer]] = defaultdict(set)
    copies: list[tuple[Value, tuple[Value, ...]]] = []
    for op in program.body.walk():
        if isinstance(op, ops.Reference):
            found[op.result].update([op.buffer] if op.buffer else [])
        elif op.regions:
            copies += [join for join in joins(op) if join[0].type is Type.REF]
        elif op.results and op.results[0].type is Type.REF:
            copies.append((op.result, op.operands))
    changed = True
    while changed:
        changed = False
        for target, sources in copies:
            before = len(found[target])
            found[target].update(*(found[source] for source in sources))
            changed |= len(found[target]) > before
    return {
        ref: tuple(buffer for buffer in program.buffers if buffer in buffers)
        for ref, buffers in found.items()
        if ref.type is Type.REF
    }


def written_buffers(program: Program) -> set[Buffer]:
    targets = referents(program)
    writes = (op for op in program.body.walk() if isinstance(op, ops.Store | ops.Atomic))
    return {buffer for op in writes for buffer in targets[op.address.ref]}


def written_params(program: Program) -> tuple[int, ...]:
    """The positions of the array parameters that the source may write, whatever the sizes."""
    written = written_buffers(program)
    return tuple(
        position
        for position, param in enumerate(program.params)
        if isinstance(param, ArrayParam) and param.buffer in written
    )


def used_values(program: Program) -> set[Value]:
    used: set[Value] = set()
    for op in program.body.walk():
        used.update(op.operands, *(region.yields for region in op.regions))
    return used


def observes_others(op: Op, used: set[Value]) -> bool:
    """Whether a thread can learn through it what others do, and so wait for them."""
    return isinstance(op, ops.Access) and op.polls and not used.isdisjoint(op.results)
