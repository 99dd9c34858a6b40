"""A ufunc's arguments: which signature they fit, and their conversion to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from kraise_lab.cuda.memory import as_cuda_array, is_cuda_array, to_device
from kraise_lab.errors import KernelWarning, LaunchError, warn
from kraise_lab.frontend.mismatch import conversion
from kraise_lab.ir import DType
from kraise_lab.language import Signature
from kraise_lab.runtime import scalars
from kraise_lab.runtime.arguments import accept, check_dtype, native_order
from kraise_lab.runtime.arrays import DeviceArray, DeviceValueError

Operand: TypeAlias = Any
"""A NumPy array, a device array or a number."""


class NoMatchingSignature(LaunchError, TypeError):
    pass


def operand(name: str, value: Any) -> Operand:
    if type(value) in (np.ndarray, DeviceArray) or isinstance(value, np.generic):
        found: Operand = value
    elif is_cuda_array(value):
        found = as_cuda_array(value)
    elif isinstance(value, list | tuple | range):
        try:
            found = np.asarray(value)
        except ValueError as error:
            raise DeviceValueError(f"argument `{name}` is not an array: {error}") from None
    else:
        found = accept(name, value)
    if (dtype := dtype_of(found)) not in scalars.NUMBER_DTYPES:
        check_dtype(name, dtype)
    return found


def is_array(given: Operand) -> bool:
    return isinstance(given, np.ndarray | DeviceArray)


def dtype_of(given: Operand) -> DType:
    return native_order(given.dtype if is_array(given) else scalars.scalar_type(given).dtype)


def best_signature(
    function: str,
    names: Sequence[str],
    signatures: Sequence[Signature],
    inputs: Sequence[Operand],
    casts: bool,
) -> Signature:
    """The first that changes the fewest arrays, and then numbers. Without ``casts``, no array may change."""
    given = [(dtype_of(item), is_array(item)) for item in inputs]

    def distance(signature: Signature) -> tuple[int, ...]:
        pairs = [(*found, type.dtype) for found, type in zip(given, signature.parameters, strict=False)]
        arrays = [(a, b) for a, is_one, b in pairs if is_one and a != b]
        numbers = [(a, b) for a, is_one, b in pairs if not is_one and a != b]
        return (
            sum(not (casts and _keeps_kind(a, b)) for a, b in arrays),
            sum(not np.can_cast(a, b) for a, b in arrays),
            bool(arrays),
            sum(not _keeps_kind(a, b) for a, b in numbers),
            bool(numbers),
        )

    best = signatures[0] if len(signatures) == 1 else min(signatures, key=distance)
    for name, (dtype, is_one), type in zip(names, given, best.parameters, strict=False):
        if is_one and dtype != type.dtype and not (casts and _keeps_kind(dtype, type.dtype)):
            raise NoMatchingSignature(
                f"no signature of {function} matches: `{name}` holds {dtype}, and the nearest is {best}",
                hint=f"{conversion(name, f'np.{type.dtype}')}; or add a signature for {dtype}",
            )
    return best


def _keeps_kind(given: DType, wanted: DType) -> bool:
    return (given.kind in "iu" and wanted.kind in "iu") or np.can_cast(given, wanted, "same_kind")


def converted(name: str, given: Operand, dtype: DType, stream: object) -> Operand:
    if not is_array(given):
        return _number(name, given, dtype)
    if dtype_of(given) == dtype:
        return given
    if isinstance(given, DeviceArray):
        return to_device(converted(name, given.copy_to_host(stream=stream), dtype, stream), stream)
    with np.errstate(over="ignore"):
        result = given.astype(dtype)
    kept = result == given if dtype.kind in "iu" else np.isfinite(result) == np.isfinite(given)
    if not kept.all():
        raise scalars.misfit(name, f"an array that holds {given[~kept].flat[0]}", dtype)
    return result


def _number(name: str, given: Operand, dtype: DType) -> Operand:
    """Numba cuts a float to fit an integer parameter, and lessons pass 15.0 for 15."""
    if dtype.kind in "biu" and dtype_of(given).kind == "f" and np.isfinite(given):
        if int(given) != given:
            warn(
                KernelWarning(
                    f"argument `{name}` is {given}, which the signature's {dtype} cuts to {int(given)}"
                )
            )
        given = scalars.plain_number(name, int(given))
    return scalars.converter(name, dtype_of(given), dtype)(given)
