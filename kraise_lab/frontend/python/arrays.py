"""Arrays in a kernel: indexing, slicing, views, loads and stores."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from kraise_lab.frontend.python import numbers, strings
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.refusals import counted, did_you_mean, error, whole_array
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Axis,
    Characters,
    Complex,
    Number,
    Slice,
    Static,
    Thing,
    Tuple,
    describe,
)
from kraise_lab.ir import Address, Array, Buffer, DType, Space, Subscript, Type, Value
from kraise_lab.ir.simplify import same
from kraise_lab.language.symbols import CHARACTERS

Combine: TypeAlias = Callable[[Thing, Thing], Thing]

MAX_CONSTANT_BYTES = 4 << 20


def argument(b: Emitter, buffer: Buffer, const: bool) -> ArrayView:
    axes = tuple(Axis(b.extent(buffer, axis), b.stride(buffer, axis)) for axis in range(len(buffer.shape)))
    return replace(_whole(b, buffer, axes), frozen="annotated" if const else "")


def declared(b: Emitter, buffer: Buffer) -> ArrayView:
    return _whole(b, buffer, c_axes(b, [b.extent(buffer, axis) for axis in range(len(buffer.shape))]))


def _whole(b: Emitter, buffer: Buffer, axes: tuple[Axis, ...]) -> ArrayView:
    dtype = buffer.dtype
    return ArrayView(
        b.reference(buffer), b.integer(0), axes, dtype.itemsize, dtype, buffer.name, buffer.space
    )


def c_axes(b: Emitter, extents: list[Value]) -> tuple[Axis, ...]:
    return tuple(Axis(extent, b.product(extents[axis + 1 :])) for axis, extent in enumerate(extents))


def constant_table(b: Emitter, name: str, data: Array) -> ArrayView:
    if data.nbytes > MAX_CONSTANT_BYTES:
        raise error(
            f"`{name}` has {data.nbytes:,} bytes, and an array that a kernel captures may have at most "
            f"{MAX_CONSTANT_BYTES:,}",
            "pass it as an argument",
        )
    table = np.array(data, data.dtype.newbyteorder("="), order="C")
    key = (table.dtype, table.shape, table.tobytes())
    buffer = b.declare(key, lambda: b.buffer(name, Space.CONSTANT, table.dtype, table.shape, table))
    return replace(declared(b, buffer), name=name, frozen="constant")


def in_units(b: Emitter, view: ArrayView, unit: int) -> ArrayView:
    """The same view with its strides counted in a divisor of its unit."""
    factor = b.integer(view.unit // unit)
    axes = tuple(replace(axis, stride=b.apply("mul", axis.stride, factor)) for axis in view.axes)
    return replace(view, axes=axes, unit=unit)


def shape(view: ArrayView) -> Tuple:
    return Tuple(tuple(Number(axis.extent) for axis in view.free))


def size(b: Emitter, view: ArrayView) -> Value:
    return b.product([axis.extent for axis in view.free])


def select(b: Emitter, view: ArrayView, key: Thing) -> ArrayView:
    """The view that ``view[key]`` names. It has no free axis if that is one element."""
    if isinstance(key, Static) and isinstance(key.object, str):
        return field(b, view, key.object)
    if isinstance(key, Tuple) and key.is_list:
        raise whole_array("indexing with a list", view.name)
    keys = list(key.items) if isinstance(key, Tuple) else [key]
    given = sum(item not in (NONE, Static(...)) for item in keys)
    if given > view.ndim:
        raise error(
            f"`{view.name}` is {describe(view)}, and this gives it {counted(given, 'index', 'indices')}",
            "give one index for each axis, or pass an array of the shape that the kernel expects",
        )
    if Static(...) in keys:
        at = keys.index(Static(...))
        keys[at : at + 1] = [Slice(NONE, NONE, NONE)] * (view.ndim - given)
    axes, rest, offset = [], list(view.axes), view.offset
    for item in keys:
        while rest and rest[0].index is not None:
            axes.append(rest.pop(0))
        if item == NONE:
            axes.append(Axis(b.integer(1), b.integer(0)))
        elif isinstance(item, Slice):
            start, axis = _slice(b, rest[0], item)
            if start.constant != 0:
                offset = b.apply("add", offset, b.product([start, rest[0].stride, b.integer(view.unit)]))
            axes.append(axis)
            del rest[0]
        else:
            index = _index(b, view, item)
            axes.append(replace(rest.pop(0), index=index))
    return replace(view, axes=(*axes, *rest), offset=offset)


def unravel(b: Emitter, position: Value, extents: Sequence[Value]) -> Tuple:
    """The index of a position in C's order. The first item takes the excess, and the sign."""
    index = []
    for extent in reversed(extents[1:]):
        count = b.apply("max", extent, b.integer(1))
        index.append(Number(b.apply("mod", position, count)))
        position = b.apply("floordiv", position, count)
    return Tuple((Number(position), *reversed(index)) if extents else ())


