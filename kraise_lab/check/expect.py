"""Compares a result with what was expected, and tells rounding from a wrong answer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from kraise_lab.check.rounding import Rounding
from kraise_lab.ir import Array, DType

TOLERANCES = {"bfloat16": 3e-2, "float16": 4e-3, "float32": 1e-4, "float64": 1e-10}
"""The relative error that a long sum in another order can reach."""
LOOSEST = 2e-3
"""What float32 may lose to rounding, in a kernel that is right in float64. Past this it is too narrow."""

_STEPS = 64
"""Of rounding, by which a kernel and a reference may differ through their constants and their functions."""
_STEPS_IF_EXACT = 4
_NUDGED_RUNS = 3
_WORSE = 32
"""How many times as much as another order of the same operations one may lose."""
_CHUNK = 1 << 18
_LARGEST_RECONSIDERED = 1 << 20
_LARGEST_SORTED = 1 << 20
_SHOWN = 8
_NEIGHBOURS = 64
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
        return _compare(name, got, fitted, rounding, reference)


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


def _compare(
    name: str, actual: Array, expected: Array, rounding: Rounding | None, reference: Rounding | None
) -> Comparison:
    error, wrong = np.empty(actual.size, np.float32), np.empty(actual.size, np.bool)
    tolerance = _tolerance(actual.dtype, expected.dtype)
    largest = relative = 0.0
    for part, b, distance, is_wrong in _differences(actual, expected, tolerance):
        error[part], wrong[part], magnitude = distance, is_wrong, np.abs(b)
        largest = max(largest, float(distance.max()))
        finite = (magnitude > 0) & (magnitude < np.inf)
        relative = max(relative, float(np.max(distance / magnitude, where=finite, initial=0)))
    is_open = largest and not _is_exact(actual.dtype) and actual.size <= _LARGEST_RECONSIDERED
    is_close = not wrong.any()
    if is_open and rounding and rounding.reruns.can_run:
        wrong = _reconsidered(actual, expected, wrong, rounding)
        if reference and reference.reruns.can_run and wrong.any():
            wrong &= ~_rounded_apart(actual, expected, wrong, rounding, reference)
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


def _is_exact(dtype: DType) -> bool:
    return dtype.kind in "biu"


def _widen(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _coarsest(*dtypes: DType) -> Any:
    floats = [ml_dtypes.finfo(dtype.type) for dtype in dtypes if not _is_exact(dtype)]
    return max(floats, key=lambda info: float(info.eps))


def _tolerance(actual: DType, expected: DType) -> float:
    if _is_exact(actual):
        return 0.0 if _is_exact(expected) else 4 * float(_coarsest(expected).eps)
    return TOLERANCES.get(_coarsest(actual, expected).dtype.name, TOLERANCES["float64"])


def _chunks(array: Array) -> Iterator[tuple[slice, Array]]:
    """An array may fill much of the memory, and is several times larger as it is compared."""
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, _CHUNK):
        yield slice(start, start + _CHUNK), flat[start : start + _CHUNK]


def _differences(
    actual: Array, expected: Array, tolerance: float, like: DType | None = None
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """For each chunk: its place, the expected values, each difference, and whether that is beyond rounding.

    ``like`` stands for the dtype of ``actual``.
    """
    dtype = like or actual.dtype
    scale = max((float(_magnitude(part).max()) for _, part in _chunks(expected)), default=0)
    for (part, got), (_, wanted) in zip(_chunks(actual), _chunks(expected), strict=True):
        a, b = _widen(got), _widen(wanted)
        if _is_exact(dtype) and _is_exact(wanted.dtype):
            # float64 cannot tell large neighbouring integers apart.
            yield part, b, np.where(np.abs(a - b) < 2.0**62, _gap(got, wanted), np.abs(a - b)), got != wanted
            continue
        error, magnitude = _distance(a, b), _magnitude(b)
        if _is_exact(dtype):
            yield part, b, error, error > np.minimum(tolerance * magnitude, 0.25)
            continue
        coarsest = _coarsest(dtype, wanted.dtype)
        eps = float(coarsest.eps)
        # A value near zero carries the error of larger ones that cancelled, and a subnormal may be flushed.
        wrong = error > tolerance * magnitude + max(
            2 * eps * min(1.0, scale), float(coarsest.smallest_normal)
        )
        if wrong.any():
            noise = _noise(np.where(wrong, 0.0, np.minimum(error, 8 * eps * magnitude)))
            wrong &= error > min(32.0, tolerance / eps) * noise
        yield part, b, error, wrong


def _gap(a: Array, b: Array) -> Array:
    """Between integers of any types, if it is under 2**63."""
    gap: Array = np.abs((a.astype(np.uint64) - b.astype(np.uint64)).view(np.int64))
    return gap


def _beyond(actual: Array, expected: Array, tolerance: float, like: DType | None = None) -> Array:
    return np.concatenate([wrong for *_, wrong in _differences(actual, expected, tolerance, like)])


def _distance(a: Array, b: Array) -> Array:
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(same, 0.0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def _magnitude(array: Array) -> Array:
    magnitude: Array = np.nan_to_num(np.abs(_widen(array)), nan=0.0, posinf=0.0)
    return magnitude


def _reconsidered(actual: Array, expected: Array, wrong: Array, rounding: Rounding) -> Array:
    """Which elements are wrong, by this kernel's own rounding. ``wrong`` is by the tolerance alone."""
    coarsest = _coarsest(actual.dtype, expected.dtype)
    eps, tolerance = max(float(coarsest.eps), rounding.reruns.eps), _tolerance(actual.dtype, expected.dtype)
    a, b = _widen(actual).ravel(), _widen(expected).ravel()
    error, magnitude = _distance(a, b), _magnitude(b)
    loosest = LOOSEST if eps == np.finfo(np.float32).eps else 0
    if (wrong & (error > loosest * magnitude)).any():
        return wrong
    counts = (a == a.round()) & (b == b.round()) & (error > _STEPS_IF_EXACT * eps * magnitude)
    counts &= magnitude <= 2 / eps
    if not rounding.reruns.eps:  # It computes in float64 already.
        return wrong | counts if eps == np.finfo(np.float32).eps else wrong
    doubted = ~wrong & _beyond(actual, expected, _STEPS * eps)
    wide = _rerun(rounding, 0, a) if (wrong | doubted | counts).any() else None
    if wide is None:
        return wrong
    wrong = wrong & _beyond(wide.reshape(actual.shape), expected, tolerance, actual.dtype)
    own, off = _distance(a, wide), _distance(wide, b)
    if not own.any():  # Whole numbers that were never rounded, which they would not be in any other order.
        wrong |= counts
    # Where the rerun is far from the run, a branch went the other way or floats were read as bits.
    doubted &= ~wrong & (own <= tolerance * magnitude)
    steps, floor = float(_STEPS), np.zeros(1)
    if doubted.any() and (b.astype(np.complex64) == b).all():
        # The reference was rounded too, in a way that cannot be seen.
        steps = max(steps, rounding.reruns.drift(actual.size) / eps)
        floor = 2 * np.maximum(own, _noise(own)) + 4 * eps
    doubted &= off > steps * eps * magnitude + floor
    for seed in range(1, _NUDGED_RUNS + 1):
        if doubted.any():
            nudged = _rerun(rounding, seed, a)
            doubted &= nudged is not None and off > steps * _distance(nudged, wide) / 4 + floor
    return wrong | doubted


