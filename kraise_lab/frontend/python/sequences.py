"""Lengths and items of whatever can be indexed, unpacked or looped over."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import numpy as np

from kraise_lab.frontend.python import arrays, joins, numbers, strings
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.operators import check_tuple_length
from kraise_lab.frontend.python.refusals import counted, error
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Characters,
    Conflict,
    Flat,
    Indices,
    Number,
    Range,
    Reversed,
    Slice,
    Static,
    Thing,
    Tuple,
    Zip,
    describe,
    values_of,
    with_values,
)
from kraise_lab.ir import Type, Value

ENDLESS = 2**63 - 1
"""The end of the range that ``enumerate`` zips with."""


def length(b: Emitter, thing: Thing) -> Value:
    match thing:
        case Tuple():
            return b.integer(len(thing.items))
        case ArrayView() if thing.ndim:
            return thing.free[0].extent
        case Range():
            bounds = (b.cast(number.value, Type.I64) for number in (thing.start, thing.stop, thing.step))
            return arrays.range_length(b, *bounds)
        case Flat():
            return arrays.size(b, thing.array)
        case Indices():
            return b.product(list(thing.extents))
        case Reversed():
            return length(b, thing.inner)
        case Zip():
            ending = [
                p for p in thing.parts if not (isinstance(p, Range) and p.stop.value.constant == ENDLESS)
            ]
            return reduce(
                lambda x, y: b.apply("min", x, y), (length(b, part) for part in ending or thing.parts)
            )
    hint = "to count up to a number, write range(n)" if isinstance(thing, Number) else None
    raise error(f"this is {describe(thing)}, which has no length and no items", hint)


def item(b: Emitter, thing: Thing, position: Value) -> Thing:
    """``position`` is less than the length."""
    match thing:
        case Range():
            distance = b.apply("mul", b.cast(position, thing.step.type), thing.step.value)
            return Number(b.apply("add", thing.start.value, distance))
        case Indices():
            return arrays.unravel(b, position, thing.extents)
        case Reversed():
            last = b.apply("sub", length(b, thing), b.integer(1))
            return item(b, thing.inner, b.apply("sub", last, position))
        case Zip():
            return Tuple(tuple(item(b, part, position) for part in thing.parts))
    return subscript(b, thing, Number(position), "items")


def flat(array: ArrayView) -> Thing:
    return array if array.ndim == 1 else Flat(array)


def items(b: Emitter, thing: Thing, purpose: str) -> tuple[Thing, ...]:
    if isinstance(thing, Tuple):
        return thing.items
    count = numbers.as_constant(
        b, Number(length(b, thing)), f"the length of {purpose}", "loop over it instead"
    )
    check_tuple_length(count)
    b.spend(4 * count)
    return tuple(item(b, thing, b.integer(position)) for position in range(count))


def unpack(b: Emitter, thing: Thing, count: int) -> tuple[Thing, ...]:
    if not isinstance(thing, Tuple | ArrayView | Range | Zip | Reversed | Flat):
        raise error(
            f"cannot unpack {describe(thing)} into {counted(count, 'name')}",
            "cuda.grid(1) gives one number, and cuda.grid(2) a pair" if isinstance(thing, Number) else None,
        )
    found = length(b, thing)
    if found.constant not in (None, count):
        raise error(
            f"cannot unpack {counted(int(found.constant or 0), 'item')} into {counted(count, 'name')}"
        )
    b.require(b.apply("eq", found, b.integer(count)), f"what is unpacked here does not have {count} items")
    return tuple(item(b, thing, b.integer(position)) for position in range(count))


def tuples_in(thing: Thing) -> list[Tuple]:
    """The tuples that a loop over it would step through."""
    match thing:
        case Zip():
            return [found for part in thing.parts for found in tuples_in(part)]
        case Reversed():
            return tuples_in(thing.inner)
    return [thing] if isinstance(thing, Tuple) else []


def is_table(sequence: Tuple) -> bool:
    """Whether it holds constant numbers alone."""
    return all(isinstance(entry, Number) and entry.value.constant is not None for entry in sequence.items)


def subscript(b: Emitter, thing: Thing, key: Thing, name: str) -> Thing:
    if isinstance(thing, ArrayView):
        return arrays.fetch(b, arrays.select(b, thing, key))
    if isinstance(thing, Flat):
        return arrays.fetch(b, arrays.select_flat(b, thing.array, key))
    if not isinstance(thing, Tuple):
        raise error(f"`{name}` is {describe(thing)}, which cannot be indexed", _way_to_index(thing))
    if isinstance(key, Static) and key.object in thing.fields:
        return thing.items[thing.fields.index(key.object)]
    if isinstance(key, Slice):
        bounds = (
            None if bound == NONE else numbers.as_constant(b, bound, "a slice of a tuple")
            for bound in (key.start, key.stop, key.step)
        )
        cut = slice(*bounds)
        if cut.step == 0:
            raise error("the step of a slice cannot be zero")
        return replace(thing, items=thing.items[cut], fields=())
    index, count = numbers.as_index(b, key, f"an index of `{name}`"), len(thing.items)
    if count and index.constant is None:
        return _computed_item(b, thing, index, name)
    if index.constant is None or not -count <= index.constant < count:
        hint = "an array's shape has one item for each axis" if name.endswith("shape") else None
        raise error(f"`{name}` has {counted(count, 'item')}, and this index is outside it", hint)
    return thing.items[int(index.constant)]


def _way_to_index(thing: Thing) -> str:
    if isinstance(thing, Number):
        return "if it is a parameter, check the order of the arguments"
    if isinstance(thing, Characters):
        return "to work on single characters, pass the array's .view(np.uint8)"
    if strings.options(thing):
        return 'write it as bytes, such as b"text", which a kernel sees as an array of uint8'
    return "only arrays and tuples have items by number; loop over anything else"


def _computed_item(b: Emitter, sequence: Tuple, index: Value, name: str) -> Thing:
    model = joins.unify(sequence.items)
    if isinstance(model, Conflict):
        raise error(
            f"the items of `{name}` differ in type, so its index must be a constant",
            f"loop over the items themselves: `for item in {name}:`",
        )
    rows = [values_of(joins.coerce(b, entry, model)) for entry in sequence.items]
    columns = list(zip(*rows, strict=True))
    if all(value.constant is not None for row in rows for value in row):
        return with_values(model, (_look_up(b, column, index, name) for column in columns))
    count = b.integer(len(rows))
    if not b.is_natural(index):
        index = b.apply("select", b.apply("lt", index, b.integer(0)), b.apply("add", index, count), index)
    inside = b.apply("and", b.apply("ge", index, b.integer(0)), b.apply("lt", index, count))
    b.require(inside, f"the index is outside `{name}`, which has {counted(len(rows), 'item')}")
    chosen = rows[-1]
    for position in reversed(range(len(rows) - 1)):
        here = b.apply("eq", index, b.integer(position))
        chosen = [b.apply("select", here, *pair) for pair in zip(rows[position], chosen, strict=True)]
    return with_values(model, iter(chosen))


def _look_up(b: Emitter, column: tuple[Value, ...], index: Value, name: str) -> Value:
    data = np.array([value.constant for value in column], column[0].type.dtype)
    table = arrays.constant_table(b, name if name.isidentifier() else "table", data)
    return b.load(arrays.address(arrays.select(b, table, Number(index))), column[0].type)[0]


def is_reversed(thing: Thing) -> bool:
    return any(map(is_reversed, thing.parts)) if isinstance(thing, Zip) else isinstance(thing, Reversed)