def select_flat(b: Emitter, view: ArrayView, key: Thing) -> ArrayView:
    position = numbers.as_index(b, key, f"an index of `{view.name}.flat`")
    return select(b, view, unravel(b, position, [axis.extent for axis in view.free]))


def _index(b: Emitter, view: ArrayView, item: Thing) -> Value:
    if isinstance(item, ArrayView):
        raise whole_array("indexing with an array", item.name)
    if isinstance(item, Number) and item.type is Type.BOOL:
        raise error("an index must be an integer, and this is a bool", "convert it with int(...)")
    return numbers.as_index(b, item, f"an index of `{view.name}`")


def _slice(b: Emitter, axis: Axis, key: Slice) -> tuple[Value, Axis]:
    """The first index and the new axis, with the bounds clamped as Python clamps them."""
    zero, one = b.integer(0), b.integer(1)
    step = one if key.step == NONE else numbers.as_index(b, key.step, "the step of a slice")
    if step.constant == 0:
        raise error("the step of a slice cannot be zero")
    b.require(b.apply("ne", step, zero), "the step of a slice is zero")
    forward = b.constant(True, Type.BOOL) if b.is_natural(step) else b.apply("gt", step, zero)
    low = b.apply("select", forward, zero, b.integer(-1))
    high = b.apply("add", axis.extent, low)

    def bound(thing: Thing, if_forward: Value, if_backward: Value) -> Value:
        if thing == NONE:
            return b.apply("select", forward, if_forward, if_backward)
        value = numbers.as_index(b, thing, "a bound of a slice")
        if value.constant == 0 and forward.constant:
            return value
        clamped = b.apply("min", value, high)
        if b.is_natural(value):
            return clamped
        wrapped = b.apply("max", b.apply("add", value, axis.extent), low)
        return b.apply("select", b.apply("lt", value, zero), wrapped, clamped)

    start, stop = bound(key.start, low, high), bound(key.stop, high, low)
    return start, Axis(range_length(b, start, stop, step), b.apply("mul", axis.stride, step))


def range_length(b: Emitter, start: Value, stop: Value, step: Value) -> Value:
    zero = b.integer(0)
    if step.constant == 1:
        if start.constant == 0 and b.is_natural(stop):
            return stop
        length = b.apply("sub", stop, start)
    else:
        length = b.apply("neg", b.apply("floordiv", b.apply("sub", start, stop), step))
    length = b.apply("max", length, zero)
    b.natural.add(length)
    return length


def field(b: Emitter, view: ArrayView, name: str) -> ArrayView:
    fields = dict(view.dtype.fields or {})
    if name not in fields:
        known = did_you_mean(name, fields) or (f"its fields are {', '.join(fields)}" if fields else None)
        raise error(f"`{view.name}` has no field `{name}`", known)
    dtype, offset = fields[name][:2]
    view = part(b, view, dtype.base, offset)
    if not dtype.shape:
        return view
    view = in_units(b, view, math.gcd(view.unit, dtype.base.itemsize))
    inner = replace(view, axes=c_axes(b, list(map(b.integer, dtype.shape))), unit=dtype.base.itemsize)
    return replace(view, axes=view.axes + in_units(b, inner, view.unit).axes)


def part(b: Emitter, view: ArrayView, dtype: DType, offset: int) -> ArrayView:
    """The same bytes of each element, as an array."""
    return replace(view, dtype=dtype, offset=b.apply("add", view.offset, b.integer(offset)))


