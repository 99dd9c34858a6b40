"""Reads: a strided view where the index allows, pieces of views for borders, and otherwise a gather."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from jax import lax

from kraise_lab.ir import Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import weighted
from kraise_lab.raising.algebra.terms import ZERO, Term
from kraise_lab.raising.emit.named import Named, common_axes
from kraise_lab.raising.emit.views import view
from kraise_lab.raising.passes.strides import (
    as_rows,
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
                else self._evaluate(
                    shift, index_type(array.shape[dim] + costs.furthest_shift(array.shape[dim]))
                ).array
            )
            array = view(array, dim, found[dim], amount)
        return Named(array, tuple(axis for strided in found for axis in strided.axes), True)

    def _gather(self, array: Any, index: Sequence[Term]) -> Named:
        flat, type = flat_index(index, array.shape), index_type(array.size)
        rows = as_rows(flat, array.size, self._counters)
        if rows is None:
            picked = self._evaluate(flat, type)
            return Named(_take(lax.reshape(array, (array.size,)), picked.array), picked.axes, True)
        picked = self._evaluate(rows.row, type)
        taken = _take(lax.reshape(array, (array.size // rows.width, rows.width)), picked.array)
        return Named(view(taken, len(picked.axes), rows.column, None), picked.axes + rows.column.axes, True)


def _take(array: Any, rows: Any) -> Any:
    """Clipped, so that no index can reach outside the array."""
    rank = rows.ndim
    numbers = lax.GatherDimensionNumbers(tuple(range(rank, rank + array.ndim - 1)), (0,), (0,))
    return lax.gather(array, lax.expand_dims(rows, [rank]), numbers, (1, *array.shape[1:]), mode="clip")
