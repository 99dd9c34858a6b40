"""Compares a result with what was expected, and tells rounding from a wrong answer."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from kraise_lab.check.close_calls import reconsidered, rounded_apart
from kraise_lab.check.rounding import Rounding
from kraise_lab.check.tolerance import (
    CHUNK,
    as_numbers,
    chunks,
    differences,
    is_exact,
    tolerance_for,
    widen,
)
from kraise_lab.ir import Array

_LARGEST_RECONSIDERED = 1 << 20
_LARGEST_SORTED = 1 << 20
_SHOWN = 8
_SMALL = (
    "The difference is small, but it is not the kernel's rounding: look for a missing term, a "
    "constant with too "
    "few digits, or an expected value that was itself computed in float32."
)


@dataclass(frozen=True)
class Mismatch:
    index: tuple[int, ...]
    actual: Any
    expected: Any


@dataclass(frozen=True)
class Comparison:
    name: str
    verdict: Literal["equal", "rounding", "different", "incomparable"]
    summary: str
    hint: str = ""
    shape: tuple[int, ...] = ()
    wrong: int = 0
    """How many elements differ by more than rounding."""
    max_abs_error: float = 0.0
    max_rel_error: float = 0.0
    tolerance: float = 0.0
    mismatches: tuple[Mismatch, ...] = ()
    """The first few wrong elements."""
    wrong_mask: Array | None = field(default=None, repr=False, compare=False)
    error: Array | None = field(default=None, repr=False, compare=False)
    """``|actual - expected|``: zero where both are NaN, and infinite where one is."""

    @property
    def ok(self) -> bool:
        return self.verdict in ("equal", "rounding")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        lines = [self.summary]
        for item in self.mismatches:
            lines.append(f"  {_element(self.name, item.index)} is {item.actual!s}, not {item.expected!s}")
        if self.wrong > len(self.mismatches):
            lines.append(f"  and {self.wrong - len(self.mismatches):,} more")
        return "\n".join([*lines, f"help: {self.hint}"] if self.hint else lines)


def compare(
    name: str, actual: Any, expected: Any, rounding: Rounding | None = None, reference: Rounding | None = None
) -> Comparison:
    """``expected`` may be anything that broadcasts to the result, or its flat form. NaN matches NaN.

    With ``rounding``, a close call is decided by running the kernel again in float64. ``reference`` is the
    same for a kernel that computed the expected value.
    """
    got, wanted = as_numbers(actual), as_numbers(expected)
    if got is None or wanted is None:
        which, value = ("it", actual) if got is None else ("the expected value", expected)
        reason = f"{which} ({type(value).__name__}) is not a number or an array of numbers"
        return Comparison(name, "incomparable", f"{name} cannot be compared: {reason}.")
    fitted = _fit(wanted, got.shape)
    if fitted is None:
        summary = f"{name} has shape {got.shape}, but the expected value has shape {wanted.shape}."
        hint = "One shape is the transpose of the other." if got.shape == wanted.shape[::-1] else ""
        return Comparison(name, "incomparable", summary, hint, got.shape)
    with np.errstate(all="ignore"):
        return _compare(name, got, fitted, rounding, reference)


def _fit(expected: Array, shape: tuple[int, ...]) -> Array | None:
    flat = min(expected.ndim, len(shape)) <= 1 and expected.size == math.prod(shape)
    if flat or expected.squeeze().shape == tuple(extent for extent in shape if extent != 1):
        return expected.reshape(shape)
    try:
        return np.broadcast_to(expected, shape)
    except ValueError:
        return None


def _compare(
    name: str, actual: Array, expected: Array, rounding: Rounding | None, reference: Rounding | None
) -> Comparison:
    error, wrong = np.empty(actual.size, np.float32), np.empty(actual.size, np.bool)
    tolerance = tolerance_for(actual.dtype, expected.dtype)
    largest = relative = 0.0
    for part, b, distance, is_wrong in differences(actual, expected, tolerance):
        error[part], wrong[part], magnitude = distance, is_wrong, np.abs(b)
        largest = max(largest, float(distance.max()))
        finite = (magnitude > 0) & (magnitude < np.inf)
        relative = max(relative, float(np.max(distance / magnitude, where=finite, initial=0)))
    is_open = largest and not is_exact(actual.dtype) and actual.size <= _LARGEST_RECONSIDERED
    is_close = not wrong.any()
    if is_open and rounding and rounding.reruns.can_run:
        wrong = reconsidered(actual, expected, wrong, rounding)
        if reference and reference.reruns.can_run and wrong.any():
            wrong &= ~rounded_apart(actual, expected, wrong, rounding, reference)
    error, wrong = error.reshape(actual.shape), wrong.reshape(actual.shape)
    count = int(np.count_nonzero(wrong))
    verdict: Literal["equal", "rounding", "different"]
    if count:
        verdict = "different"
        by = f", by up to {largest:.3g}" if math.isfinite(largest) else ""
        summary = f"{name} is wrong in {count:,} of {actual.size:,} element{'s' * (actual.size != 1)}{by}."
    elif largest:
        verdict = "rounding"
        summary = f"{name} is as expected, up to rounding: the largest difference is {largest:.2g}."
    else:
        verdict = "equal"
        summary = f"{name} is exactly as expected."
    indices = [tuple(map(int, np.unravel_index(at, wrong.shape))) for at in _some(wrong, _SHOWN)[:_SHOWN]]
    mismatches = tuple(Mismatch(index, actual[index], expected[index]) for index in indices)
    hints = [pattern_of(name, actual, expected, wrong), _SMALL * is_close] if count else []
    hint = " ".join(filter(None, hints))
    return Comparison(
        name,
        verdict,
        summary,
        hint,
        actual.shape,
        count,
        largest,
        relative,
        tolerance,
        mismatches,
        wrong,
        error,
    )


def pattern_of(name: str, actual: Array, expected: Array, wrong: Array) -> str:
    """Where the wrong elements lie, and how they are wrong, if that can be said."""
    return f"{_where(name, wrong)} {_how(actual, expected, wrong)}".strip()


def _some(wrong: Array, wanted: int) -> Array:
    """The flat indices of the first so many, or rather more."""
    found = np.empty(0, np.int64)
    for part, flags in chunks(wrong):
        if len(found) < wanted:
            found = np.append(found, part.start + np.flatnonzero(flags))
    return found


def _element(name: str, index: tuple[object, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _where(name: str, wrong: Array) -> str:
    """Names the slice that the wrong elements fill, if they fill one."""
    count = int(wrong.sum())
    if count == 1 or count == wrong.size:
        return ""
    slices, covered = [], 1
    for axis, extent in enumerate(wrong.shape):
        hit = np.asarray(wrong.any(axis=tuple(other for other in range(wrong.ndim) if other != axis)))
        start, stop, hits = int(hit.argmax()), extent - int(hit[::-1].argmax()), np.count_nonzero(hit)
        step = (stop - 1 - start) // (hits - 1) if hits > 2 else 1
        step = step if len(range(start, stop, step)) == hits and hit[start:stop:step].all() else 1
        text = f"{start or ''}:{stop if stop + step <= extent else ''}{f':{step}' if step > 1 else ''}"
        slices.append(str(start) if hits == 1 else text)
        covered *= len(range(start, stop, step))
    if covered == count:
        return f"The wrong elements are exactly {_element(name, tuple(slices))}."
    return (
        f"The wrong elements all lie in {_element(name, tuple(slices))}." if 2 * covered <= wrong.size else ""
    )


def _how(actual: Array, expected: Array, wrong: Array) -> str:
    """Recognises the usual ways of being wrong."""

    def matches(a: Array, b: Array) -> bool:
        tolerance = tolerance_for(a.dtype, b.dtype)
        return not any(beyond.any() for *_, beyond in differences(a, b, tolerance))

    some = _some(wrong, CHUNK)
    got, wanted = actual.flat[some], expected.flat[some]
    a, b = widen(got), widen(wanted)
    if np.isnan(a).all():
        return "NaN appears where a number was expected."
    if np.isinf(a).all() and np.isfinite(b).all():
        return f"Infinity appears: a division by zero, or an overflow of {actual.dtype.name}."
    if not a.any():
        return "The result is zero there, as if no thread wrote it."
    if actual.dtype.kind in "iu" and b.dtype.kind == "f" and (got == wanted.astype(actual.dtype)).all():
        return f"The expected values do not fit {actual.dtype.name}, the type of the result."
    if got.size < 3:
        return ""
    if matches(actual, expected):  # So close that any arrangement of like values would match.
        return _by_how_much(a, b)
    if actual.ndim == 2 and actual.shape == actual.shape[::-1] and matches(actual.T, expected):
        return "The result is the transpose of the expected array."
    flat, goal = actual.ravel(), expected.ravel()
    if matches(flat[::-1], goal):
        return "The result is the expected array reversed."
    if matches(flat[1:], goal[:-1]) or matches(flat[:-1], goal[1:]):
        return "The result is the expected array shifted by one element."
    if flat.size <= _LARGEST_SORTED and matches(np.sort(widen(flat)), np.sort(widen(goal))):
        return "The values are right, but in other places."
    return _by_how_much(a, b)


def _by_how_much(a: Array, b: Array) -> str:
    if _is_constant(a - b):
        return f"Each is off by {(a - b)[0]:+.4g}."
    if _is_constant(a / b - 1):
        return f"Each is {(a / b)[0]:.6g} times the expected value."
    return ""


def _is_constant(values: Array) -> bool:
    return bool(np.isfinite(values).all() and values[0] and np.allclose(values, values[0], rtol=1e-3, atol=0))
