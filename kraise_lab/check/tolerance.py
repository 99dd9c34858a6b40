"""How far two arrays may differ by rounding, judged from their types and values alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from kraise_lab.ir import Array, DType

TOLERANCES = {"bfloat16": 3e-2, "float16": 4e-3, "float32": 1e-4, "float64": 1e-10}
"""The relative error that a long sum in another order can reach."""
CHUNK = 1 << 18
NEIGHBOURS = 64


def as_numbers(value: Any) -> Array | None:
    try:
        array = np.asarray(value)
        if array.dtype.names:
            array = structured_to_unstructured(array)
    except (TypeError, ValueError, RuntimeError):
        return None
    return array if array.dtype.kind in "biufc" or array.dtype.name in TOLERANCES else None


def is_exact(dtype: DType) -> bool:
    return dtype.kind in "biu"


def widen(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def coarsest_of(*dtypes: DType) -> Any:
    floats = [ml_dtypes.finfo(dtype.type) for dtype in dtypes if not is_exact(dtype)]
    return max(floats, key=lambda info: float(info.eps))


def tolerance_for(actual: DType, expected: DType) -> float:
    if is_exact(actual):
        return 0.0 if is_exact(expected) else 4 * float(coarsest_of(expected).eps)
    return TOLERANCES.get(coarsest_of(actual, expected).dtype.name, TOLERANCES["float64"])


def chunks(array: Array) -> Iterator[tuple[slice, Array]]:
    """An array may fill much of the memory, and is several times larger as it is compared."""
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, CHUNK):
        yield slice(start, start + CHUNK), flat[start : start + CHUNK]


def differences(
    actual: Array, expected: Array, tolerance: float, like: DType | None = None
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """For each chunk: its place, the expected values, each difference, and whether that is beyond rounding.

    ``like`` stands for the dtype of ``actual``.
    """
    dtype = like or actual.dtype
    scale = max((float(magnitude_of(part).max()) for _, part in chunks(expected)), default=0)
    for (part, got), (_, wanted) in zip(chunks(actual), chunks(expected), strict=True):
        a, b = widen(got), widen(wanted)
        if is_exact(dtype) and is_exact(wanted.dtype):
            # float64 cannot tell large neighbouring integers apart.
            yield part, b, np.where(np.abs(a - b) < 2.0**62, _gap(got, wanted), np.abs(a - b)), got != wanted
            continue
        error, magnitude = distance_between(a, b), magnitude_of(b)
        if is_exact(dtype):
            yield part, b, error, error > np.minimum(tolerance * magnitude, 0.25)
            continue
        coarsest = coarsest_of(dtype, wanted.dtype)
        eps = float(coarsest.eps)
        # A value near zero carries the error of larger ones that cancelled, and a subnormal may be flushed.
        wrong = error > tolerance * magnitude + max(
            2 * eps * min(1.0, scale), float(coarsest.smallest_normal)
        )
        if wrong.any():
            noise = noise_of(np.where(wrong, 0.0, np.minimum(error, 8 * eps * magnitude)))
            wrong &= error > min(32.0, tolerance / eps) * noise
        yield part, b, error, wrong


def _gap(a: Array, b: Array) -> Array:
    """Between integers of any types, if it is under 2**63."""
    gap: Array = np.abs((a.astype(np.uint64) - b.astype(np.uint64)).view(np.int64))
    return gap


def beyond_tolerance(actual: Array, expected: Array, tolerance: float, like: DType | None = None) -> Array:
    return np.concatenate([wrong for *_, wrong in differences(actual, expected, tolerance, like)])


def distance_between(a: Array, b: Array) -> Array:
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(same, 0.0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def magnitude_of(array: Array) -> Array:
    magnitude: Array = np.nan_to_num(np.abs(widen(array)), nan=0.0, posinf=0.0)
    return magnitude


def noise_of(error: Array) -> Array:
    """For each element, the usual rounding error of its neighbours."""
    width = min(NEIGHBOURS, error.size)
    groups = np.pad(error.ravel(), (0, -error.size % width), mode="reflect").reshape(-1, width)
    usual: Array = np.sort(groups, axis=1)[:, (width - 1) * 3 // 4]
    return np.repeat(usual, width)[: error.size].reshape(error.shape)
