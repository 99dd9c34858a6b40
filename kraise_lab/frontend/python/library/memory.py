"""Declaring arrays, viewing them afresh, and vectors."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from kraise_lab.frontend.python import arrays, numbers, sequences
from kraise_lab.frontend.python.captures import check_dtype
from kraise_lab.frontend.python.library.registry import Call, function
from kraise_lab.frontend.python.refusals import Unsupported, counted, error
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Axis,
    Builtin,
    Number,
    Static,
    Thing,
    Tuple,
    describe,
)
from kraise_lab.ir import Address, DType, Space, Type, Value, ops
from kraise_lab.language.symbols import VECTOR_TYPES, spelled_out

MAX_LOCAL_BYTES = 512 << 10
MAX_SHARED_BYTES = 1 << 30
"""Far past any GPU's, whose own limit a launch names."""

_NAMED_DTYPES: dict[str, DType] = {
    **{vector.name: vector.dtype for vector in VECTOR_TYPES.values()},
    **{kind.__name__: np.dtype(kind) for kind in (bool, int, float, complex)},
}


def as_dtype(call: Call, thing: Thing) -> DType:
    if isinstance(thing, Builtin) and thing.name in _NAMED_DTYPES:
        return _NAMED_DTYPES[thing.name]
    if isinstance(thing, Static) and isinstance(thing.object, np.dtype | str):
        try:
            return check_dtype(spelled_out(np.dtype(thing.object)))
        except (TypeError, ValueError, SyntaxError):
            raise Unsupported(f"{thing.object!r} is not a dtype", "write one such as float32") from None
    raise error(
        f"{call.name} needs a dtype, and this is {describe(thing)}", "write one such as float32, or x.dtype"
    )


@function("np.dtype", "from_dtype")
def _dtype(call: Call, dtype: Thing) -> Static:
    return Static(as_dtype(call, dtype))


@function("cuda.shared.array", "cuda.local.array")
def _array(call: Call, shape: Thing, dtype: Thing, alignment: Thing = NONE) -> ArrayView:
    is_shared = call.name == "cuda.shared.array"
    element = as_dtype(call, dtype)
    if alignment != NONE:
        # Whatever is read under another type is aligned for it, and a kernel sees no addresses.
        boundary = numbers.as_constant(call.b, alignment, f"the alignment of {call.name}")
        if boundary < 8 or boundary.bit_count() != 1:
            raise Unsupported(
                f"an alignment of {boundary} is not a power of two from 8 up", "write 8, 16 or 32"
            )
    hint = "use a literal or a constant defined outside the kernel"
    hint += ", or size 0 and give the bytes at launch: kernel[grid, block, 0, bytes]" * is_shared
    sizes = shape.items if isinstance(shape, Tuple) else (shape,)
    extents = tuple(numbers.as_constant(call.b, size, f"the shape of {call.name}", hint) for size in sizes)
    if is_shared and extents == (0,):
        return _dynamic(call, element)
    return allocate(call, Space.SHARED if is_shared else Space.LOCAL, element, extents)


def allocate(call: Call, space: Space, dtype: DType, extents: tuple[int, ...]) -> ArrayView:
    b = call.b
    if not extents or min(extents) <= 0:
        raise error(f"each axis of a {space.value} array needs a positive size, and this shape is {extents}")
    nbytes, limit = (
        math.prod(extents) * dtype.itemsize,
        MAX_LOCAL_BYTES if space is Space.LOCAL else MAX_SHARED_BYTES,
    )
    if nbytes > limit:
        raise error(
            f"this {space.value} array has {nbytes:,} bytes, "
            + (
                f"and a thread may have {limit:,}"
                if space is Space.LOCAL
                else "far more than any GPU gives a block"
            ),
            "keep large data in an array that is passed in",
        )
    # As in CUDA, every call of a function sees the same shared array, and has local arrays of its own.
    place = b.span if space is Space.LOCAL else replace(b.span, caller=None)
    stopgap = f"{space.value}_array"
    if stopgap in b.unnamed:  # A tuple of arrays is declared before any of them is assigned.
        stopgap += f"_{len(b.buffers)}"
    known = len(b.buffers)
    buffer = b.declare((place, dtype, extents), lambda: b.buffer(stopgap, space, dtype, extents))
    if len(b.buffers) > known:
        b.unnamed[stopgap] = buffer
    return arrays.declared(b, buffer)


