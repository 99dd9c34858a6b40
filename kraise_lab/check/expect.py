"""Compares a result with what was expected, and tells rounding from a wrong answer."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from kraise_lab.ir import Array, DType

TOLERANCES = {"bfloat16": 3e-2, "float16": 4e-3, "float32": 1e-4, "float64": 1e-10}
"""The relative error that a long sum in another order can reach."""

_SHOWN = 8
_NEIGHBOURS = 64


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


def compare(name: str, actual: Any, expected: Any) -> Comparison:
    """``expected`` may be anything that broadcasts to the result, or its flat form. NaN matches NaN."""
    got, wanted = _numbers(actual), _numbers(expected)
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
        return _compare(name, got, fitted)


def _numbers(value: Any) -> Array | None:
    try:
        array = np.asarray(value)
        if array.dtype.names:
            array = structured_to_unstructured(array)
    except (TypeError, ValueError, RuntimeError):
        return None
    return array if array.dtype.kind in "biufc" or array.dtype.name in TOLERANCES else None


def _fit(expected: Array, shape: tuple[int, ...]) -> Array | None:
    flat = min(expected.ndim, len(shape)) <= 1 and expected.size == math.prod(shape)
    if flat or expected.squeeze().shape == tuple(extent for extent in shape if extent != 1):
        return expected.reshape(shape)
    try:
        return np.broadcast_to(expected, shape)
    except ValueError:
        return None


def _compare(name: str, actual: Array, expected: Array) -> Comparison:
    error, wrong, tolerance = _differences(actual, expected)
    count = int(wrong.sum())
    largest = float(error.max(initial=0))
    magnitude = np.abs(_widen(expected))
    relative = float(np.max(error / magnitude, where=(magnitude > 0) & (magnitude < np.inf), initial=0))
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
    indices = [tuple(map(int, np.unravel_index(at, wrong.shape))) for at in np.flatnonzero(wrong)[:_SHOWN]]
    mismatches = tuple(Mismatch(index, actual[index], expected[index]) for index in indices)
    hints = [_where(name, wrong), _how(actual, expected, wrong)] if count else []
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


def _is_exact(dtype: DType) -> bool:
    return dtype.kind in "biu"


def _widen(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _differences(actual: Array, expected: Array) -> tuple[Array, Array, float]:
    """The size of each difference, whether it is beyond rounding, and the relative tolerance."""
    a, b = _widen(actual), _widen(expected)
    if _is_exact(actual.dtype) and _is_exact(expected.dtype):
        wrong = np.asarray(actual != expected)
        # float64 cannot tell large neighbouring integers apart.
        return np.asarray(np.maximum(np.abs(a - b), wrong)), wrong, 0.0
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    error = np.where(same, 0.0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))
    magnitude = np.nan_to_num(np.abs(b), nan=0.0, posinf=0.0)
    floats = [ml_dtypes.finfo(x.dtype.type) for x in (actual, expected) if not _is_exact(x.dtype)]
    coarsest = max(floats, key=lambda info: float(info.eps))
    eps = float(coarsest.eps)
    if _is_exact(actual.dtype):
        return error, np.asarray(error > np.minimum(4 * eps * magnitude, 0.25)), 4 * eps
    tolerance = TOLERANCES.get(coarsest.dtype.name, TOLERANCES["float64"])
    # A value near zero carries the error of the larger ones that cancelled, and a subnormal may be flushed.
    floor = max(2 * eps * min(1.0, float(magnitude.max(initial=0))), float(coarsest.smallest_normal))
    wrong = np.asarray(error > tolerance * magnitude + floor)
    if wrong.any():
        noise = _noise(np.where(wrong, 0.0, np.minimum(error, 8 * eps * magnitude)))
        wrong = np.asarray(wrong & (error > min(32.0, tolerance / eps) * noise))
    return error, wrong, tolerance


def _noise(error: Array) -> Array:
    """For each element, the usual rounding error of its neighbours."""
    width = min(_NEIGHBOURS, error.size)
    groups = np.pad(error.ravel(), (0, -error.size % width), mode="reflect").reshape(-1, width)
    usual: Array = np.sort(groups, axis=1)[:, (width - 1) * 3 // 4]
    return np.repeat(usual, width)[: error.size].reshape(error.shape)


def _element(name: str, index: tuple[object, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _where(name: str, wrong: Array) -> str:
    """Names the slice that the wrong elements fill, if they fill one."""
    count = int(wrong.sum())
    if count == 1 or count == wrong.size:
        return ""
    slices, covered = [], 1
    for axis, extent in enumerate(wrong.shape):
        hit = np.flatnonzero(wrong.any(axis=tuple(other for other in range(wrong.ndim) if other != axis)))
        steps = np.unique(np.diff(hit))
        step = int(steps[0]) if len(steps) == 1 and len(hit) > 2 else 1
        start, stop = int(hit[0]), int(hit[-1]) + 1
        text = f"{start or ''}:{stop if stop + step <= extent else ''}{f':{step}' if step > 1 else ''}"
        slices.append(str(start) if len(hit) == 1 else text)
        covered *= len(range(start, stop, step))
    if covered == count:
        return f"The wrong elements are exactly {_element(name, tuple(slices))}."
    return (
        f"The wrong elements all lie in {_element(name, tuple(slices))}." if 2 * covered <= wrong.size else ""
    )


def _how(actual: Array, expected: Array, wrong: Array) -> str:
    """Recognises the usual ways of being wrong."""

    def matches(a: Array, b: Array) -> bool:
        return not _differences(a, b)[1].any()

    got, wanted = actual[wrong], expected[wrong]
    a, b = _widen(got), _widen(wanted)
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
    if actual.ndim == 2 and actual.shape == actual.shape[::-1] and matches(actual.T, expected):
        return "The result is the transpose of the expected array."
    flat, goal = actual.ravel(), expected.ravel()
    if matches(flat[::-1], goal):
        return "The result is the expected array reversed."
    if matches(flat[1:], goal[:-1]) or matches(flat[:-1], goal[1:]):
        return "The result is the expected array shifted by one element."
    if matches(np.sort(_widen(flat)), np.sort(_widen(goal))):
        return "The values are right, but in other places."
    if _is_constant(a - b):
        return f"Each is off by {(a - b)[0]:+.4g}."
    if _is_constant(a / b - 1):
        return f"Each is {(a / b)[0]:.6g} times the expected value."
    return ""


def _is_constant(values: Array) -> bool:
    return bool(np.isfinite(values).all() and values[0] and np.allclose(values, values[0], rtol=1e-3, atol=0))
