"""Lowers loops. A body is tried again until the types at its head stop widening."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from kraise_lab.frontend.python import joins, numbers, sequences
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.expressions import assign, condition, evaluate
from kraise_lab.frontend.python.frame import Frame, Target, Unreachable
from kraise_lab.frontend.python.joins import Carrier, Edge, Names
from kraise_lab.frontend.python.liveness import assigned_in, has_jump
from kraise_lab.frontend.python.refusals import error
from kraise_lab.frontend.python.things import ArrayView, Maybe, Number, Range, Thing, Tuple, values_of
from kraise_lab.ir import Region, Type, Value
from kraise_lab.ir.draft import Variable
from kraise_lab.ir.simplify import same

Run: TypeAlias = Callable[[Frame, Sequence[ast.stmt]], None]

MAX_UNROLLED_TRIPS = 4096
_LONGEST_UNROLLED_TABLE = 64
_MAX_TRIALS = 32


@dataclass(frozen=True)
class _Counter:
    """Drives a ``for`` loop."""

    span: Range
    item: Callable[[Value], Thing]
    name: str = "_position"
    """Findings quote its value under this name, unless that starts with an underscore."""


@dataclass
class _Head:
    """What the trials so far have shown of one variable at the head of a loop."""

    model: Thing
    doubtful: bool
    fixed: dict[int, Value] = field(default_factory=dict)
    """The parts of an array, such as its shape, that every trip leaves as they were."""
    seen: list[object] = field(default_factory=list)

    def carrier(self, name: str) -> Carrier:
        name = joins.variable_name(name, self.model)
        slots = (
            self.fixed.get(n) or Variable(value.type, name) for n, value in enumerate(values_of(self.model))
        )
        return Carrier(self.model, tuple(slots), self.doubtful)


def lower(f: Frame, node: ast.While | ast.For, run: Run) -> None:
    iterable = evaluate(f, node.iter) if isinstance(node, ast.For) else None
    carriers: dict[str, Carrier] = {}
    with f.b.block() as block:
        breaks = Target(block)
        with suppress(Unreachable):
            if iterable and isinstance(node, ast.For) and _must_unroll(iterable):
                _unroll(f, node, iterable, breaks, run)
            else:
                counter = _counter(f, node, iterable) if iterable else None
                _iterate(f, node, counter, breaks, carriers, run)
            with f.under(None):
                run(f, node.orelse)
            breaks.edges.append(f.edge())
    f.point_at(node)
    f.resume(joins.merge(f.b, breaks.edges, f.code.liveness.after[node], carriers))


def _must_unroll(iterable: Thing) -> bool:
    tuples = sequences.tuples_in(iterable)
    return any(len(t.items) <= _LONGEST_UNROLLED_TABLE or not sequences.is_table(t) for t in tuples)


def _unroll(f: Frame, node: ast.For, iterable: Thing, breaks: Target, run: Run) -> None:
    b = f.b
    count, most = sequences.length(b, iterable), min(len(t.items) for t in sequences.tuples_in(iterable))
    if most > MAX_UNROLLED_TRIPS:
        raise error(
            f"a loop over a tuple is unrolled, and may have at most {MAX_UNROLLED_TRIPS:,} trips",
            "loop over an array",
        )
    if count.constant is None and (node.orelse or sequences.is_reversed(iterable)):
        raise error(
            "this loop zips a tuple with something of unknown length", "loop over range(n), and index both"
        )
    outer = f.unrolled
    for trip in range(most if count.constant is None else int(count.constant)):
        position = b.integer(trip)
        f.point_at(node)
        if count.constant is None:
            with b.inside(b.branch(b.apply("ge", position, count)).then):
                f.jump(breaks, dict(f.names))
        assign(f, node.target, sequences.item(b, iterable, position))
        f.unrolled = (*outer, (node.lineno, trip + 1, _constant_target(f, node)))
        try:
            f.step(node)
            f.resume(_trip(f, node, breaks, run))
        finally:
            f.unrolled = outer


def _constant_target(f: Frame, node: ast.For) -> tuple[tuple[str, int], ...]:
    """The loop's variable and its value, if that is a known integer. Findings name it."""
    name = node.target.id if isinstance(node.target, ast.Name) else ""
    item = f.names.get(name)
    if isinstance(item, Number) and item.type.is_integer and item.value.constant is not None:
        return ((name, int(item.value.constant)),)
    return ()


def _trip(f: Frame, node: ast.While | ast.For, breaks: Target, run: Run) -> Names | None:
    everyone = None if has_jump(node) else f.b.constant(True, Type.BOOL)
    with f.b.block() as block, f.under(everyone), suppress(Unreachable):
        continues = Target(block)
        f.loops.append((breaks, continues))
        try:
            run(f, node.body)
        finally:
            f.loops.pop()
        continues.edges.append(f.edge())
    f.point_at(node)
    return joins.merge(f.b, continues.edges, f.code.liveness.at_head[node])


def _counter(f: Frame, node: ast.While | ast.For, iterable: Thing) -> _Counter:
    if isinstance(iterable, Range):
        return _Counter(iterable, Number, getattr(getattr(node, "target", None), "id", _Counter.name))
    f.point_at(getattr(node, "iter", node))
    count = Number(sequences.length(f.b, iterable))
    f.point_at(node)
    return _Counter(
        Range(numbers.literal(0), count, numbers.literal(1)), lambda k: sequences.item(f.b, iterable, k)
    )


