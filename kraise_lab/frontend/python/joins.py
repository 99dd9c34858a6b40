"""Where paths meet: one type for each variable, and the casts on each way in."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from kraise_lab.frontend.python import arrays, numbers, strings
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Axis,
    Characters,
    Complex,
    Conflict,
    Maybe,
    Number,
    Range,
    Static,
    Thing,
    Tuple,
    Word,
    describe,
    map_values,
    values_of,
    with_values,
)
from kraise_lab.ir import Region, Type, Value
from kraise_lab.ir.draft import Variable
from kraise_lab.ir.simplify import same

Names: TypeAlias = dict[str, Thing]

RESULT = "<result>"
"""The name under which an expression's or a function's value crosses a join."""


@dataclass(frozen=True)
class Edge:
    """One way into a join. Its casts and assignments go into ``spot``."""

    names: Names
    spot: Region


@dataclass(frozen=True)
class Carrier:
    """Holds a thing across a join, with a variable for each of its values that depends on the path."""

    model: Thing
    slots: tuple[Variable | Value, ...]
    doubtful: bool

    def put(self, b: Emitter, values: Sequence[Value] | None) -> None:
        for position, slot in enumerate(self.slots):
            if isinstance(slot, Variable):
                b.set(slot, b.undefined(slot.type) if values is None else values[position])

    def get(self, b: Emitter) -> Thing:
        values = [b.get(slot) if isinstance(slot, Variable) else slot for slot in self.slots]
        if self.doubtful:
            b.doubtful.update(v for v, slot in zip(values, self.slots, strict=True) if v is not slot)
        return with_values(self.model, iter(values))


def merge(
    b: Emitter,
    edges: Sequence[Edge],
    live: Collection[str] | None,
    reuse: Mapping[str, Carrier] | None = None,
) -> Names | None:
    """The names after a join, or None if nothing reaches it. ``reuse`` offers a loop's own variables."""
    if len(edges) <= 1:
        return edges[0].names if edges else None
    merged: Names = {}
    for name in {name: None for edge in edges for name in edge.names}:
        things = [edge.names.get(name) for edge in edges]
        first = things[0]
        if first and all(thing is first for thing in things):
            merged[name] = first
        elif live is None or name in live:
            merged[name] = _merge_one(b, name, things, edges, (reuse or {}).get(name))
    return merged


def _merge_one(
    b: Emitter, name: str, things: Sequence[Thing | None], edges: Sequence[Edge], offered: Carrier | None
) -> Thing:
    model = unify([thing for thing in things if thing])
    incoming: list[list[Value] | None] = []
    for thing, edge in zip(things, edges, strict=True):
        with b.inside(edge.spot):
            incoming.append(values_of(coerce(b, thing, model)) if thing else None)
    columns = list(zip(*(values for values in incoming if values is not None), strict=True))
    spare = offered.slots if offered and len(offered.slots) == len(columns) else ()
    slots: list[Variable | Value] = []
    for position, (value, *others) in enumerate(columns):
        is_layout = isinstance(model, ArrayView) and value.constant is not None
        if (None not in incoming or is_layout) and all(same(value, other) for other in others):
            slots.append(value)
        elif spare and isinstance(spare[position], Variable) and spare[position].type is value.type:
            slots.append(spare[position])
        else:
            slots.append(Variable(value.type, variable_name(name, model)))
    carrier = Carrier(model, tuple(slots), any(is_doubtful(b, thing) for thing in things))
    for values, edge in zip(incoming, edges, strict=True):
        with b.inside(edge.spot):
            carrier.put(b, values)
    return carrier.get(b)


def variable_name(name: str, model: Thing) -> str:
    return "" if name == RESULT or isinstance(model, Conflict) else name


def is_doubtful(b: Emitter, thing: Thing | None) -> bool:
    return thing is None or not b.doubtful.isdisjoint(values_of(thing))


