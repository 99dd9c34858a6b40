"""Settles what the tolerance leaves in doubt, by running the kernel again in float64."""

from __future__ import annotations

import numpy as np

from kraise_lab.check.rounding import Rounding
from kraise_lab.check.tolerance import (
    NEIGHBOURS,
    as_numbers,
    beyond_tolerance,
    coarsest_of,
    distance_between,
    magnitude_of,
    noise_of,
    tolerance_for,
    widen,
)
from kraise_lab.ir import Array

LOOSEST = 2e-3
"""What float32 may lose to rounding, in a kernel that is right in float64. Past this it is too narrow."""
_STEPS = 64
"""Of rounding, by which a kernel and a reference may differ through their constants and their functions."""
_STEPS_IF_EXACT = 4
_NUDGED_RUNS = 3
_WORSE = 32
"""How many times as much as another order of the same operations one may lose."""


def reconsidered(actual: Array, expected: Array, wrong: Array, rounding: Rounding) -> Array:
    """Which elements are wrong, by this kernel's own rounding. ``wrong`` is by the tolerance alone."""
    coarsest = coarsest_of(actual.dtype, expected.dtype)
    eps, tolerance = (
        max(float(coarsest.eps), rounding.reruns.eps),
        tolerance_for(actual.dtype, expected.dtype),
    )
    a, b = widen(actual).ravel(), widen(expected).ravel()
    error, magnitude = distance_between(a, b), magnitude_of(b)
    loosest = LOOSEST if eps == np.finfo(np.float32).eps else 0
    if (wrong & (error > loosest * magnitude)).any():
        return wrong
    counts = (a == a.round()) & (b == b.round()) & (error > _STEPS_IF_EXACT * eps * magnitude)
    counts &= magnitude <= 2 / eps
    if not rounding.reruns.eps:  # It computes in float64 already.
        return wrong | counts if eps == np.finfo(np.float32).eps else wrong
    doubted = ~wrong & beyond_tolerance(actual, expected, _STEPS * eps)
    wide = _rerun(rounding, 0, a) if (wrong | doubted | counts).any() else None
    if wide is None:
        return wrong
    wrong = wrong & beyond_tolerance(wide.reshape(actual.shape), expected, tolerance, actual.dtype)
    own, off = distance_between(a, wide), distance_between(wide, b)
    if not own.any():  # Whole numbers that were never rounded, which they would not be in any other order.
        wrong |= counts
    # Where the rerun is far from the run, a branch went the other way or floats were read as bits.
    doubted &= ~wrong & (own <= tolerance * magnitude)
    steps, floor = float(_STEPS), np.zeros(1)
    if doubted.any() and (b.astype(np.complex64) == b).all():
        # The reference was rounded too, in a way that cannot be seen.
        steps = max(steps, rounding.reruns.drift(actual.size) / eps)
        floor = 2 * np.maximum(own, noise_of(own)) + 4 * eps
    doubted &= off > steps * eps * magnitude + floor
    for seed in range(1, _NUDGED_RUNS + 1):
        if doubted.any():
            nudged = _rerun(rounding, seed, a)
            doubted &= nudged is not None and off > steps * distance_between(nudged, wide) / 4 + floor
    return wrong | doubted


def rounded_apart(actual: Array, expected: Array, wrong: Array, own: Rounding, other: Rounding) -> Array:
    """Where two kernels agree in float64, and the first loses little more to rounding than the second."""
    a, b = widen(actual).ravel(), widen(expected).ravel()
    error, magnitude, none = distance_between(a, b), magnitude_of(b), np.zeros_like(wrong)
    # One sum may cancel to nothing, but not all of many.
    if error[wrong].max() > (magnitude.max() / 4 if a.size >= NEIGHBOURS else np.finfo(np.float64).max):
        return none
    wide = _rerun(own, 0, a)
    exact = None if wide is None else _rerun(other, 0, b)
    if wide is None or exact is None:
        return none
    eps = max(own.reruns.eps, other.reruns.eps)
    agree = distance_between(wide, exact) <= np.clip(_STEPS * eps * magnitude, error / 1024, error / 16)
    lost = distance_between(b, exact)
    allowed = np.maximum(LOOSEST * magnitude, _WORSE * np.maximum(lost, noise_of(lost)))
    for seed in range(1, _NUDGED_RUNS + 1):
        if (wrong & agree & (error > allowed)).any() and (nudged := _rerun(other, seed, b)) is not None:
            allowed = np.maximum(allowed, _WORSE * distance_between(nudged, exact))
    forgiven: Array = agree & (error <= allowed)
    return forgiven


def _rerun(rounding: Rounding, seed: int, result: Array) -> Array | None:
    """Flat and wide, as the ``result`` of the real run is."""
    if not rounding.reruns.eps:
        return result
    found = as_numbers(rounding.value(seed))
    return widen(found).ravel() if found is not None and found.size == result.size else None
