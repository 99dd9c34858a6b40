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
_MOST_NUMBERED = 1 << 22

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
    compared = {n: pair for n, pair in enumerate(_mismatches(run, position)) if pair[0].any()}
    # What is marked as wrong must be shown against the expectation that it failed.
    verdicts = zip(run.expectations, run.result.comparisons, strict=True) if run.result and compared else ()
    relevant = [expectation for expectation, comparison in verdicts if not comparison.ok] or run.expectations
    wholes = (expectation.of_whole(values, position) for expectation in relevant)
    wanted = next((whole for whole in wholes if whole is not None), None)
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
    found = [replace(series, expected=channel) for series, channel in zip(found, expected, strict=True)]
    if array.dtype.kind != "c":
        return found
    # A complex number is compared whole, and one of its parts may be right.
    return [
        part if part.wrong is None else replace(part, wrong=part.wrong & (part.values != part.expected))
        for part in found
    ]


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
        with contextlib.suppress(LaunchError), np.errstate(all="ignore"):
            _mark(flags, expectation, values, position, comparison.wrong_mask)
    return [] if flags is None else [(field, None) for _, field in fields(flags)]


def _mark(flags: Array, expectation: Expectation, values: Sequence[Any], position: int, wrong: Array) -> None:
    """An expectation of a slice, such as ``y[1:-1]``, picks the same slice of the flags.

    One of ``y[3]`` or ``y[x > 0]`` gives a copy, so it is made to pick the elements' numbers.
    """

    def picked_from(stand_in: Array) -> Any:
        return expectation.pick([*values[:position], stand_in, *values[position + 1 :]])

    part, array = picked_from(flags), values[position]
    if isinstance(part, np.ndarray) and np.may_share_memory(part, flags):
        if wrong.shape[: part.ndim] == part.shape and wrong.size == part.nbytes:
            for (_, field), mask in zip(fields(part), _by_field(wrong, part), strict=True):
                field[mask] = True
    elif not array.dtype.names and array.size <= _MOST_NUMBERED:
        numbers = np.asarray(picked_from(np.arange(array.size, dtype=np.int32).reshape(array.shape)))
        fits = numbers.dtype == np.int32 and numbers.shape == wrong.shape
        chosen = fits and ((numbers >= 0) & (numbers < array.size)).all()
        if chosen and array.flat[numbers].tobytes() == np.asarray(expectation.pick(values)).tobytes():
            flags.flat[numbers[wrong]] = True


def _by_field(compared: Array, array: Array) -> list[Array]:
    """A comparison has the fields of a struct as one more axis."""
    return list(np.moveaxis(compared, -1, 0)) if array.dtype.names else [compared]


def _as_flags(dtype: DType) -> DType:
    members = [(name, _as_flags(dtype[name].base), dtype[name].shape) for name in dtype.names or ()]
    return np.dtype(members or bool)
