"""Moves before a counted loop what never changes in it, so that its limit and addresses are plain to see."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain

from kraise_lab.ir import Builder, Op, Program, Region, Value, ops
from kraise_lab.transforms.counters import counting, rising_counter
from kraise_lab.transforms.rewriting import rewrite


def without_invariants(
    program: Program, loops: Collection[ops.Loop], unchanging: Collection[ops.Load]
) -> tuple[Program, list[ops.Access]]:
    """For loops that hold no other. Also gives the old program's accesses, in the order of the new.

    It moves what the test computes, and those of the ``unchanging`` loads that every trip makes.
    """
    steady = {load.results for load in unchanging}

    def is_movable(op: Op) -> bool:
        return isinstance(op, ops.PURE) or (isinstance(op, ops.Load) and op.results in steady)

    def rule(loop: ops.Loop, b: Builder) -> Sequence[Value]:
        early, guarded = _invariants(loop, is_movable)
        for op in early:
            loop.header.ops.remove(op)
            b.append(op)
        for op in guarded:
            loop.body.ops.remove(op)
            b.append(_if_any_trip(op, loop, b) if isinstance(op, ops.Load) else op)
        b.append(loop)
        return loop.results

    moved: dict[Op, list[Op]] = {loop: list(chain(*_invariants(loop, is_movable))) for loop in loops}
    order = dict.fromkeys(each for op in program.body.walk() for each in (*moved.get(op, ()), op))
    changed = rewrite(program, [loop for loop in loops if moved[loop]], rule)
    return changed, [op for op in order if isinstance(op, ops.Access)]


def _invariants(loop: ops.Loop, is_movable: Callable[[Op], bool]) -> tuple[list[Op], list[Op]]:
    """Those of the header, and the body's loads with what they need."""
    varying = {*loop.params, *(value for op in Region([loop]).walk() for value in op.results)}

    def settled(region: Region) -> list[Op]:
        found = []
        for op in region.ops:
            if is_movable(op) and varying.isdisjoint(op.operands):
                varying.difference_update(op.results)
                found.append(op)
        return found

    early = settled(loop.header)
    test = Region([op for op in loop.header.ops if op not in early], loop.header.yields)
    if not rising_counter(replace(loop, header=test)):
        return [], []
    needed: set[Value] = set()
    late: list[Op] = []
    for op in reversed(settled(loop.body)):
        if isinstance(op, ops.Load) or not needed.isdisjoint(op.results):
            needed.update(op.operands)
            late.insert(0, op)
    return early, late


def _if_any_trip(load: ops.Load, loop: ops.Loop, b: Builder) -> ops.If:
    start, limit, inclusive = counting(loop)
    own = replace(load, results=tuple(map(copy, load.results)))
    zeros = tuple(b.constant(0, result.type) for result in load.results)
    is_entered = b.apply("le" if inclusive else "lt", start, limit)
    return ops.If(
        is_entered, Region([own], own.results), Region([], zeros), span=load.span, results=load.results
    )