def _iterate(
    f: Frame,
    node: ast.While | ast.For,
    counter: _Counter | None,
    breaks: Target,
    carriers: dict[str, Carrier],
    run: Run,
) -> None:
    b, entry = f.b, f.names
    assigned = assigned_in([node.target if isinstance(node, ast.For) else node.test, *node.body])
    carried = sorted(assigned & f.code.liveness.at_head[node])
    heads = {name: _first_head(b, entry[name]) for name in carried if name in entry}
    kept = {name: thing for name, thing in entry.items() if name not in assigned}
    targets = [breaks, *(frame.returns for frame in f.chain())]
    counts, mark = [len(target.edges) for target in targets], b.mark()
    for _ in range(_MAX_TRIALS):
        carriers.update((name, head.carrier(name)) for name, head in heads.items())
        with b.inside(trial := Region()):
            first = Edge(entry, b.placeholder())
            again, after = _attempt(f, node, counter, breaks, kept, carriers, run)
        if again is None or not _widen(b, heads, again.names, carried):
            break
        b.forget_since(mark)
        for target, count in zip(targets, counts, strict=True):
            del target.edges[count:]
    else:
        raise error(
            "the types of this loop's variables keep changing", "give each a first value of its final type"
        )
    for edge in filter(None, (first, again)):
        with b.inside(edge.spot):
            for name, carrier in carriers.items():
                thing = edge.names.get(name)
                carrier.put(b, values_of(joins.coerce(b, thing, carrier.model)) if thing else None)
    b.splice(trial)
    f.resume(after)


def _attempt(
    f: Frame,
    node: ast.While | ast.For,
    counter: _Counter | None,
    breaks: Target,
    kept: Names,
    carriers: dict[str, Carrier],
    run: Run,
) -> tuple[Edge | None, Names | None]:
    """One whole loop. Gives the edge back to its head, and the names after its test has failed."""
    b = f.b

    def current() -> Names:
        return kept | {name: carrier.get(b) for name, carrier in carriers.items()}

    if counter:
        position = Variable(counter.span.start.type, counter.name)
        b.set(position, counter.span.start.value)
    loop = b.loop()
    with b.inside(loop.header):
        f.names = dict(at_head := current())
        if isinstance(node, ast.While):
            loop.condition = condition(f, node.test)
            f.step(node)
        elif counter:
            loop.condition = _has_more(b, _position(b, position, counter.span), counter.span)
    # The body and the exit read the variables afresh, so that the header's values stay its own.
    tested = {name: thing for name, thing in f.names.items() if thing is not at_head.get(name)}
    again, known = None, loop.condition and loop.condition.constant
    with b.inside(loop.body), f.under(loop.condition), suppress(Unreachable):
        f.resume(None if known is False else current() | tested)
        if counter and isinstance(node, ast.For):
            assign(f, node.target, counter.item(_position(b, position, counter.span)))
            f.step(node)
        f.resume(_trip(f, node, breaks, run))
        again = f.edge()
        if counter:
            b.set(position, b.apply("add", b.get(position), counter.span.step.value))
    f.point_at(node)
    return again, None if known is True else current() | tested


def _position(b: Emitter, variable: Variable, span: Range) -> Value:
    value = b.get(variable)
    b.derive(value, (span.start.value, span.step.value))
    if b.is_natural(span.start.value) and b.is_natural(span.step.value):
        b.natural.add(value)
    return value


def _has_more(b: Emitter, position: Value, span: Range) -> Value:
    stop, step = span.stop.value, span.step.value
    if b.is_natural(step) or not step.type.is_signed:
        return b.apply("lt", position, stop)
    if step.constant is not None:
        return b.apply("gt", position, stop)
    upward = b.apply("gt", step, b.integer(0))
    return b.apply("select", upward, b.apply("lt", position, stop), b.apply("gt", position, stop))


def _first_head(b: Emitter, thing: Thing) -> _Head:
    fixed = dict(enumerate(values_of(thing))) if isinstance(thing, ArrayView) else {}
    return _Head(thing, joins.is_doubtful(b, thing), fixed)


def _widen(b: Emitter, heads: dict[str, _Head], again: Names, carried: Collection[str]) -> bool:
    """Makes room in the heads for what a trip left. True if any of them had to change."""
    changed = False
    for name in carried:
        thing, head = again.get(name), heads.get(name)
        if head is None:
            if thing:
                heads[name], changed = _Head(joins.unify([thing]), doubtful=True), True
            continue
        if joins.is_doubtful(b, thing) and not head.doubtful:
            head.doubtful = changed = True
        if thing is None:
            continue
        model = joins.unify([head.model, thing])
        if joins.type_of(model) != joins.type_of(head.model):
            head.seen.append(joins.type_of(head.model))
            # An integer makes a float32 weak, which the next float32 undoes.
            head.model = _strong(model) if joins.type_of(model) in head.seen else model
            head.fixed, changed = {}, True
        elif head.fixed:
            with b.inside(Region()):
                values = values_of(joins.coerce(b, thing, head.model))
            fixed = {n: value for n, value in head.fixed.items() if same(value, values[n])}
            changed |= len(fixed) < len(head.fixed)
            head.fixed = fixed
    return changed


def _strong(model: Thing) -> Thing:
    if isinstance(model, Maybe):
        return replace(model, inner=_strong(model.inner))
    if isinstance(model, Tuple):
        return replace(model, items=tuple(map(_strong, model.items)))
    return Number(Value(Type.F64)) if isinstance(model, Number) and model.type.is_float else model
