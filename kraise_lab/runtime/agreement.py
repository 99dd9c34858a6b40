"""Whether two forms of one kernel gave the same results."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from kraise_lab.ir import Array

_CHUNK = 1 << 16
_SCALE_SAMPLES = 1 << 16


def disagreement(actual: Array, expected: Array) -> str:
    """Empty if integers are equal, and floats differ by no more than sums taken in another order do."""
    if expected.dtype.names:
        found = (disagreement(actual[name], expected[name]) for name in expected.dtype.names)
        return next(filter(None, found), "")
    got, wanted = actual.reshape(-1), expected.reshape(-1)
    exact = expected.dtype.kind in "biu"
    relative, absolute = (0.0, 0.0) if exact else _tolerances(wanted)
    for start in range(0, wanted.size, _CHUNK):  # In pieces, as the arrays may fill most of the memory.
        a, b = got[start : start + _CHUNK], wanted[start : start + _CHUNK]
        wrong = a != b
        if not exact and wrong.any():
            wrong = ~np.isclose(_widened(a), _widened(b), relative, absolute, equal_nan=True)
        if wrong.any():
            first = int(wrong.argmax())
            index = ", ".join(map(str, np.unravel_index(start + first, expected.shape)))
            return f"[{index}] is {a[first]}, not {b[first]}"
    return ""


def _tolerances(wanted: Array) -> tuple[float, float]:
    """A long sum may lose half its digits, and one that cancels errs by the size of its neighbours."""
    epsilon = float(ml_dtypes.finfo(wanted.dtype).eps)
    sizes = np.abs(_widened(wanted[:: 1 + wanted.size // _SCALE_SAMPLES]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    typical = float(np.median(sizes)) if sizes.size else 0.0
    return min(4 * epsilon**0.5, 0.05), typical * epsilon**0.5 / 4


def _widened(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype.itemsize < 4 else array
