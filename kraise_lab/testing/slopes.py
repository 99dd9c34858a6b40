"""Which elements of a hand-written gradient are further from the derivative than rounding can put them."""

from __future__ import annotations

import numpy as np

from kraise_lab.check.rounding import Rounding
from kraise_lab.check.tolerance import TOLERANCES
from kraise_lab.ir import Array

_NUDGED_RUNS = 6
_OWN_STEPS = 32
"""That a kernel whose formula is right may lose in its own sums."""


def beyond_rounding(got: Array, low: Array, high: Array, eps: float, rounding: Rounding | None) -> Array:
    """The derivative lies between ``low`` and ``high``, which differ only at a kink. All are in float64.

    A backward kernel starts from values that the forward kernel rounded, and often subtracts them. So a close
    call is run again in float64, with its inputs nudged by a rounding step, to see how far that moves it.
    """

    def distance(values: Array) -> Array:
        outside = np.maximum(low - values, values - high).clip(min=0)
        return np.where(exists, np.nan_to_num(outside, nan=np.inf, posinf=np.inf), 0)

    exists = np.isfinite(low) & np.isfinite(high)
    magnitude, error = np.where(exists, np.abs(high), 0), distance(got)
    usual = float(np.median(magnitude[magnitude > 0])) if magnitude.any() else 0.0
    # Halves are mostly summed in float32, and so are rounded about once.
    steps = 32 if eps < 1e-6 else 2
    slack = steps * eps * (magnitude + usual)
    wrong: Array = error > slack
    if not wrong.any() or error.max() > max(magnitude.max(), 1.0):
        return wrong & (error > _fixed(magnitude, eps))
    wide = _rerun(rounding, 0, got)
    if rounding is None or wide is None:
        return wrong & (error > _fixed(magnitude, eps))
    off, spread = distance(wide), np.zeros_like(wide)
    for seed in range(_NUDGED_RUNS + 1):
        nudged = _rerun(rounding, seed, got)
        if nudged is None:
            return wrong & (error > _fixed(magnitude, eps))
        spread = np.fmax(spread, np.abs(nudged - wide) * eps / rounding.reruns.eps)
        lost = _OWN_STEPS * np.maximum(spread, eps * magnitude.max()) + _fixed(magnitude, eps)
        wrong &= (off > slack + 2 * steps * spread) | (error > slack + 2 * steps * spread + lost)
        if not wrong.any():
            break
    return wrong


def _fixed(magnitude: Array, eps: float) -> Array:
    """What is allowed where the kernel cannot be run again."""
    tolerance = min(bound for bound in (*TOLERANCES.values(), 1.0) if bound > 3 * eps)
    return tolerance * magnitude + max(tolerance / 10, 4 * eps) * float(magnitude.max())


def _rerun(rounding: Rounding | None, seed: int, like: Array) -> Array | None:
    found = rounding.value(seed) if rounding and rounding.reruns.eps and rounding.reruns.can_run else None
    return None if found is None else np.asarray(found, np.float64).reshape(like.shape)