def _dynamic(call: Call, dtype: DType) -> ArrayView:
    b = call.b
    buffer = b.declare(
        "dynamic", lambda: b.buffer("dynamic_shared", Space.SHARED, np.dtype(np.uint8), (None,))
    )
    axis = Axis(b.apply("floordiv", b.extent(buffer, 0), b.integer(dtype.itemsize)), b.integer(1))
    return replace(arrays.declared(b, buffer), axes=(axis,), unit=dtype.itemsize, dtype=dtype)


@function("cuda.const.array_like")
def _constant(call: Call, ndarray: Thing) -> ArrayView:
    is_captured = any(ndarray is array for array in call.b.lifted.values())
    if not isinstance(ndarray, ArrayView) or not (is_captured or ndarray.space is Space.CONSTANT):
        raise error(
            f"{call.name} needs an array from outside the kernel, and this is {describe(ndarray)}"
            + " that is known only at run time" * isinstance(ndarray, ArrayView),
            "define the array above the kernel, or use the argument as it is",
        )
    return ndarray


def _hinted(call: Call, array: Thing, index: Thing, value: str = "") -> tuple[Address, Type, str]:
    """The element, its type, and the cache operator if the memory is sure to be global."""
    view = call.array(array)
    if view.space not in (Space.GLOBAL, None) or view.dtype.kind in "bc" or view.dtype.names:
        raise error(
            f"{call.name} works on integers and floats in an array that is passed in, unlike `{view.name}`",
            f"index it as usual: {view.name}[i]",
        )
    element = arrays.element(call.b, view, index, call.name, value)
    return arrays.address(element), Type.of(view.dtype), call.name[-2:] if view.space else ""


@function(*(f"cuda.ld{policy}" for policy in ("ca", "cg", "cs", "lu", "cv")))
def _load_with_hint(call: Call, array: Thing, i: Thing) -> Number:
    address, type, caching = _hinted(call, array, i)
    load = ops.Load(address, caching=caching, span=call.b.span)
    if call.name == "cuda.ldcv":  # It must fetch again each time, which is what a volatile load does.
        load = ops.Load(address, volatile=True, span=call.b.span)
    return Number(call.b.emit(load, type).result)


@function(*(f"cuda.st{policy}" for policy in ("cg", "cs", "wb", "wt")))
def _store_with_hint(call: Call, array: Thing, i: Thing, value: Thing) -> None:
    address, type, caching = _hinted(call, array, i, ", value")
    arrays.check_writable(call.array(array))
    stored = numbers.cast(call.b, call.number(value, "the value").value, type)
    call.b.emit(ops.Store(address, (stored,), caching=caching, span=call.b.span))


@function("operator.getitem")
def _get_item(call: Call, a: Thing, b: Thing) -> Thing:
    return sequences.subscript(call.b, a, b, "the first argument")


@function("operator.setitem")
def _set_item(call: Call, a: Thing, b: Thing, c: Thing) -> None:
    arrays.assign(call.b, arrays.select(call.b, call.array(a), b), c)