def unify(things: Sequence[Thing]) -> Thing:
    """A model of the type that holds them all, or a Conflict. Its values mean nothing but their types."""
    first = things[0]
    if conflicts := [thing for thing in things if isinstance(thing, Conflict)]:
        return conflicts[0]
    others = [thing.inner if isinstance(thing, Maybe) else thing for thing in things if thing != NONE]
    if others and any(thing == NONE or isinstance(thing, Maybe) for thing in things):
        inner = unify(others)
        return inner if isinstance(inner, Conflict) else Maybe(Value(Type.BOOL), inner)
    if len(scalars := [t for t in things if isinstance(t, Number | Complex)]) == len(things):
        reals = [thing for thing in things if isinstance(thing, Number)]
        kind = numbers.common_kind(reals) if len(reals) == len(things) else numbers.complex_kind(scalars)
        part = Number(Value(kind.type), kind.weak)
        return part if len(reals) == len(things) else Complex(part, part)
    if all(map(strings.options, things)):
        options = sorted({text for thing in things for text in strings.options(thing)})
        return Word(Value(Type.I32), tuple(options)) if len(options) > 1 else first
    for other in things:
        if not _alike(first, other):
            odd = next((t for t in things if not isinstance(t, Number | Complex)), other)
            a, z = describe(first), describe(other if odd is first else odd)
            return Conflict(f"{a} on one path and {'a different one' if a == z else z} on another")
    if isinstance(first, Tuple):
        columns = zip(*(thing.items for thing in things if isinstance(thing, Tuple)), strict=True)
        items = tuple(map(unify, columns))
        return next((item for item in items if isinstance(item, Conflict)), replace(first, items=items))
    if isinstance(first, ArrayView):
        return _unify_arrays([thing for thing in things if isinstance(thing, ArrayView)])
    return first


def _alike(a: Thing, b: Thing) -> bool:
    if isinstance(a, Tuple) and isinstance(b, Tuple):
        return len(a.items) == len(b.items)
    if isinstance(a, ArrayView) and isinstance(b, ArrayView):
        return a.dtype == b.dtype and a.ndim == b.ndim
    if isinstance(a, Characters) and isinstance(b, Characters):
        return len(a.codes) == len(b.codes)
    if isinstance(a, Range) and isinstance(b, Range):
        return a.start.type is b.start.type
    return a == b


def _pattern(view: ArrayView) -> list[bool]:
    return [axis.index is None for axis in view.axes]


def _unify_arrays(views: Sequence[ArrayView]) -> ArrayView:
    model = max(views, key=lambda view: len(view.axes))
    if any(_pattern(view) != _pattern(model) for view in views):
        model = replace(model, axes=tuple(sorted(model.axes, key=lambda axis: axis.index is None)))
    return replace(
        model,
        unit=model.unit if all(view.unit == model.unit for view in views) else 1,
        space=model.space if all(view.space is model.space for view in views) else None,
        frozen=max(view.frozen for view in views),
    )


def coerce(b: Emitter, thing: Thing, model: Thing) -> Thing:
    """The thing in the type of a model that ``unify`` made for it."""
    match thing, model:
        case Maybe(present=present, inner=inner), Maybe(inner=like):
            return Maybe(present, coerce(b, inner, like))
        case Static(object=None), Maybe(inner=like):
            return Maybe(b.constant(False, Type.BOOL), map_values(like, lambda value: _filler(b, value.type)))
        case _, Maybe(inner=like):
            return Maybe(b.constant(True, Type.BOOL), coerce(b, thing, like))
        case Number() as number, Number() as wanted:
            return numbers.convert(b, number, numbers.kind_of(wanted))
        case (Number() | Complex()) as scalar, Complex(real=part):
            return numbers.to_complex(b, scalar, numbers.kind_of(part))
        case _, Word(options=options):
            return strings.among(b, thing, options)
        case Tuple(items=items), Tuple() as shape:
            return replace(
                shape, items=tuple(coerce(b, *pair) for pair in zip(items, shape.items, strict=True))
            )
        case ArrayView() as view, ArrayView() as other:
            view = arrays.in_units(b, view, other.unit)
            if _pattern(view) == _pattern(other):
                return view
            padding = [Axis(b.integer(1), b.integer(0), b.integer(0))] * (len(other.axes) - len(view.axes))
            return replace(view, axes=(*padding, *sorted(view.axes, key=lambda axis: axis.index is None)))
    return model if isinstance(model, Conflict) else thing


def _filler(b: Emitter, type: Type) -> Value:
    return b.reference(None) if type is Type.REF else b.constant(0, type)


def type_of(thing: Thing) -> object:
    """Equal for things of one type."""
    match thing:
        case Number():
            return numbers.kind_of(thing)
        case Complex():
            return "complex", numbers.kind_of(thing.real)
        case Tuple():
            return tuple(map(type_of, thing.items))
        case ArrayView():
            return thing.dtype, tuple(_pattern(thing)), thing.unit, thing.space, thing.frozen
        case Maybe():
            return "maybe", type_of(thing.inner)
        case Range():
            return "range", thing.start.type
        case Characters():
            return "characters", len(thing.codes)
        case Word():
            return "string", thing.options
        case Conflict():
            return "conflict"
    return thing