def _rounded_apart(actual: Array, expected: Array, wrong: Array, own: Rounding, other: Rounding) -> Array:
    """Where two kernels agree in float64, and the first loses little more to rounding than the second."""
    a, b = _widen(actual).ravel(), _widen(expected).ravel()
    error, magnitude, none = _distance(a, b), _magnitude(b), np.zeros_like(wrong)
    # One sum may cancel to nothing, but not all of many.
    if error[wrong].max() > (magnitude.max() / 4 if a.size >= _NEIGHBOURS else np.finfo(np.float64).max):
        return none
    wide = _rerun(own, 0, a)
    exact = None if wide is None else _rerun(other, 0, b)
    if wide is None or exact is None:
        return none
    eps = max(own.reruns.eps, other.reruns.eps)
    agree = _distance(wide, exact) <= np.clip(_STEPS * eps * magnitude, error / 1024, error / 16)
    lost = _distance(b, exact)
    allowed = np.maximum(LOOSEST * magnitude, _WORSE * np.maximum(lost, _noise(lost)))
    for seed in range(1, _NUDGED_RUNS + 1):
        if (wrong & agree & (error > allowed)).any() and (nudged := _rerun(other, seed, b)) is not None:
            allowed = np.maximum(allowed, _WORSE * _distance(nudged, exact))
    forgiven: Array = agree & (error <= allowed)
    return forgiven


def _rerun(rounding: Rounding, seed: int, result: Array) -> Array | None:
    """Flat and wide, as the ``result`` of the real run is."""
    if not rounding.reruns.eps:
        return result
    found = _numbers(rounding.value(seed))
    return _widen(found).ravel() if found is not None and found.size == result.size else None


def _some(wrong: Array, wanted: int) -> Array:
    """The flat indices of the first so many, or rather more."""
    found = np.empty(0, np.int64)
    for part, flags in _chunks(wrong):
        if len(found) < wanted:
            found = np.append(found, part.start + np.flatnonzero(flags))
    return found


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
        tolerance = _tolerance(a.dtype, b.dtype)
        return not any(beyond.any() for *_, beyond in _differences(a, b, tolerance))

    some = _some(wrong, _CHUNK)
    got, wanted = actual.flat[some], expected.flat[some]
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
    if matches(actual, expected):  # So close that any arrangement of like values would match.
        return _by_how_much(a, b)
    if actual.ndim == 2 and actual.shape == actual.shape[::-1] and matches(actual.T, expected):
        return "The result is the transpose of the expected array."
    flat, goal = actual.ravel(), expected.ravel()
    if matches(flat[::-1], goal):
        return "The result is the expected array reversed."
    if matches(flat[1:], goal[:-1]) or matches(flat[:-1], goal[1:]):
        return "The result is the expected array shifted by one element."
    if flat.size <= _LARGEST_SORTED and matches(np.sort(_widen(flat)), np.sort(_widen(goal))):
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
