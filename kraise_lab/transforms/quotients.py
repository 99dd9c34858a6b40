"""Takes the threads of a vector a quotient at a time, where they split an index into ``i / n`` and ``i % n``.

Those with one quotient have remainders that rise by one, so what they touch lies side by side.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from kraise_lab.analysis.ranges import Ranges
from kraise_lab.ir import Builder, Op, Program, Region, Type, Value, ops
from kraise_lab.ir.flow import free_values
from kraise_lab.transforms.rewriting import rewrite

_MOST_TURNS = 5
_QUOTIENTS, _REMAINDERS = ("div", "floordiv", "shr"), ("rem", "mod", "and")


class Stretch(NamedTuple):
    """Operations of one region, in their order, that give nothing to the rest."""

    operations: Sequence[Op]
    dividend: Value
    divisor: int
    highest: int
    """Of the dividend, which is never negative."""


def _division(op: Op) -> tuple[Value, int] | None:
    if not isinstance(op, ops.Apply) or op.intrinsic not in (*_QUOTIENTS, *_REMAINDERS):
        return None
    index, by = op.args
    if not index.type.is_integer or index.type.bits < 32 or by.constant is None or by.constant <= 0:
        return None
    number = int(by.constant)
    if op.intrinsic == "shr":
        return (index, 1 << number) if number < 31 else None
    if op.intrinsic == "and":
        return None if number & number + 1 else (index, number + 1)
    return index, number


def _turns(divisor: int, length: int) -> int:
    return -(-(length - 1) // divisor) + 1


def stretches(
    region: Region, ranges: Ranges, length: int, is_wanted: Callable[[ops.Apply], bool], fixed: Collection[Op]
) -> list[Stretch]:
    """Those that start at a wanted division, hold none of the ``fixed``, and do not overlap."""
    found: list[Stretch] = []
    taken: set[Op] = set()
    for position, op in enumerate(region.ops):
        if op in taken:
            continue
        if isinstance(op, ops.Apply) and (division := _division(op)) and is_wanted(op):
            bounds = ranges.at(op, division[0])
            is_plain = bounds.low >= 0 and bounds.high < 1 << 31 and division[1] < 1 << 16
            if is_plain and _turns(division[1], length) <= _MOST_TURNS:
                own = _dependents(region.ops[position:], region.yields, division)
                if own and taken.isdisjoint(own) and not any(inner in fixed for inner in Region(own).walk()):
                    found.append(Stretch(own, *division, bounds.high))
                    taken.update(region.ops[position : region.ops.index(own[-1]) + 1])
    inner_regions = (inner for op in region.ops if op not in taken for inner in op.regions)
    return found + [
        each for inner in inner_regions for each in stretches(inner, ranges, length, is_wanted, fixed)
    ]


def _dependents(operations: Sequence[Op], yields: Sequence[Value], division: tuple[Value, int]) -> list[Op]:
    """What needs the division, and what must keep its place among that. Empty if a result is used later."""
    needing, last = set[Value](), 0
    for position, op in enumerate(operations):
        if _division(op) == division or not needing.isdisjoint(free_values([op])):
            needing.update(op.results)
            last = position
    own, defined = list[Op](), set[Value]()
    for op in operations[: last + 1]:
        if not isinstance(op, ops.PURE) or op.result in needing or not defined.isdisjoint(op.operands):
            own.append(op)
            defined.update(op.results)
    return own if defined.isdisjoint([*free_values(operations[last + 1 :]), *yields]) else []


def by_quotients(program: Program, chosen: Sequence[Stretch], axis: int, length: int) -> Program:
    """For indices that rise by one along a row of this length. Each thread runs a stretch in one turn."""
    owners = {op: stretch for stretch in chosen for op in stretch.operations}
    # The rule meets its copies in this order, as no stretch holds another.
    originals, held = iter([op for op in program.body.walk() if op in owners]), list[Op]()

    def rule(op: Op, b: Builder) -> Sequence[Value]:
        stretch = owners[next(originals)]
        held.append(op)
        if len(held) == len(stretch.operations):
            _in_turns(b, stretch._replace(operations=held.copy()), axis, length)
            held.clear()
        return op.results

    return rewrite(program, owners, rule)


def _in_turns(b: Builder, stretch: Stretch, axis: int, length: int) -> None:
    def number(n: int) -> Value:
        return b.constant(n, Type.I32)

    @contextmanager
    def only_if(comparison: str, value: Value, limit: int) -> Iterator[None]:
        with b.inside(b.branch(b.apply(comparison, value, number(limit))).then):
            yield

    divisor, index = stretch.divisor, b.cast(stretch.dividend, Type.I32)
    start = b.apply("sub", index, b.apply("and", b.coordinate("thread", axis), number(length - 1)))
    first = b.apply("div", b.apply("max", start, number(0)), number(divisor))
    turn, header, body = Value(Type.I32, "turn"), Region(), Region()
    with b.inside(header):
        header.yields = (b.apply("lt", turn, number(_turns(divisor, length))),)
    with b.inside(body):
        quotient = b.apply("add", first, turn)
        # The first test is only there for the ranges, so that they prove what they did before.
        with only_if("le", quotient, stretch.highest // divisor):
            rest = b.apply("sub", index, b.apply("mul", quotient, number(divisor)))
            with only_if("ge", rest, 0), only_if("lt", rest, divisor):
                _append_with(b, stretch, quotient, rest)
        body.yields = (b.apply("add", turn, number(1)),)
    b.append(ops.Loop(params=(turn,), initial=(number(0),), header=header, body=body, span=b.span))


def _append_with(b: Builder, stretch: Stretch, quotient: Value, rest: Value) -> None:
    answers: dict[Value, Value] = {}
    for op in stretch.operations:
        if isinstance(op, ops.Apply) and _division(op) == (stretch.dividend, stretch.divisor):
            answers[op.result] = b.cast(quotient if op.intrinsic in _QUOTIENTS else rest, op.result.type)
            continue
        for inner in Region([op]).walk():
            inner.map_operands(lambda value: answers.get(value, value))
            for region in inner.regions:
                region.yields = tuple(answers.get(value, value) for value in region.yields)
        b.append(op)
