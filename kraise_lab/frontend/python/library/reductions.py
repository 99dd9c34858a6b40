"""What one thread may ask of a whole array: its shape, its elements in turn, a reduction or a search."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kraise_lab.frontend.python import arrays, numbers, sequences
from kraise_lab.frontend.python.library import routines
from kraise_lab.frontend.python.library.registry import Call, function
from kraise_lab.frontend.python.numbers import literal
from kraise_lab.frontend.python.refusals import error
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Builtin,
    Flat,
    Indices,
    Number,
    Static,
    Thing,
    Tuple,
    Zip,
    describe,
)
from kraise_lab.ir import Type

_LEFT = Static("left")
_METHODS: dict[str, Callable[..., Any]] = {
    "sum": routines.array_sum,
    "prod": routines.array_product,
    "mean": routines.array_mean,
    "var": routines.array_variance,
    "std": routines.array_deviation,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "nansum": routines.sum_of_numbers,
    "nanprod": routines.product_of_numbers,
    "nanmean": routines.mean_of_numbers,
    "count_nonzero": routines.count_nonzero,
}
_FOLDS = {"min": "minimum", "max": "maximum", "amin": "minimum", "amax": "maximum"}
_FOLDS |= {"nanmin": "fmin", "nanmax": "fmax"}


def vector(call: Call, thing: Thing) -> ArrayView:
    array = call.array(thing)
    if array.ndim != 1:
        raise error(
            f"{call.name} needs a 1-D array, and this is {describe(array)}", "take one row, or write a loop"
        )
    return array


def _whole(call: Call, a: Thing, axis: Thing) -> ArrayView:
    array = call.array(a)
    if axis != NONE and not (array.ndim == 1 and numbers.as_constant(call.b, axis, "the axis") in (0, -1)):
        method = call.name.partition(".")[2]
        raise error(
            f"{call.name} along an axis needs new memory, and kernels cannot allocate",
            f"reduce one row or column at a time, as in np.{method}({array.name}[:, j])",
        )
    return array


@function(*(f"np.{name}" for name in (*_METHODS, *_FUNCTIONS, *_FOLDS)))
@function(*(f"array.{name}" for name in (*_METHODS, "min", "max")))
def _reduction(call: Call, a: Thing, axis: Thing = NONE) -> Thing:
    name, array = call.name.partition(".")[2], _whole(call, a, axis)
    if name in _FOLDS:
        return call.inline(routines.fold, array, Builtin(f"np.{_FOLDS[name]}"))
    return call.inline((_METHODS | _FUNCTIONS)[name], array)


@function("np.argmin", "np.argmax", "array.argmin", "array.argmax")
def _position_of_extreme(call: Call, a: Thing, axis: Thing = NONE) -> Thing:
    elements = sequences.flat(_whole(call, a, axis))
    return call.inline(routines.position_of_extreme, elements, literal(call.name.endswith("max")))


@function("np.dot", "array.dot")
def _dot(call: Call, a: Thing, b: Thing) -> Thing:
    return call.inline(routines.dot, vector(call, a), vector(call, b))


@function("np.searchsorted", "array.searchsorted")
def _search_sorted(call: Call, a: Thing, v: Thing, side: Thing = _LEFT) -> Thing:
    if side not in (_LEFT, Static("right")):
        raise error(f'the side of {call.name} is "left" or "right"', "write one of those")
    return call.inline(routines.place_in_sorted, vector(call, a), call.number(v), literal(side == _LEFT))


@function("np.shape")
def _shape(call: Call, a: Thing) -> Tuple:
    return arrays.shape(call.array(a))


@function("np.size", "np.ndim")
def _size(call: Call, a: Thing) -> Number:
    array = call.array(a)
    return Number(arrays.size(call.b, array)) if call.name == "np.size" else literal(array.ndim)


@function("array.item")
def _item(call: Call, array: ArrayView, *index: Thing) -> Thing:
    if not index:
        is_single = call.b.apply("eq", arrays.size(call.b, array), call.b.integer(1))
        call.b.require(is_single, f"item() needs `{array.name}` to have one element")
    key = Tuple(index) if len(index) > 1 else (*index, literal(0))[0]
    return sequences.subscript(call.b, array if isinstance(key, Tuple) else Flat(array), key, array.name)


@function("np.ndindex")
def _indices(call: Call, *shape: Thing) -> Indices:
    b, sizes = call.b, shape[0].items if len(shape) == 1 and isinstance(shape[0], Tuple) else shape
    return Indices(tuple(b.apply("max", call.integer_as(size, Type.I64), b.integer(0)) for size in sizes))


@function("np.ndenumerate")
def _enumerate(call: Call, arr: Thing) -> Zip:
    array = call.array(arr)
    return Zip((Indices(tuple(axis.extent for axis in array.free)), sequences.flat(array)))
