"""Scalar arguments: their types, and conversions that keep their meaning."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Hashable
from typing import Any, cast

import ml_dtypes
import numpy as np

from kraise_lab.backends.values import leaves
from kraise_lab.errors import LaunchError
from kraise_lab.ir import DType, ScalarType, Type
from kraise_lab.language import WEAK_FLOAT
from kraise_lab.runtime.wording import kind_of

NUMBER_DTYPES = frozenset(
    [*(type.dtype for type in Type if type is not Type.REF), np.dtype(np.complex64), np.dtype(np.complex128)]
)
NULL_POINTER = ScalarType(np.dtype(object))
INT64_MAX = 2**63 - 1

MAX_TUPLE_NESTING = 16
_PYTHON_TYPES = {
    float: ScalarType(np.dtype(np.float64), weak=True),
    complex: ScalarType(np.dtype(np.complex128), weak=True),
    type(None): NULL_POINTER,
}


def scalar_type(value: Any) -> ScalarType:
    return _PYTHON_TYPES.get(type(value)) or ScalarType(value.dtype)


def exactly(scalar: Any) -> Hashable:
    """A key for a NumPy scalar. A float's is its bits, so a NaN equals itself, and -0.0 is not 0.0."""
    return scalar if isinstance(scalar, np.integer) else scalar.tobytes()


def plain_number(name: str, value: int | float | complex) -> Any:
    """Floats stay Python's, which are weak. An integer becomes an int64, or a uint64 if it needs that."""
    if isinstance(value, bool):
        return np.bool(value)
    if not isinstance(value, int):
        return float(value) if isinstance(value, float) else complex(value)
    if -INT64_MAX - 1 <= value <= INT64_MAX:
        return np.int64(int(value))
    if value > 0 and value.bit_length() == 64:
        return np.uint64(value)
    raise LaunchError(
        f"argument `{name}` is an integer of {value.bit_length()} bits, and the limit is 64",
        hint=f"pass float({name}) if an approximation will do",
    )


def tuple_dtype(name: str, items: tuple[Any, ...], depth: int = 0) -> DType:
    """A struct with one field for each item. Items may be tracers, which have a dtype too."""
    if depth > MAX_TUPLE_NESTING:
        raise LaunchError(f"argument `{name}` nests tuples more than {MAX_TUPLE_NESTING} deep")
    dtypes = []
    for item in items:
        if isinstance(item, tuple):
            dtypes.append(tuple_dtype(name, item, depth + 1))
        elif getattr(item, "shape", None) == () and getattr(item, "dtype", None) in NUMBER_DTYPES:
            dtypes.append(np.dtype(item.dtype))
        elif isinstance(item, int | float | complex):
            number = plain_number(name, item)
            dtypes.append(WEAK_FLOAT if type(number) is float else scalar_type(number).dtype)
        else:
            raise LaunchError(
                f"argument `{name}` is a tuple that holds {kind_of(item)}, and a tuple may hold only numbers",
                hint="a Python kernel also takes tuples of arrays, except through as_jax",
            )
    names = getattr(items, "_fields", None) or [f"f{number}" for number in range(len(items))]
    return np.dtype(list(zip(names, dtypes, strict=True)), align=True)


def tuple_scalar(name: str, items: tuple[Any, ...]) -> np.void:
    items = _with_values(items)
    return cast("np.void", np.array(items, tuple_dtype(name, items))[()])


def _with_values(item: Any, depth: int = 0) -> Any:
    """A member of an enum stands for its value."""
    if isinstance(item, tuple) and depth <= MAX_TUPLE_NESTING:
        return getattr(item, "_make", tuple)(_with_values(part, depth + 1) for part in item)
    return item.value if isinstance(item, enum.Enum) else item


def converter(name: str, given: DType, wanted: DType) -> Callable[[Any], Any]:
    """Makes the NumPy scalar that a parameter takes. Floats may round; no other value may change."""
    if given == NULL_POINTER.dtype:
        return lambda _: wanted.type(0)
    if wanted.fields is not None or given.fields is not None:
        return _struct_converter(name, given, wanted)
    make = wanted.type
    if given == wanted:
        return make
    if given.kind == "c" and wanted.kind != "c":
        raise LaunchError(
            f"argument `{name}` is complex, and the parameter's type is {wanted}", hint=f"pass {name}.real"
        )
    if wanted.kind in "biu":
        if given.kind not in "biu":
            raise LaunchError(
                f"argument `{name}` is a float, and the parameter is an integer ({wanted})",
                hint=f"pass int({name}), or divide with // instead of /",
            )
        low, high = Type.of(wanted).limits
        return lambda value: make(value) if low <= int(value) <= high else _refuse(name, value, wanted)
    largest = float(ml_dtypes.finfo(wanted).max)
    widen = complex if given.kind == "c" else float

    def convert(value: Any) -> Any:
        number = widen(value)
        if largest < abs(number) < math.inf:
            with np.errstate(over="ignore"):
                # The nearest value may still be the largest: 3.4028235e38 is how float32's own prints.
                return make(number) if np.isfinite(make(number)) else _refuse(name, value, wanted)
        return make(number)

    return convert


def misfit(name: str, value: Any, wanted: DType) -> LaunchError:
    return LaunchError(
        f"argument `{name}` is {value}, which does not fit the parameter's type, {wanted}",
        hint="give the parameter a type that holds it",
    )


def _refuse(name: str, value: Any, wanted: DType) -> None:
    raise misfit(name, value, wanted)


def _struct_converter(name: str, given: DType, wanted: DType) -> Callable[[Any], Any]:
    sources, targets = list(leaves(given)), list(leaves(wanted))
    if len(sources) != len(targets):
        raise LaunchError(
            f"argument `{name}` holds {len(sources)} number{'s' * (len(sources) != 1)}, and the parameter "
            f"holds {len(targets)}",
            hint="pass a tuple with one number for each field",
        )
    steps = [
        (source_offset, source, offset, target, converter(name, source.newbyteorder("="), target))
        for (source_offset, source), (offset, target) in zip(sources, targets, strict=True)
    ]

    def convert(value: Any) -> Any:
        data, result = np.asarray(value).tobytes(), np.zeros((), wanted)
        for source_offset, source, offset, target, convert_field in steps:
            result.getfield(target, offset)[...] = convert_field(
                np.frombuffer(data, source, 1, source_offset)[0]
            )
        return result[()]

    return convert