def address(view: ArrayView) -> Address:
    subscripts = tuple(Subscript(axis.index, axis.extent, axis.stride) for axis in view.axes if axis.index)
    return Address(view.ref, view.offset, view.unit, subscripts, view.name)


def holds_tuples(dtype: DType) -> bool:
    return bool(dtype.names and dtype.metadata and dtype.metadata.get("tuple"))


def _is_wide(view: ArrayView) -> bool:
    """Whether a complex element is aligned well enough to move at once."""
    return view.unit % view.dtype.itemsize == 0 and view.offset.constant == 0


def complex_parts(b: Emitter, view: ArrayView) -> list[ArrayView]:
    type = numbers.part_type(view.dtype)
    return [part(b, view, type.dtype, offset) for offset in (0, type.size)]


def fetch(b: Emitter, view: ArrayView) -> Thing:
    """The element that a view names. A record, and a view with axes left, stay references."""
    names = view.dtype.names
    if not view.ndim and names == (CHARACTERS,):
        return _loaded_characters(b, field(b, view, CHARACTERS))
    if view.ndim or (names and not holds_tuples(view.dtype)):
        return view
    if names:
        return Tuple(tuple(fetch(b, field(b, view, name)) for name in names), names)
    if view.dtype.kind != "c":
        return Number(b.load(address(view), Type.of(view.dtype))[0])
    type = numbers.part_type(view.dtype)
    if _is_wide(view):
        return Complex(*map(Number, b.load(address(view), type, 2, packed=True)))
    return Complex(*(Number(b.load(address(half), type)[0]) for half in complex_parts(b, view)))


def _loaded_characters(b: Emitter, codes: ArrayView) -> Characters:
    loads = (b.load(address(code), Type.of(codes.dtype))[0] for code in _each(b, codes))
    return Characters(tuple(b.cast(code, Type.U32) for code in loads))


def _each(b: Emitter, row: ArrayView) -> list[ArrayView]:
    count = int(row.free[0].extent.constant or 0)
    b.spend(4 * count)
    return [select(b, row, numbers.literal(position)) for position in range(count)]


def _is_bytes(thing: Thing) -> bool:
    """A kernel sees bytes from outside as a constant array."""
    return (
        isinstance(thing, ArrayView)
        and (thing.space, thing.dtype, thing.ndim) == (Space.CONSTANT, np.dtype(np.uint8), 1)
        and thing.free[0].extent.constant is not None
    )


def as_string(b: Emitter, thing: Thing, purpose: str) -> Thing:
    if isinstance(thing, ArrayView) and _is_bytes(thing):
        return _loaded_characters(b, thing)
    if not strings.is_string(thing):
        raise error(f"{purpose} must be a string, and this is {describe(thing)}", 'write one such as "text"')
    return thing


def _assign_string(b: Emitter, view: ArrayView, thing: Thing) -> None:
    """As in NumPy, what does not fit is cut off."""
    string, codes = as_string(b, thing, f"a value stored in `{view.name}`"), field(b, view, CHARACTERS)
    if codes.dtype.itemsize == 1 and not all(text.isascii() for text in strings.options(string)):
        raise error(
            f"`{view.name}` holds bytes, and this string is not ASCII", "give the array a dtype such as U8"
        )
    for position, code in enumerate(_each(b, codes)):
        assign(b, code, Number(strings.code_at(b, string, position)))


def element(b: Emitter, view: ArrayView, index: Thing, call: str, more: str = "") -> ArrayView:
    """For a call that takes an array and an index apart, and perhaps ``more``."""
    chosen = select(b, view, index)
    if chosen.ndim:
        raise error(
            f"`{view.name}` is {describe(view)}, so {call} needs {view.ndim} indices",
            f"give them as a tuple, as in {call}({view.name}, (i, j){more})",
        )
    return chosen


def check_writable(view: ArrayView) -> None:
    if view.frozen == "annotated":
        raise error(
            f"`{view.name}` may not be written, as it is, or comes from, a parameter annotated Const",
            "write to another array, or remove the annotation",
        )
    if view.frozen:
        raise error(
            f"`{view.name}` is constant memory, and may not be written",
            "an array from outside the kernel is copied in when it is compiled; pass it as an argument",
        )


