"""Keeps in local memory a row that a thread reads again on every trip of an outer loop.

There the threads' copies of an element lie side by side, where in the array they are a row apart.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kraise_lab.ir import Address, Buffer, Builder, Op, Program, Region, Space, Subscript, Type, Value, ops
from kraise_lab.transforms.rewriting import rewrite

LONGEST_ROW = 128


class Reread(NamedTuple):
    """All through ``outer``, a load's address changes only with ``counter``, of a loop inside it."""

    outer: ops.Loop
    counter: Value


def rereads(program: Program) -> dict[ops.Load, Reread]:
    definitions = {value: op for op in program.body.walk() for value in op.results}
    found: dict[ops.Load, Reread] = {}
    for outer in (op for op in program.body.walk() if isinstance(op, ops.Loop)):
        inside = list(outer.body.walk())
        inner_loops = [op for op in inside if isinstance(op, ops.Loop)]
        if not inner_loops:
            continue
        counters = {param for loop in inner_loops for param in loop.params}
        moving = {
            *outer.params,
            *counters,
            *(v for op in (*outer.header.walk(), *inside) for v in op.results),
        }
        for load in (op for op in inside if isinstance(op, ops.Load) and op not in found):
            roots = set(_roots(load.address.operands, moving, definitions, set()))
            if len(roots) == 1 and roots <= counters and load.count == 1 and not load.polls:
                found[load] = Reread(outer, roots.pop())
    return found


def _roots(
    values: Sequence[Value], moving: set[Value], definitions: Mapping[Value, Op], seen: set[Value]
) -> Iterator[Value]:
    for value in values:
        if value in moving and value not in seen:
            seen.add(value)
            op = definitions.get(value)
            yield from _roots(op.operands, moving, definitions, seen) if isinstance(op, ops.PURE) else [value]


def with_memories(
    program: Program, chosen: Mapping[ops.Load, Reread], lengths: Mapping[ops.Load, int]
) -> tuple[Program, set[Value]]:
    """Each element is read when it is first needed. Also gives the conditions that say so, which are rare.

    The arrays must not change, and no counter may be negative. Past its length, a row is always read.
    """
    if not chosen:
        return program, set()
    memories = {
        load.result: [
            Buffer(name, Space.LOCAL, type.dtype, (lengths[load] + 1,))
            for name, type in (("remembered", load.element), ("known", Type.U8))
        ]
        for load in chosen
    }
    by_result, misses = {load.result: (load, reread) for load, reread in chosen.items()}, set()

    def rule(op: Op, b: Builder) -> Sequence[Value]:
        if isinstance(op, ops.Loop):
            for load, reread in chosen.items():
                if reread.outer.results == op.results and reread.outer.params == op.params:
                    _forget(b, memories[load.result][1], lengths[load] + 1)
            b.append(op)
            return op.results
        load, reread = by_result[op.result]
        last = b.constant(lengths[load], Type.I64)
        slot = b.apply("min", b.cast(reread.counter, Type.I64), last)
        kept, known = (_element(b, buffer, slot) for buffer in memories[op.result])
        misses.add(miss := b.apply("eq", b.load(known, Type.U8)[0], b.constant(0, Type.U8)))
        with b.inside(b.branch(miss).then):
            b.append(op)
            b.store(kept, op.results)
            b.store(known, [b.cast(b.apply("lt", slot, last), Type.U8)])
        return b.load(kept, load.element)

    buffers = (*program.buffers, *(buffer for pair in memories.values() for buffer in pair))
    changed: list[Op] = [*chosen, *(reread.outer for reread in chosen.values())]
    return rewrite(replace(program, buffers=buffers), changed, rule), misses


def _element(b: Builder, buffer: Buffer, index: Value) -> Address:
    zero, one = (b.constant(number, Type.I64) for number in (0, 1))
    return Address(b.reference(buffer), zero, buffer.dtype.itemsize, (Subscript(index, None, one),))


def _forget(b: Builder, known: Buffer, length: int) -> None:
    index = Value(Type.I64)
    loop = ops.Loop((b.constant(0, Type.I64),), (index,), Region(), Region(), span=b.span)
    with b.inside(loop.header):
        loop.header.yields = (b.apply("lt", index, b.constant(length, Type.I64)),)
    with b.inside(loop.body):
        b.store(_element(b, known, index), [b.constant(0, Type.U8)])
        loop.body.yields = (b.apply("add", index, b.constant(1, Type.I64)),)
    b.append(loop)