@function("array.view")
def _view(call: Call, array: ArrayView, dtype: Thing) -> ArrayView:
    b, element = call.b, as_dtype(call, dtype)
    old, new = array.dtype.itemsize, element.itemsize
    if old == new:
        return replace(array, dtype=element)
    if not array.ndim or array.axes[-1].index is not None:
        raise error(f"a view with another item size needs the last axis of `{array.name}` whole")
    last = array.axes[-1]
    _require(
        call,
        b.apply("eq", b.product([last.stride, b.integer(array.unit)]), b.integer(old)),
        array,
        "contiguous",
    )
    array = arrays.in_units(b, array, math.gcd(array.unit, new))
    axis = Axis(
        b.apply("floordiv", b.product([last.extent, b.integer(old)]), b.integer(new)),
        b.integer(new // array.unit),
    )
    return replace(array, axes=(*array.axes[:-1], axis), dtype=element)


def _require(call: Call, holds: Value, array: ArrayView, what: str) -> None:
    message = f"{call.name.partition('.')[2]} needs `{array.name}` to be {what}"
    if holds.constant is False:
        raise error(message)
    call.b.require(holds, message)


@function("array.reshape", "np.reshape")
def _reshape(call: Call, a: Thing, *shape: Thing) -> ArrayView:
    b, array = call.b, call.array(a)
    sizes = shape[0].items if len(shape) == 1 and isinstance(shape[0], Tuple) else shape
    extents = [call.integer_as(size, Type.I64, "a size") for size in sizes]
    total = arrays.size(b, array)
    extents = _with_unknown_size(call, extents, total)
    _require(call, b.apply("eq", b.product(extents), total), array, "of the same size as the new shape")
    step = array.free[-1].stride if array.ndim else b.integer(1)
    for axis, packed in zip(
        array.free[:-1], arrays.c_axes(b, [axis.extent for axis in array.free]), strict=False
    ):
        in_order = b.apply("eq", axis.stride, b.apply("mul", packed.stride, step))
        _require(call, b.apply("or", in_order, b.apply("le", axis.extent, b.integer(1))), array, "contiguous")
    fixed = tuple(axis for axis in array.axes if axis.index)
    axes = (replace(axis, stride=b.apply("mul", axis.stride, step)) for axis in arrays.c_axes(b, extents))
    return replace(array, axes=(*fixed, *axes))


def _with_unknown_size(call: Call, extents: list[Value], total: Value) -> list[Value]:
    """Fills in the size that is -1, which may show only at run time."""
    b, zero, one = call.b, call.b.integer(0), call.b.integer(1)
    unknown = [
        b.constant(False, Type.BOOL) if b.is_natural(extent) else b.apply("lt", extent, zero)
        for extent in extents
    ]
    # Each -1 adds one, and any other negative size more.
    count = zero
    for flag, extent in zip(unknown, extents, strict=True):
        count = b.apply("sub", count, b.choose(flag, b.apply("max", extent, b.integer(-2)), zero))
    message, valid = (
        "reshape takes sizes that are not negative, and at most one -1",
        b.apply("le", count, one),
    )
    if valid.constant is False:
        raise error(message)
    b.require(valid, message)
    if count.constant == 0:
        return extents
    known = b.product([b.choose(flag, one, extent) for flag, extent in zip(unknown, extents, strict=True)])
    rest = b.apply("floordiv", total, b.apply("max", known, one))
    return [b.choose(flag, rest, extent) for flag, extent in zip(unknown, extents, strict=True)]


@function("array.ravel", "np.ravel")
def _ravel(call: Call, array: Thing) -> ArrayView:
    view = call.array(array)
    return view if view.ndim == 1 else _reshape(call, view, numbers.literal(-1))


@function("array.transpose", "np.transpose")
def _transpose(call: Call, array: Thing, *axes: Thing) -> ArrayView:
    view = call.array(array)
    given = axes[0].items if len(axes) == 1 and isinstance(axes[0], Tuple) else axes
    order = [numbers.as_constant(call.b, axis, "the order of the axes") for axis in given]
    if order and sorted(order) != list(range(view.ndim)):
        raise error(f"`{view.name}` is {describe(view)}, and transpose needs each of its axes once")
    return arrays.transposed(view, order or range(view.ndim)[::-1])


@function("array.fill")
def _fill(call: Call, array: ArrayView, value: Thing) -> None:
    arrays.assign(call.b, array, numbers.as_scalar(value, "the argument of fill"))


@function("number.astype")
def _cast(call: Call, number: Thing, dtype: Thing) -> Thing:
    if (element := as_dtype(call, dtype)).names:
        raise error("a number cannot become a record")
    return numbers.to_dtype(call.b, number, element, "the subject of astype")


@function("number.view")
def _reinterpret(call: Call, number: Thing, dtype: Thing) -> Number:
    value, element = call.number(number, "the subject").value, as_dtype(call, dtype)
    if (
        element.itemsize != value.type.size
        or element.kind in "bc"
        or element.names
        or value.type is Type.BOOL
    ):
        raise error(
            f"cannot view {describe(number)} as {element}",
            "a view keeps the bits, so both need the same size",
        )
    return Number(call.b.apply("bitcast", value, to=Type.of(element)))


@function(*{vector.name for vector in VECTOR_TYPES.values()})
def _vector(call: Call, *values: Thing) -> Tuple:
    dtype = _NAMED_DTYPES[call.name]
    fields = dtype.names or ()
    items = [item for value in values for item in (value.items if isinstance(value, Tuple) else [value])]
    if len(items) != len(fields):
        raise error(f"{call.name} takes {counted(len(fields), 'number')}, and this gives it {len(items)}")
    return Tuple(
        tuple(numbers.to_dtype(call.b, item, dtype[0], f"a field of {call.name}") for item in items), fields
    )
