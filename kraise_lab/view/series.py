"""An output as the pictures take it: one real number for each element, and how it compared."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kraise_lab.errors import LaunchError
from kraise_lab.ir import Array, DType
from kraise_lab.view import words
from kraise_lab.view.drawing.shrinking import (
    MINUS_INFINITY,
    NAN,
    PLUS_INFINITY,
    Extremes,
    Found,
    channels,
    fields,
)
from kraise_lab.view.expectations import Expectation
from kraise_lab.view.run import Run

ODD_NAMES = {NAN: "NaN", PLUS_INFINITY: "+∞", MINUS_INFINITY: "-∞"}

Where = tuple[int | None, ...]
"""An index in which None stands for a whole axis."""


def key_of(where: Where) -> tuple[Any, ...]:
    return tuple(slice(None) if index is None else index for index in where)


def subscript(where: Where) -> str:
    return words.indexed("", [":" if index is None else index for index in where])


@dataclass(frozen=True, eq=False)
class Series:
    """An array, one field of its structs, or one part of its complex numbers. All arrays here are views."""

    name: str
    suffix: str
    values: Array
    expected: Array | None = None
    wrong: Array | None = None
    error: Array | None = None
    within: Where | None = None
    """Which part of the argument this is, if not the whole."""

    @cached_property
    def extremes(self) -> Extremes:
        return Extremes.of(self.values)

    @property
    def is_constant(self) -> bool:
        return self.extremes.lowest.count == self.values.size

    @property
    def is_wrong(self) -> bool:
        return self.wrong is not None and bool(self.wrong.any())

    def part(self, where: Where) -> Series:
        values, expected, wrong, error = (
            None if array is None else array[key_of(where)]
            for array in (self.values, self.expected, self.wrong, self.error)
        )
        assert values is not None
        return replace(
            self, values=values, expected=expected, wrong=wrong, error=error, within=self.in_whole(where)
        )

    def label(self, where: Where | None = None) -> str:
        """Such as ``v[3, :, :].x``, always in the indices of the whole argument."""
        index = self.in_whole(where or (None,) * self.values.ndim)
        return self.name + subscript(index) * any(n is not None for n in index) + self.suffix

    def in_whole(self, where: Sequence[int | None]) -> Where:
        given = iter(where)
        return tuple(next(given) if n is None else n for n in self.within or (None,) * len(where))

    def facts(self) -> str:
        """The extremes and what is not finite, exactly."""
        found = self.extremes
        if self.is_constant:
            return f"Every element of `{self.label()}` is {words.value(self.values[found.lowest.first])}."
        ends = {"lowest": found.lowest, "highest": found.highest} if found.lowest.count else {}
        texts = [f"{end} {words.value(self.values[at.first])} {self._at(at)}" for end, at in ends.items()]
        texts += [f"{ODD_NAMES[kind]} {self._at(at)}" for kind, at in found.odd.items()]
        return words.sentence("; ".join(texts))

    def _at(self, found: Found) -> str:
        first = f"`{self.label(found.first)}`"
        return f"at {first}" if found.count == 1 else f"in {found.count:,} elements, first at {first}"


def series_of(run: Run, name: str, values: Sequence[Any], position: int) -> list[Series]:
    array = values[position]
    parts = fields(array)
    wholes = (expectation.of_whole(values, position) for expectation in run.expectations)
    wanted = next((whole for whole in wholes if whole is not None), None)
    compared = {n: pair for n, pair in enumerate(_mismatches(run, position)) if pair[0].any()}
    found = [
        Series(name, label + half, channel, None, *compared.get(number, ()))
        for number, (label, field) in enumerate(parts)
        for half, channel in channels(field)
    ]
    expected = [] if wanted is None else [channel for _, channel in channels(wanted)]
    if len(expected) == 1 and len(parts) == len(found):
        expected *= len(found)
    if len(expected) != len(found):
        return found
    return [replace(series, expected=channel) for series, channel in zip(found, expected, strict=True)]


def _mismatches(run: Run, position: int) -> list[tuple[Array, Array | None]]:
    """For each field of an output: which elements are wrong, and if that is known, by how much."""
    if run.result is None:
        return []
    values, flags = run.result.values, None
    array = values[position]
    for expectation, comparison in zip(run.expectations, run.result.comparisons, strict=True):
        if comparison.ok or comparison.wrong_mask is None or comparison.error is None:
            continue
        if expectation.pick(values) is array:
            # The distances are kept in float32.
            fits = 1e-37 < comparison.max_abs_error < 1e38 or comparison.max_abs_error == np.inf
            wrong, errors = _by_field(comparison.wrong_mask, array), _by_field(comparison.error, array)
            return [(mask, error if fits else None) for mask, error in zip(wrong, errors, strict=True)]
        flags = np.zeros(array.shape, _as_flags(array.dtype)) if flags is None else flags
        _mark(flags, expectation, [*values[:position], flags, *values[position + 1 :]], comparison.wrong_mask)
    return [] if flags is None else [(field, None) for _, field in fields(flags)]


def _mark(flags: Array, expectation: Expectation, values: Sequence[Any], wrong: Array) -> None:
    """An expectation of a slice, such as ``y[1:-1]``, picks the same slice of the flags."""
    with contextlib.suppress(LaunchError), np.errstate(all="ignore"):
        part = expectation.pick(values)
        is_view = isinstance(part, np.ndarray) and np.may_share_memory(part, flags)
        if is_view and wrong.shape[: part.ndim] == part.shape and wrong.size == part.nbytes:
            for (_, field), mask in zip(fields(part), _by_field(wrong, part), strict=True):
                field[mask] = True


def _by_field(compared: Array, array: Array) -> list[Array]:
    """A comparison has the fields of a struct as one more axis."""
    return list(np.moveaxis(compared, -1, 0)) if array.dtype.names else [compared]


def _as_flags(dtype: DType) -> DType:
    members = [(name, _as_flags(dtype[name].base), dtype[name].shape) for name in dtype.names or ()]
    return np.dtype(members or bool)
