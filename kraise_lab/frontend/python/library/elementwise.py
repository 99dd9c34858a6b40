"""What makes NumPy's functions ufuncs: an output array, integers that keep their width, complex order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kraise_lab.frontend.python import arrays, numbers
from kraise_lab.frontend.python.library import complex_routines, maths  # noqa: F401
from kraise_lab.frontend.python.library.registry import FUNCTIONS, Call, Handler
from kraise_lab.frontend.python.refusals import Unsupported, counted, error
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Axis,
    Builtin,
    Complex,
    Number,
    Thing,
    Tuple,
    describe,
)
from kraise_lab.ir import Type

_ORDERS = (np.less, np.less_equal, np.greater, np.greater_equal)
_EXTREMES: dict[np.ufunc, tuple[str, bool]] = {
    np.maximum: ("np.greater_equal", True),
    np.minimum: ("np.less_equal", True),
    np.fmax: ("np.greater_equal", False),
    np.fmin: ("np.less_equal", False),
}


def _ufunc(ufunc: np.ufunc, scalar: Handler, call: Call, *args: Thing, out: Thing = NONE) -> Thing:
    inputs, usage = args[: ufunc.nin], f"{call.name}({', '.join('xy'[: ufunc.nin])}"
    if not ufunc.nin <= len(args) <= ufunc.nin + (out == NONE):
        raise Unsupported(
            f"{call.name} takes {counted(ufunc.nin, 'argument')} and perhaps an output, "
            f"and this gives it {len(args) + (out != NONE)}",
            f"write {usage}) or {usage}, out)",
        )
    out = (*args[ufunc.nin :], out)[0]
    if isinstance(out, Tuple) and len(out.items) == 1:
        out = out.items[0]
    if out == NONE:
        for array in filter(_has_axes, inputs):
            raise error(
                f"`{call.name}` on a whole array needs new memory, and kernels cannot allocate",
                f"give it an array for the results, as in {usage}, out), or take one element, as in "
                f"{getattr(array, 'name', '')}[i]",
            )
        return _on_numbers(ufunc, scalar, call, *inputs)
    if not isinstance(out, ArrayView):
        raise error(
            f"the output of {call.name} must be an array, and this is {describe(out)}",
            f"for one element, assign the result: out[i] = {usage})",
        )
    spread = [_broadcast(call, thing, out) for thing in inputs]
    _fill(call, out, spread, partial(_on_numbers, ufunc, scalar, call))
    return out


def _has_axes(thing: Thing) -> bool:
    return isinstance(thing, ArrayView) and thing.ndim > 0


def _broadcast(call: Call, thing: Thing, out: ArrayView) -> Thing:
    """An array gets the shape of the output, with no stride where it repeats."""
    if not isinstance(thing, ArrayView):
        return thing
    b, zero = call.b, call.b.integer(0)
    message = f"the shape of `{thing.name}` does not broadcast to that of `{out.name}`, the output"
    if thing.ndim > out.ndim:
        raise error(message, "give the output as many axes as each input")
    axes = [Axis(axis.extent, zero) for axis in out.free[: out.ndim - thing.ndim]]
    for axis, wanted in zip(thing.free, out.free[len(axes) :], strict=True):
        is_whole = b.apply("eq", axis.extent, wanted.extent)
        fits = b.apply("or", is_whole, b.apply("eq", axis.extent, b.integer(1)))
        if fits.constant is False:
            raise error(message, "give the input and the output one shape")
        b.require(fits, message)
        axes.append(Axis(wanted.extent, b.choose(is_whole, axis.stride, zero)))
    return replace(thing, axes=(*(axis for axis in thing.axes if axis.index), *axes))


def _fill(call: Call, out: ArrayView, inputs: Sequence[Thing], compute: Callable[..., Thing]) -> None:
    b = call.b

    def row(k: Number) -> None:
        rows = [arrays.select(b, x, k) if isinstance(x, ArrayView) else x for x in inputs]
        _fill(call, arrays.select(b, out, k), rows, compute)

    if out.ndim:
        arrays.for_each(b, out.free[0].extent, row)
        return
    result = compute(*(arrays.fetch(b, x) if isinstance(x, ArrayView) else x for x in inputs))
    if isinstance(result, Number) and result.type.is_float and out.dtype.kind in "biu":
        raise error(
            f"{call.name} gives floats here, and its output `{out.name}` holds {out.dtype}",
            "give it an array of floats, or convert each element in a loop",
        )
    arrays.assign(b, out, result)


def _on_numbers(ufunc: np.ufunc, scalar: Handler, call: Call, *inputs: Thing) -> Thing:
    if any(isinstance(x, Complex) for x in inputs) and (ufunc in _ORDERS or ufunc in _EXTREMES):
        return _by_complex_order(ufunc, call, inputs)
    result = scalar(call, *inputs) or NONE
    if f"{'?' * ufunc.nin}->?" in ufunc.types and all(
        isinstance(x, Number) and x.type is Type.BOOL for x in inputs
    ):
        return numbers.to_dtype(call.b, result, Type.BOOL.dtype, f"the result of {call.name}")
    integers = [x for x in inputs if isinstance(x, Number) and x.type.is_integer]
    if isinstance(result, Number) and result.type.is_integer and len(integers) == len(inputs):
        narrow = numbers.common_kind(integers)
        return numbers.convert(call.b, result, narrow) if narrow.type.bits < Type.I64.bits else result
    return result


def _by_complex_order(ufunc: np.ufunc, call: Call, inputs: Sequence[Thing]) -> Thing:
    given = [numbers.as_scalar(x, f"an argument of {call.name}") for x in inputs]
    x, y = (numbers.to_complex(call.b, z, numbers.complex_kind(given)) for z in given)
    if ufunc in _ORDERS:
        return call.inline(complex_routines.in_order, x, y, Builtin(call.name))
    wins, keeps_nan = _EXTREMES[ufunc]
    return call.inline(complex_routines.extreme, x, y, Builtin(wins), numbers.literal(keeps_nan))


def _register() -> None:
    for name, scalar in list(FUNCTIONS.items()):
        found: Any = vars(np).get(name.removeprefix("np.")) if name.startswith("np.") else None
        if isinstance(found, np.ufunc) and found.nout == 1:
            FUNCTIONS[name] = partial(_ufunc, found, scalar)


_register()
