"""How much a value counts for the element that is asked about.

The real part of a *weight* counts the ways by which the value flows into the element. The imaginary part is
not zero if the value chose an address or a branch on the way, so one sum serves both. Where no loaded value
steers, weights are real. Threads that all have the same weight share a scalar.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.ir import Array, DType
from kraise_lab.simulate.memory import zeros
from kraise_lab.simulate.values import run_starts

REAL, COMPLEX = np.dtype(np.float32), np.dtype(np.complex64)
_STEERS = np.complex64(1j)
_WORDS = {REAL: np.uint32, COMPLEX: np.uint64}
_DENSE_SHARE = 16


def _words(weights: Any) -> Any:
    """NumPy compares and counts integers much faster."""
    return weights.view(_WORDS[weights.dtype])


def counts(weights: Any) -> bool:
    return bool(np.count_nonzero(_words(weights)))


def flows(weights: Any) -> bool:
    return bool(np.count_nonzero(weights.real) if type(weights) is np.ndarray else weights.real)


def live(weights: Array) -> Array:
    """The positions of those that are not zero."""
    positions: Array = (_words(weights) != 0).nonzero()[0]
    return positions


def settled(weights: Array) -> Any:
    """None if all are zero, and a scalar if all are equal."""
    words = _words(weights)
    if words[0] != words[-1] or np.count_nonzero(words != words[0]):
        return weights
    return weights[0] if words[0] else None


def steering(weights: Any) -> Any:
    """For what decided about values that have these weights."""
    return (_words(weights) != 0) * _STEERS if type(weights) is np.ndarray else _STEERS


def heaviest(rows: Array) -> Array:
    parts: Array = rows.view(REAL).reshape(*rows.shape, -1).max(1)
    return parts.view(rows.dtype)[:, 0]


def totals(keys: Array, weights: Array, combine: np.ufunc) -> tuple[Array, Array]:
    """Each key once and in order, with its weights combined part by part."""
    if (keys[1:] > keys[:-1]).all():
        return keys, weights
    order = keys.argsort(kind="stable")
    keys, parts = keys.take(order), weights.take(order).view(REAL).reshape(len(keys), -1)
    starts = run_starts(keys)
    with np.errstate(all="ignore"):
        return keys.take(starts), combine.reduceat(parts, starts).view(weights.dtype)[:, 0]


def add_at(table: Array, cells: Array | range, weights: Any) -> None:
    if isinstance(cells, range):
        table[cells.start : cells.stop] += weights
    else:
        np.add.at(table, cells, weights)


def listed(cells: Array | range) -> Array:
    return np.arange(cells.start, cells.stop) if isinstance(cells, range) else cells


class Tally:
    """The sum of weights for each cell of a memory, which may be far larger than what is read of it."""

    def __init__(self, size: int, dtype: DType) -> None:
        self._size, self._dtype = size, dtype
        self._few: list[tuple[Array | range, Any]] = []
        self._count = 0
        self._table: Array | None = None

    def add(self, reads: Sequence[tuple[Array | range, Any]]) -> None:
        self._few += reads
        self._count += sum(len(cells) for cells, _ in reads)
        if self._count * _DENSE_SHARE > self._size:
            self._table = zeros(self._size, self._dtype, False) if self._table is None else self._table
            while self._few:
                add_at(self._table, *self._few.pop())

    def totals(self) -> tuple[Array, Array]:
        if self._table is not None:
            cells = live(self._table)
            return cells, self._table.take(cells)
        cells = np.concatenate([np.empty(0, np.int64), *(listed(cells) for cells, _ in self._few)])
        weights = (np.broadcast_to(weights, len(each)) for each, weights in self._few)
        return totals(cells, np.concatenate([np.empty(0, self._dtype), *weights]), np.add)
