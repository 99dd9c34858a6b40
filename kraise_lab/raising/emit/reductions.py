"""Reductions and matrix products of arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax

from kraise_lab.ir import Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.terms import INT, Axis, Reduce
from kraise_lab.raising.emit import extremes
from kraise_lab.raising.emit.named import Named, convert
from kraise_lab.raising.emit.products import Labels, Masks, masked_product

_EXACT_IN_FLOATS = 1 << 24


def _any(flags: Any, dims: tuple[int, ...]) -> Any:
    """XLA's CPU back end takes ten times as long to compile a large reduction of bools as one of bytes."""
    return lax.reduce_max(flags.astype(np.uint8), dims) != 0


def _small_sum(numbers: Any, dims: tuple[int, ...]) -> Any:
    """The CPU's library sums only floats."""
    return convert(lax.reduce_sum(convert(convert(numbers, Type.I32), Type.F32), dims), Type.I32)


_REDUCERS: dict[str, Callable[..., Any]] = {
    "add": lax.reduce_sum,
    "min": lax.reduce_min,
    "max": lax.reduce_max,
    "and": lax.reduce_and,
    "all": lax.reduce_and,
    "or": lax.reduce_or,
    "any": _any,
    "xor": lax.reduce_xor,
}


def reduced(term: Reduce, body: Named, is_bounded: bool) -> Named:
    """``is_bounded``: it then meets a number in ``min`` or ``max``, so infinity will do for NaN."""
    name, body = term.monoid.name, body.including(term.over)
    reducer = _REDUCERS[name]
    if term.type.is_float and name != "add":
        reducer = functools.partial(extremes.extreme_number if is_bounded else extremes.extreme, name)
    elif term.type is INT and name == "add" and term.bounds.magnitude <= _EXACT_IN_FLOATS:
        reducer = _small_sum if body.array.size >= costs.LARGE_ARRAY else reducer
    dims = tuple(n for n, axis in enumerate(body.axes) if axis in term.over)
    return Named(reducer(body.array, dims), tuple(a for a in body.axes if a not in term.over), body.from_data)


def contracted(
    over: Sequence[Axis], sides: Sequence[Named], guards: Sequence[Named | None], active: Named | None
) -> Named:
    """Each side counts where its guard holds, and the derivative of the result where that is ``active``."""
    left, right = (side.including(over) for side in sides)
    masks = [guard and guard.along(side.axes) for guard, side in zip(guards, (left, right), strict=True)]
    # The side that is summed along its last axis goes first, as in a plain matrix product.
    if right.axes[-1] in over and left.axes[-1] not in over:
        left, right, masks = right, left, masks[::-1]
    batch = [axis for axis in left.axes if axis in right.axes and axis not in over]
    summed = [axis for axis in left.axes if axis in over]
    own = [axis for side in (left, right) for axis in side.axes if axis not in batch and axis not in summed]
    kept = (*batch, *own)
    masks.append(active and active.along(kept))
    if any(mask is not None for mask in masks):
        order = [*kept, *summed]
        labels = Labels(*[tuple(map(order.index, axes)) for axes in (left.axes, right.axes, kept)])
        return Named(masked_product(left.array, right.array, Masks(*masks), labels), kept, True)

    def dims(axes: list[Axis]) -> tuple[list[int], list[int]]:
        return [left.axes.index(axis) for axis in axes], [right.axes.index(axis) for axis in axes]

    numbers = dims(summed), dims(batch)
    return Named(
        lax.dot_general(left.array, right.array, numbers, precision=lax.Precision.HIGHEST), kept, True
    )
