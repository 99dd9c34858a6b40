"""Arrays made small enough to draw, with no extreme, NaN or infinity lost.

An array may fill much of the memory and have any strides, so it is read a piece at a time.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from kraise_lab.ir.types import Array

Index: TypeAlias = tuple[int, ...]
Patch: TypeAlias = Sequence[int] | int
"""So many elements along each axis, or a stretch of so many in C order."""

NAN, PLUS_INFINITY, MINUS_INFINITY = 1, 2, 4
_PIECE = 1 << 17


def fields(array: Array) -> list[tuple[str, Array]]:
    """A view of each field of a struct, with what follows an element to name it, as in ``.x``."""
    found = []
    for name in array.dtype.names or ():
        field = array[name]
        for index in np.ndindex(field.shape[array.ndim :]):
            label = f".{name}{''.join(f'[{n}]' for n in index)}"
            found += [(label + rest, part) for rest, part in fields(field[(..., *index)])]
    return found or [("", array)]


def channels(array: Array) -> list[tuple[str, Array]]:
    """As ``fields``, with a complex number as its two parts. All else here takes one of these."""
    return [
        (label + half, getattr(field, half[1:]) if half else field)
        for label, field in fields(array)
        for half in ((".real", ".imag") if field.dtype.kind == "c" else ("",))
    ]


def widened(array: Array) -> Array:
    """The same values in a type that NumPy computes in quickly. Integers stay exact."""
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    return array if array.dtype.kind in "iu" or array.itemsize >= 4 else array.astype(np.float32)


def pieces(array: Array) -> Iterator[tuple[Index, Array]]:
    """Boxes that follow each other in C order, each with the index of its first element."""
    array = np.atleast_1d(array)
    axis = next(axis for axis in range(array.ndim) if math.prod(array.shape[axis + 1 :]) <= _PIECE)
    inner = array.shape[axis + 1 :]
    step = _PIECE // max(1, math.prod(inner))
    for outer in np.ndindex(array.shape[:axis]) if array.size else ():
        for start in range(0, array.shape[axis], step):
            box = (*(slice(n, n + 1) for n in outer), slice(start, start + step))
            yield (*outer, start, *[0] * len(inner)), array[box]


def patch_for(shape: Sequence[int], most: Sequence[int]) -> Index:
    """The smallest patch that leaves at most so many along each axis."""
    return tuple(max(1, -(-extent // max(1, limit))) for extent, limit in zip(shape, most, strict=True))


@np.errstate(all="ignore")  # Memory that nobody wrote may hold signalling NaNs.
def pooled(
    array: Array, patch: Patch, ufunc: np.ufunc, start: Any, prepare: Callable[[Array], Array] = np.asarray
) -> Array:
    """``ufunc`` over each patch of ``prepare(array)``. ``start``, a NumPy scalar, is its identity."""
    shape, sizes = ((array.size,), (patch,)) if isinstance(patch, int) else (array.shape, patch)
    result = np.full([-(-extent // size) for extent, size in zip(shape, sizes, strict=True)], start)
    done = 0
    for origin, piece in pieces(array):
        part, box = prepare(piece), []
        if isinstance(patch, int):
            origin, part, done = (done,), part.reshape(-1), done + part.size
        for axis in reversed(range(part.ndim)):
            first, size = origin[axis], sizes[axis]
            if size > 1:
                edges = np.arange(-(first % size), part.shape[axis], size).clip(0)
                part = ufunc.reduceat(part, edges, axis, dtype=result.dtype)
            box.append(slice(first // size, first // size + part.shape[axis]))
        target = result[tuple(box[::-1])]
        ufunc(target, part, out=target)
    return result


def any_in(mask: Array, patch: Patch) -> Array:
    return pooled(mask, patch, np.logical_or, np.False_)


def oddities(array: Array) -> Array:
    """``NAN``, ``PLUS_INFINITY``, ``MINUS_INFINITY`` or 0 for each element."""
    array = widened(array)
    flags: Array = np.zeros(array.shape, np.uint8)
    if not np.isfinite(array).all():
        flags[np.isnan(array)], flags[array == np.inf] = NAN, PLUS_INFINITY
        flags[array == -np.inf] = MINUS_INFINITY
    return flags


def _finite_or(array: Array, other: Any) -> Array:
    array = widened(array)
    return (
        array
        if array.dtype.kind != "f" or (finite := np.isfinite(array)).all()
        else np.where(finite, array, other)
    )


def _bounds(array: Array) -> tuple[Any, Any]:
    dtype = widened(np.empty(0, array.dtype)).dtype
    least, most = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return dtype.type(least), dtype.type(most)


@dataclass(frozen=True)
class Patches:
    """For each patch: its lowest and its highest finite value, and which ``oddities`` it holds."""

    low: Array
    high: Array
    odd: Array

    @staticmethod
    def of(array: Array, patch: Patch) -> Patches:
        least, most = _bounds(array)
        low = pooled(array, patch, np.minimum, most, lambda piece: _finite_or(piece, most))
        high = pooled(array, patch, np.maximum, least, lambda piece: _finite_or(piece, least))
        if low.dtype.kind != "f":
            return Patches(low, high, np.zeros(low.shape, np.uint8))
        return Patches(low, high, pooled(array, patch, np.bitwise_or, np.uint8(0), oddities))

    @property
    def has_finite(self) -> Array:
        return self.low <= self.high


@dataclass(frozen=True)
class Found:
    """Elements of one kind."""

    count: int = 0
    first: Index = ()

    @staticmethod
    @np.errstate(all="ignore")
    def of(array: Array, test: Callable[[Array], Array] = np.asarray) -> Found:
        count = 0
        first: Index = ()
        for origin, piece in pieces(array):
            hits = test(piece)
            if (more := int(np.count_nonzero(hits))) and not count:
                within = np.unravel_index(hits.argmax(), hits.shape)
                first = tuple(int(a + b) for a, b in zip(origin, within, strict=True))[: array.ndim]
            count += more
        return Found(count, first)


@dataclass(frozen=True)
class Extremes:
    """Of a whole array. ``low`` and ``high`` are exact, and are 0 if no value is finite."""

    low: float
    high: float
    lowest: Found
    highest: Found
    odd: dict[int, Found]
    """By ``oddities``, those that there are."""

    @staticmethod
    def of(array: Array) -> Extremes:
        whole = Patches.of(array, max(1, array.size))
        odd = {
            kind: Found.of(array, partial(_is_odd, kind))
            for kind in (NAN, PLUS_INFINITY, MINUS_INFINITY)
            if (whole.odd & kind).any()
        }
        if not whole.has_finite.any():
            return Extremes(0, 0, Found(), Found(), odd)
        low, high = whole.low[0], whole.high[0]
        lowest = Found.of(array, lambda piece: widened(piece) == low)
        highest = Found.of(array, lambda piece: widened(piece) == high)
        return Extremes(low.item(), high.item(), lowest, highest, odd)


def _is_odd(kind: int, piece: Array) -> Array:
    return np.asarray(oddities(piece) == kind)


def shares(values: Array, low: float, high: float) -> Array:
    """How far each value is from ``low`` to ``high``, also for integers that float64 cannot tell apart."""
    values = widened(values)
    if low == high:
        return np.full(values.shape, 0.5)
    if values.dtype.kind in "iu" and isinstance(low, int) and isinstance(high, int) and high - low < 1 << 63:
        above = (values.astype(np.uint64) - np.uint64(low % (1 << 64))).view(np.int64)
        return np.asarray(above / float(high - low))
    unit = 0.5 if math.isinf(high - low) else 1.0
    with np.errstate(all="ignore"):
        return np.asarray((values.astype(np.float64) * unit - low * unit) / (high * unit - low * unit))


def neighbours(plane: Array) -> Array:
    """The 3 by 3 patches round each, as one more axis."""
    padded = np.pad(plane.astype(np.float32), [(1, 1), (1, 1), *[(0, 0)] * (plane.ndim - 2)], mode="reflect")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3, *[1] * (plane.ndim - 2))).reshape(
        *plane.shape, 9
    )


def halves(shown: Array, low: Array, high: Array, tolerance: float) -> tuple[Array, bool]:
    """Splits in two each patch of a plane that has a value unlike anything that is shown in it or beside it.

    One half gets such a highest and the other such a lowest. Also says whether any patch was split.
    ``shown`` is NaN where there is nothing to show, and any axes after its first two are left alone.
    """
    around = neighbours(shown)
    above = high > np.fmax.reduce(around, -1) + tolerance
    below = low < np.fmin.reduce(around, -1) - tolerance
    if not (above.any() or below.any()):
        return shown, False
    both = np.stack([np.where(above, high, shown), np.where(below, low, shown)], 2)
    both[1::2] = both[1::2, :, ::-1].copy()  # Or else many such patches would line up as stripes.
    return both.reshape(len(shown), -1, *shown.shape[2:]), True
