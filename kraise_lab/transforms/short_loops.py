"""Runs a loop in 32 bits for as long as its numbers are small.

Python's integers have 64 bits, which cost a GPU twice the instructions. Where no range bounds what a loop
carries, a guarded copy of the loop goes first, and the original takes over if a number outgrows the guard.
"""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import partial, reduce

from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.ir import Builder, Op, Program, Region, Type, Value, ops
from kraise_lab.transforms.rewriting import duplicate, rewrite

_LIMITS = tuple(1 << bits for bits in (30, 29, 28, 26, 22, 15))
_MAX_OPERATIONS, _MAX_GUARDS = 80, 8
_GUARD_COST = 2
"""A guard pays for itself when it narrows more operations than this."""


def with_short_loops(program: Program, ranges: Ranges) -> Program:
    """The program itself, if no loop would gain."""
    loops = (op for op in program.body.walk() if isinstance(op, ops.Loop) and _can_split(op))
    guards = {loop: found for loop in loops if (found := _guards(program, loop, ranges))}
    by_params = {loop.params: found for loop, found in guards.items()}
    return rewrite(program, guards, lambda loop, b: _split(loop, by_params[loop.params], b))


def _can_split(loop: ops.Loop) -> bool:
    """Threads that change loops at different trips could not meet, and the header runs once more."""
    body = list(loop.body.walk())
    together = (ops.Loop, ops.Barrier, ops.GridSync, ops.WarpOp, ops.ActiveMask)
    return (
        len(body) <= _MAX_OPERATIONS
        and not any(isinstance(op, together) for op in body)
        and all(isinstance(op, (*ops.PURE, ops.If)) for op in loop.header.walk())
    )


def _is_wide(value: Value, ranges: Ranges) -> bool:
    return value.type.is_integer and value.type.size == 8 and not ranges.of(value).fits(Type.I32)


def _guards(program: Program, loop: ops.Loop, ranges: Ranges) -> list[tuple[int, str, int]]:
    """Each is the position of a carried value, a comparison and a constant."""
    guarded = [
        position
        for position, (param, first) in enumerate(zip(loop.params, loop.initial, strict=True))
        if _is_wide(param, ranges) and not _is_wide(first, ranges)
    ]
    if not 0 < len(guarded) <= _MAX_GUARDS:
        return []
    trip = Region([*loop.header.ops, *loop.body.ops])
    computed = {
        value for op in trip.walk() if isinstance(op, ops.Apply | ops.If | ops.Read) for value in op.results
    }
    mentioned = {value for op in trip.walk() for value in (*op.operands, *_yields(op))}
    outside = {v: ranges.of(v) for v in mentioned - computed if v.type.is_integer or v.type is Type.BOOL}

    def profit(positions: list[int], limit: int) -> int:
        small = dict.fromkeys((loop.params[position] for position in positions), Interval(0, limit - 1))
        assumed = Ranges(replace(program, body=trip), outside | small)
        if any(_is_wide(loop.body.yields[position], assumed) for position in positions):
            return -1
        narrowed = _wide_operations(trip, ranges) - _wide_operations(trip, assumed)
        return narrowed - _GUARD_COST * len(positions)

    limit = max(_LIMITS, key=lambda limit: profit(guarded, limit))
    for position in list(guarded):  # A mere counter costs less than its guard.
        if profit(fewer := [n for n in guarded if n != position], limit) >= profit(guarded, limit):
            guarded = fewer
    if profit(guarded, limit) <= 0:
        return []
    signed = [position for position in guarded if ranges.of(loop.params[position]).low < 0]
    return sorted([*((n, "ge", 0) for n in signed), *((n, "lt", limit) for n in guarded)])


def _yields(op: Op) -> list[Value]:
    return [value for region in op.regions for value in region.yields]


def _wide_operations(region: Region, ranges: Ranges) -> int:
    return sum(any(_is_wide(value, ranges) for value in (*op.operands, *op.results)) for op in region.walk())


def _split(loop: ops.Loop, guards: list[tuple[int, str, int]], b: Builder) -> tuple[Value, ...]:
    short = duplicate(loop)
    short.remark = "in 32 bits while its numbers are small; the next loop finishes"
    with b.inside(short.header):
        tests = [
            b.apply(comparison, short.params[position], b.constant(bound, short.params[position].type))
            for position, comparison, bound in guards
        ]
        short.header.yields = (reduce(partial(b.apply, "and"), tests, short.condition), *short.params)
    loop.initial = short.results = tuple(map(copy, short.params))
    b.append(short)
    b.append(loop)
    return loop.results
