"""Long runs of operations that repeat, as a macro writes them out, rolled up into loops.

XLA then compiles one round of a cipher, or one stage between barriers, in place of hundreds.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from kraise_lab.ir import (
    Address,
    Buffer,
    Builder,
    Op,
    Program,
    Region,
    Space,
    Subscript,
    Type,
    Value,
    ops,
    verify,
)
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising import costs
from kraise_lab.transforms.rewriting import duplicate

_Values: TypeAlias = Mapping[Op, Sequence[Value]]
_BLANKS = {type: Value(type) for type in Type}


class _Earlier(NamedTuple):
    """A value that a repeat defines, this many repeats before the one that uses it."""

    place: int
    lag: int


class _Run(NamedTuple):
    start: int
    period: int
    repeats: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.repeats


def rolled(program: Program) -> tuple[Program, list[Op]]:
    """Also gives the operations that the loops now stand for, besides those of their first trips."""
    if sum(1 for _ in program.body.walk()) < costs.LONG_RUN:
        return program, []
    with deep_recursion():
        whole = duplicate(ops.If(_BLANKS[Type.BOOL], program.body, Region(), span=program.span))
        roller = _Roller(program)
        roller.roll(whole.then)
        result = dataclasses.replace(program, body=whole.then, buffers=(*program.buffers, *roller.tables))
        verify(result)
    return (result, roller.gone) if roller.gone else (program, [])


def _map_uses(operations: Sequence[Op], function: Callable[[Value], Value]) -> None:
    for op in Region([*operations]).walk():
        op.map_operands(function)
        for region in op.regions:
            region.yields = tuple(map(function, region.yields))


def _uses(operations: Sequence[Op]) -> list[Value]:
    found: list[Value] = []

    def note(value: Value) -> Value:
        found.append(value)
        return value

    _map_uses(operations, note)
    return found


def _definitions(operations: Sequence[Op]) -> list[Value]:
    return [v for op in Region([*operations]).walk() for v in (*getattr(op, "params", ()), *op.results)]


def _shape(op: Op) -> object:
    """All of an operation but its values. A failure names its own line, so none is like another."""
    if isinstance(op, ops.Assert | ops.Print):
        return op
    blank = copy(op)
    blank.map_operands(lambda value: _BLANKS[value.type])
    skipped = ("span", "results", "params", "variable")
    fields = [getattr(blank, field.name) for field in dataclasses.fields(op) if field.name not in skipped]
    inner = [
        (*map(_shape, part.ops), len(part.yields)) if isinstance(part, Region) else part for part in fields
    ]
    return type(op), *[value.type for value in op.results], *inner


def _runs(operations: Sequence[Op], least: int) -> list[_Run]:
    """Those that look alike, with the shortest period first."""
    numbers: dict[object, int] = {}
    if sum(1 for _ in Region([*operations]).walk()) < least:
        return []
    shapes = np.array([numbers.setdefault(_shape(op), len(numbers)) for op in operations])
    sizes = np.cumsum([0, *[sum(1 for _ in Region([op]).walk()) for op in operations]])
    found = []
    for period in range(1, len(shapes) // costs.FEWEST_REPEATS + 1):
        breaks = np.flatnonzero(np.r_[True, shapes[period:] != shapes[:-period], True])
        for stretch in np.flatnonzero(np.diff(breaks) > period * (costs.FEWEST_REPEATS - 1)):
            start = int(breaks[stretch])
            run = _Run(start, period, (int(breaks[stretch + 1]) - 1 - start) // period + 1)
            if sizes[run.end] - sizes[start] >= least:
                found.append(run)
    return found


class _Roller:
    def __init__(self, program: Program) -> None:
        self._builder = Builder(program.name, program.span)
        self.tables: list[Buffer] = []
        self.gone: list[Op] = []
        self._takes_any_table = False

    def roll(self, region: Region) -> None:
        """A table of small integers may hold indices and turn slices into gathers, so it comes last."""
        for is_desperate, least in ((False, costs.LONG_RUN), (True, costs.VERY_LONG_RUN)):
            self._takes_any_table = is_desperate
            while self._roll_one(region, least):
                pass
        for op in region.ops:
            for inner in op.regions:
                self.roll(inner)

    def _roll_one(self, region: Region, least: int) -> bool:
        runs = _runs(region.ops, least)
        uses = {op: _uses([op]) for op in region.ops if runs}
        definitions = {op: _definitions([op]) for op in uses}
        tried = (run for found in runs for run in _trimmed(_cut_cleanly(found, region.ops, uses)))
        return any(self._roll(region, run, uses, definitions) for run in tried)

    def _roll(self, region: Region, run: _Run, uses: _Values, definitions: _Values) -> bool:
        def of(values: _Values, operations: Sequence[Op]) -> list[Value]:
            return [value for op in operations for value in values[op]]

        repeats = [region.ops[at : at + run.period] for at in range(run.start, run.end, run.period)]
        made = {
            v: (n, place) for n, part in enumerate(repeats) for place, v in enumerate(of(definitions, part))
        }
        first: dict[_Earlier, Value] = {}
        sources = []
        for column in zip(*[of(uses, part) for part in repeats], strict=True):
            if (source := _source(column, made, first, self._takes_any_table)) is None:
                return False
            sources.append(source)
        after = [*of(uses, region.ops[run.end :]), *region.yields]
        lasting = {v: _Earlier(made[v][1], run.repeats - made[v][0]) for v in after if v in made}
        if any(earlier.lag > costs.LONGEST_LAG or v.type is Type.REF for v, earlier in lasting.items()):
            return False
        loop, results = self._loop(repeats[0], run.repeats, sources, first, [*lasting.values()])
        renamed = {value: results[earlier] for value, earlier in lasting.items()}
        self.gone += Region(region.ops[run.start + run.period : run.end]).walk()
        _map_uses(region.ops[run.end :], lambda value: renamed.get(value, value))
        region.yields = tuple(renamed.get(value, value) for value in region.yields)
        region.ops[run.start : run.end] = [loop]
        return True

    def _loop(
        self,
        body: Sequence[Op],
        trips: int,
        sources: Sequence[_Earlier | Sequence[Value]],
        first: dict[_Earlier, Value],
        lasting: Sequence[_Earlier],
    ) -> tuple[ops.Loop, dict[_Earlier, Value]]:
        """A value that is needed several trips later is handed along a chain of variables."""
        b, made, trip = self._builder, _definitions(body), Value(Type.I64)
        wanted = [*[source for source in sources if isinstance(source, _Earlier)], *lasting]
        chains = dict.fromkeys(_Earlier(place, n + 1) for place, lag in wanted for n in range(lag))
        params = {link: Value(made[link.place].type, made[link.place].name) for link in chains}

        def value_of(source: _Earlier | Sequence[Value]) -> Value:
            if isinstance(source, _Earlier):
                return params[source] if source.lag else made[source.place]
            return self._varying(source, trip)

        with b.at(body[0].span), b.inside(header := Region()):
            header.yields = (b.apply("lt", trip, b.constant(trips, Type.I64)), *params.values())
        with b.at(body[0].span), b.inside(inside := Region()):
            operands = iter([value_of(source) for source in sources])
            _map_uses(body, lambda _: next(operands))
            inside.ops += body
            following = [value_of(_Earlier(place, lag - 1)) for place, lag in params]
            inside.yields = (b.apply("add", trip, b.constant(1, Type.I64)), *following)
        initial = [first.get(link) or b.constant(0, param.type) for link, param in params.items()]
        results = {link: copy(param) for link, param in params.items()}
        start, variables = (b.constant(0, Type.I64), *initial), (trip, *params.values())
        return ops.Loop(
            start, variables, header, inside, span=body[0].span, results=(*results.values(),)
        ), results

    def _varying(self, column: Sequence[Value], trip: Value) -> Value:
        b, first = self._builder, column[0]
        if _are_same(column):
            return first
        if (step := _step(column)) is not None:
            moved = b.apply("mul", trip, b.constant(step, Type.I64))
            return b.cast(b.apply("add", moved, b.cast(first, Type.I64)), first.type)
        data = np.array([value.constant for value in column], first.type.dtype)
        self.tables.append(table := Buffer("constants", Space.CONSTANT, data.dtype, data.shape, data))
        place = Subscript(trip, None, b.constant(1, Type.I64))
        return b.load(
            Address(b.reference(table), b.constant(0, Type.I64), first.type.size, (place,)), first.type
        )[0]


def _cut_cleanly(run: _Run, operations: Sequence[Op], uses: _Values) -> _Run:
    """Starts each repeat where the fewest values are alive. An index that a loop carried would be data."""
    here = run.start + run.period
    near = operations[run.start : here + 2 * run.period]
    last_use = {value: place for place, op in enumerate(near) for value in uses[op]}
    changes = np.zeros(len(near) + 1, int)
    for place, op in enumerate(near):
        for value in op.results:
            changes[place + 1] += 1
            changes[last_use.get(value, place) + 1] -= 1
    shift = int(np.cumsum(changes)[run.period : 2 * run.period].argmin())
    return _Run(run.start + shift, run.period, run.repeats - bool(shift))


def _trimmed(run: _Run) -> Iterator[_Run]:
    """The operations just before or after a run may only look like a part of it."""
    for lead, trail in ((0, 0), (1, 0), (0, 1), (1, 1)):
        yield _Run(run.start + lead * run.period, run.period, run.repeats - lead - trail)


def _source(
    column: Sequence[Value],
    made: dict[Value, tuple[int, int]],
    first: dict[_Earlier, Value],
    takes_any_table: bool,
) -> _Earlier | Sequence[Value] | None:
    """What one operand is on any trip. Adds to ``first`` what the first trips take from before the loop."""
    if column[-1] in made:
        repeat, place = made[column[-1]]
        lag = len(column) - 1 - repeat
        if lag > costs.LONGEST_LAG or any(made.get(v) != (n, place) for n, v in enumerate(column[lag:])):
            return None
        starts = [(first.setdefault(_Earlier(place, lag - n), v), v) for n, v in enumerate(column[:lag])]
        is_outside = all(_are_same(pair) and pair[0] not in made for pair in starts)
        return _Earlier(place, lag) if is_outside else None
    if _are_same(column):
        return column
    if any(value.constant is None for value in column) or column[0].type in (Type.BOOL, Type.REF):
        return None
    is_data = column[0].type.is_float or any(abs(value.constant or 0) >= 1 << 24 for value in column)
    return column if is_data or takes_any_table or _step(column) is not None else None


def _are_same(values: Sequence[Value]) -> bool:
    return len({value if value.constant is None else repr(value.constant) for value in values}) == 1


def _step(column: Sequence[Value]) -> int | None:
    if not column[0].type.is_integer:
        return None
    steps = {int(b.constant or 0) - int(a.constant or 0) for a, b in pairwise(column)}
    return steps.pop() if len(steps) == 1 and abs(min(steps)) < 1 << 32 else None
