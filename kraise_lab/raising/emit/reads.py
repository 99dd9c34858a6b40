"""Reads: a strided view where the index allows, pieces of views for borders, and otherwise a gather."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from jax import lax

from kraise_lab.ir import Type
from kraise_lab.raising.algebra.linear import form, linear, weighted
from kraise_lab.raising.algebra.terms import ZERO, Axis, Term
from kraise_lab.raising.emit.named import Named, common_axes
from kraise_lab.raising.emit.views import view
from kraise_lab.raising.passes.strides import (
    MOST_COPIES,
    as_strided,
    cut_of,
    needs_gather,
    pieces_of,
    strided_read,
)


def index_type(size: int) -> Type:
    return Type.I32 if size <= Type.I32.limits[1] else Type.I64


def flat_index(index: Sequence[Term], shape: Sequence[int]) -> Term:
    return weighted([(math.prod(shape[n + 1 :]), i) for n, i in enumerate(index)])


class Reader:
    def __init__(self, counters: frozenset[object], evaluate: Callable[[Term, Type], Named]) -> None:
        self._counters = counters
        self._evaluate = evaluate

    def read(self, array: Any, index: Sequence[Term]) -> Named:
        return (
            self._gather(array, index)
            if needs_gather(index, array.shape, self._counters)
            else self._view(array, index)
        )

    def _view(self, array: Any, index: Sequence[Term]) -> Named:
        found = strided_read(index, array.shape, self._counters)
        if found is None:
            border = cut_of(index, self._counters)
            assert border is not None
            pieces = [(part, self._view(array, piece)) for part, piece in pieces_of(index, *border)]
            renamed = [
                piece._replace(axes=tuple(border[0] if a is part else a for a in piece.axes))
                for part, piece in pieces
            ]
            axes = common_axes(renamed)
            axes = axes if border[0] in axes else (border[0], *axes)
            arrays = [piece.along([part if a is border[0] else a for a in axes]) for part, piece in pieces]
            return Named(lax.concatenate(arrays, axes.index(border[0])), axes, True)
        for dim in reversed(range(len(found))):
            shift = found[dim].shift
            amount = (
                None
                if shift is ZERO
                else self._evaluate(shift, index_type(3 * array.shape[dim] + 1024)).array
            )
            array = view(array, dim, found[dim], amount)
        return Named(array, tuple(axis for strided in found for axis in strided.axes), True)

    def _gather(self, array: Any, index: Sequence[Term]) -> Named:
        flat = flat_index(index, array.shape)
        offset, atoms = linear(flat)
        tangled = {axis for atom in atoms if not isinstance(atom, Axis) for axis in atom.axes}
        row = {
            atom: weight
            for atom, weight in atoms.items()
            if not isinstance(atom, Axis) or atom in tangled or atom in self._counters
        }
        width = math.gcd(*row.values())
        column = form(
            offset % max(width, 1), {atom: weight for atom, weight in atoms.items() if atom not in row}
        )
        within_rows = (
            width > 1 and array.size % width == 0 and 0 <= column.bounds[0] and column.bounds[1] < width
        )
        strided = as_strided(column, self._counters) if within_rows and column.axes else None
        if strided is None or strided.copies > MOST_COPIES:
            picked = self._evaluate(flat, index_type(array.size))
            return Named(_take(lax.reshape(array, (array.size,)), picked.array), picked.axes, True)
        picked = self._evaluate(
            form(offset // width, {atom: w // width for atom, w in row.items()}), index_type(array.size)
        )
        rows = _take(lax.reshape(array, (array.size // width, width)), picked.array)
        return Named(view(rows, len(picked.axes), strided, None), picked.axes + strided.axes, True)


def _take(array: Any, rows: Any) -> Any:
    """Clipped, so that no index can reach outside the array."""
    rank = rows.ndim
    numbers = lax.GatherDimensionNumbers(tuple(range(rank, rank + array.ndim - 1)), (0,), (0,))
    return lax.gather(array, lax.expand_dims(rows, [rank]), numbers, (1, *array.shape[1:]), mode="clip")