def assign(b: Emitter, view: ArrayView, thing: Thing, combine: Combine | None = None) -> None:
    """``combine`` makes each new element from the old one and the one given, as ``+=`` does."""
    check_writable(view)
    names = view.dtype.names
    if view.ndim:
        thing = as_string(b, thing, "") if names == (CHARACTERS,) and _is_bytes(thing) else thing
        _assign_axis(b, view, thing, combine)
    elif combine:
        assign(b, view, combine(fetch(b, view), thing))
    elif names == (CHARACTERS,):
        _assign_string(b, view, thing)
    elif names:
        if isinstance(thing, ArrayView) and not thing.ndim and thing.dtype == view.dtype:
            thing = Tuple(tuple(fetch(b, field(b, thing, name)) for name in names))
        if not isinstance(thing, Tuple) or len(thing.items) != len(names):
            raise error(f"an element of `{view.name}` has {len(names)} fields, and this is {describe(thing)}")
        for name, item in zip(names, thing.items, strict=True):
            assign(b, field(b, view, name), item)
    else:
        stored = numbers.to_dtype(b, thing, view.dtype, f"a value stored in `{view.name}`")
        if isinstance(stored, Complex) and not _is_wide(view):
            for half, number in zip(complex_parts(b, view), numbers.parts(stored), strict=True):
                b.store(address(half), [number.value])
        else:
            values = [number.value for number in numbers.parts(stored)]
            b.store(address(view), values, packed=len(values) > 1)


def _assign_axis(b: Emitter, view: ArrayView, thing: Thing, combine: Combine | None) -> None:
    extent = view.free[0].extent
    if isinstance(thing, Tuple) and not view.dtype.names:
        _require_length(b, view, b.integer(len(thing.items)))
        for position, item in enumerate(thing.items):
            assign(b, select(b, view, numbers.literal(position)), item, combine)
    elif isinstance(thing, ArrayView) and thing.ndim >= view.ndim:
        if thing.ndim > view.ndim:
            raise error(f"cannot assign {describe(thing)} to {describe(view)}")
        _refuse_overlap(view, thing)
        _require_length(b, view, thing.free[0].extent)
        for_each(b, extent, lambda k: assign(b, select(b, view, k), fetch(b, select(b, thing, k)), combine))
    else:
        if combine and isinstance(thing, ArrayView) and thing.ref is view.ref:
            raise _overlap(view)
        for_each(b, extent, lambda k: assign(b, select(b, view, k), thing, combine))


def _require_length(b: Emitter, view: ArrayView, length: Value) -> None:
    message = f"the two sides of this assignment to `{view.name}` differ in length"
    fits = b.apply("eq", view.free[0].extent, length)
    if fits.constant is False:
        raise error(message)
    b.require(fits, message)


def _refuse_overlap(target: ArrayView, source: ArrayView) -> None:
    strides = zip(target.free, source.free, strict=True)
    in_step = same(target.offset, source.offset) and all(same(x.stride, y.stride) for x, y in strides)
    if target.ref is source.ref and not in_step:
        raise _overlap(target)


def _overlap(view: ArrayView) -> Exception:
    return error(
        f"these two parts of `{view.name}` may overlap, and a kernel has nowhere to keep a copy",
        "write a loop that goes through the elements in a safe order",
    )


def for_each(b: Emitter, count: Value, body: Callable[[Number], None]) -> None:
    counter = b.variable(Type.I64, "k")
    b.set(counter, b.integer(0))
    loop = b.loop()
    with b.inside(loop.header):
        loop.condition = b.apply("lt", b.get(counter), count)
    with b.inside(loop.body):
        position = b.get(counter)
        body(Number(position))
        b.set(counter, b.apply("add", position, b.integer(1)))


def transposed(view: ArrayView, order: Sequence[int]) -> ArrayView:
    free = iter([view.free[axis] for axis in order])
    return replace(view, axes=tuple(next(free) if axis.index is None else axis for axis in view.axes))
