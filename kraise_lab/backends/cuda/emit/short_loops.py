"""Runs a loop in 32 bits for as long as its numbers are small.

Python's integers have 64 bits, which cost a GPU twice the instructions. Where no range bounds what a loop
carries, a guarded copy of the loop goes first, and the original takes over if a number outgrows the guard.
"""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import reduce

from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.ir import Op, Program, Region, Type, Value, ops
from kraise_lab.ir.simplify import constant

_LIMITS = tuple(1 << bits for bits in (30, 29, 28, 26, 22, 15))
_MAX_OPERATIONS, _MAX_GUARDS = 80, 8
_GUARD_COST = 2
"""A guard pays for itself when it narrows more operations than this."""


class ShortLoop(ops.Loop):
    """The guarded copy."""


def with_short_loops(program: Program, ranges: Ranges) -> Program:
    """The program itself, if no loop would gain."""
    loops = (op for op in program.body.walk() if isinstance(op, ops.Loop) and _can_split(op))
    guards = {loop: found for loop in loops if (found := _guards(program, loop, ranges))}
    return replace(program, body=_Copier(guards).region(program.body)) if guards else program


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


class _Copier:
    def __init__(self, guards: dict[ops.Loop, list[tuple[int, str, int]]]) -> None:
        self.guards = guards
        self.renamed: dict[Value, Value] = {}

    def value(self, value: Value) -> Value:
        return self.renamed.get(value, value)

    def fresh(self, values: tuple[Value, ...]) -> tuple[Value, ...]:
        self.renamed.update({value: copy(value) for value in values})
        return tuple(map(self.value, values))

    def region(self, region: Region) -> Region:
        copied: list[Op] = []
        for op in region.ops:
            if isinstance(op, ops.Loop) and op in self.guards:
                short, rest = self.short_loop(op), self.loop(op)
                rest.initial = short.results
                copied += [short, rest]
            else:
                copied.append(self.loop(op) if isinstance(op, ops.Loop) else self.operation(op))
        return Region(copied, tuple(map(self.value, region.yields)))

    def operation(self, op: Op) -> Op:
        new = copy(op)
        new.map_operands(self.value)
        if isinstance(new, ops.If):
            new.then, new.otherwise = self.region(new.then), self.region(new.otherwise)
        new.results = self.fresh(op.results)
        return new

    def loop(self, op: ops.Loop) -> ops.Loop:
        initial, params = tuple(map(self.value, op.initial)), self.fresh(op.params)
        header, body = self.region(op.header), self.region(op.body)
        return ops.Loop(initial, params, header, body, span=op.span, results=self.fresh(op.results))

    def short_loop(self, op: ops.Loop) -> ShortLoop:
        loop = self.loop(op)

        def apply(name: str, a: Value, b: Value) -> Value:
            loop.header.ops.append(ops.Apply(name, (a, b), span=op.span, results=(Value(Type.BOOL),)))
            return loop.header.ops[-1].result

        tests = [
            apply(comparison, loop.params[position], constant(bound, loop.params[position].type))
            for position, comparison, bound in self.guards[op]
        ]
        going = reduce(lambda a, b: apply("and", a, b), tests, loop.condition)
        loop.header.yields = (going, *loop.params)
        results = tuple(map(copy, loop.params))
        return ShortLoop(loop.initial, loop.params, loop.header, loop.body, span=op.span, results=results)
