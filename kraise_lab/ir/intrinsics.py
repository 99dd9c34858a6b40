"""The table of pure functions. An entry's NumPy form is its definition, which every back end must match.

All operands of an intrinsic have one type, except in ``select``. Integers wrap. Integer division by zero,
a shift by the width or more and an out-of-range cast from a float give unspecified values, and never trap.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.ir.types import Scalar, Type

INTEGERS = frozenset(t for t in Type if t.is_integer)
FLOATS = frozenset(t for t in Type if t.is_float)
NUMBERS = INTEGERS | FLOATS
BITS = INTEGERS | {Type.BOOL}
SCALARS = NUMBERS | {Type.BOOL}
ANY = frozenset(Type)


@dataclass(frozen=True)
class Intrinsic:
    name: str
    arity: int
    accepts: frozenset[Type]
    numpy: Callable[..., Any]
    predicate: bool = False
    """Gives a bool, not the type of its operands."""
    symbol: str = ""
    """How it is written between its operands, if it is."""


def _special(name: str) -> Callable[..., Any]:
    def call(x: Any) -> Any:
        return getattr(importlib.import_module("scipy.special"), name)(np.asarray(x, np.float64))

    return call


def _unsigned(x: Any) -> Any:
    return np.asarray(x).view(f"u{x.dtype.itemsize}")


def _divide(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _power(base: Any, exponent: Any) -> Any:
    if base.dtype.kind not in "iu":
        if np.size(exponent) > 1 or exponent != 0.5:
            return np.power(base, exponent)
        # NumPy takes the square root here, which differs from C's pow at -inf and at -0.
        return np.where(base == -np.inf, -base, np.abs(np.power(base, exponent)))
    whole = np.power(_unsigned(base), _unsigned(exponent)).view(base.dtype)
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, whole)


def _leading_zeros(x: Any) -> Any:
    bits, smeared = 8 * x.dtype.itemsize, _unsigned(x)
    for shift in (1, 2, 4, 8, 16, 32)[: bits.bit_length() - 1]:
        smeared = smeared | (smeared >> shift)
    return bits - np.bitwise_count(smeared)


def _reverse_bits(x: Any) -> Any:
    octets = np.ascontiguousarray(x).byteswap().view(np.uint8)
    return np.packbits(np.unpackbits(octets), bitorder="little").view(x.dtype).reshape(np.shape(x))


def _multiply_high(a: Any, b: Any) -> Any:
    bits = 8 * a.dtype.itemsize
    wide = object if bits == 64 else f"{a.dtype.kind}8"
    return np.asarray((np.asarray(a).astype(wide) * np.asarray(b).astype(wide)) >> bits).astype(a.dtype)


def _fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    wide = np.longdouble if a.dtype == np.float64 else np.float64
    return a.astype(wide) * b.astype(wide) + c.astype(wide)


def _round_half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


_UNARY_MATH: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "cbrt": np.cbrt,
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": _special("erf"),
    "erfc": _special("erfc"),
    "erfinv": _special("erfinv"),
    "tgamma": _special("gamma"),
    "lgamma": lambda x: np.where(np.isinf(x), np.inf, _special("gammaln")(x)),
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "round": _round_half_away,
}

_TABLE = [
    Intrinsic("add", 2, NUMBERS, np.add, symbol="+"),
    Intrinsic("sub", 2, NUMBERS, np.subtract, symbol="-"),
    Intrinsic("mul", 2, NUMBERS, np.multiply, symbol="*"),
    # C's pair truncates, and Python's rounds down. On floats rem is fmod.
    Intrinsic("div", 2, NUMBERS, _divide, symbol="/"),
    Intrinsic("rem", 2, NUMBERS, np.fmod),
    Intrinsic("floordiv", 2, NUMBERS, np.floor_divide, symbol="//"),
    Intrinsic("mod", 2, NUMBERS, np.mod, symbol="%"),
    Intrinsic("pow", 2, NUMBERS, _power, symbol="**"),
    Intrinsic("neg", 1, NUMBERS, np.negative),
    Intrinsic("abs", 1, NUMBERS, np.abs),
    # As C's fmin and fmax: a NaN loses to a number.
    Intrinsic("min", 2, NUMBERS, np.fmin),
    Intrinsic("max", 2, NUMBERS, np.fmax),
    Intrinsic("and", 2, BITS, np.bitwise_and, symbol="&"),
    Intrinsic("or", 2, BITS, np.bitwise_or, symbol="|"),
    Intrinsic("xor", 2, BITS, np.bitwise_xor, symbol="^"),
    Intrinsic("not", 1, BITS, np.invert),
    Intrinsic("shl", 2, INTEGERS, np.left_shift, symbol="<<"),
    Intrinsic("shr", 2, INTEGERS, np.right_shift, symbol=">>"),
    Intrinsic("popc", 1, INTEGERS, lambda x: np.bitwise_count(_unsigned(x))),
    Intrinsic("clz", 1, INTEGERS, _leading_zeros),
    Intrinsic("brev", 1, INTEGERS, _reverse_bits),
    Intrinsic("mulhi", 2, INTEGERS, _multiply_high),
    Intrinsic("eq", 2, ANY, np.equal, predicate=True, symbol="=="),
    Intrinsic("ne", 2, ANY, np.not_equal, predicate=True, symbol="!="),
    Intrinsic("lt", 2, NUMBERS, np.less, predicate=True, symbol="<"),
    Intrinsic("le", 2, NUMBERS, np.less_equal, predicate=True, symbol="<="),
    Intrinsic("gt", 2, NUMBERS, np.greater, predicate=True, symbol=">"),
    Intrinsic("ge", 2, NUMBERS, np.greater_equal, predicate=True, symbol=">="),
    Intrinsic("isnan", 1, FLOATS, np.isnan, predicate=True),
    Intrinsic("isinf", 1, FLOATS, np.isinf, predicate=True),
    Intrinsic("isfinite", 1, FLOATS, np.isfinite, predicate=True),
    Intrinsic("signbit", 1, FLOATS, np.signbit, predicate=True),
    Intrinsic("fma", 3, FLOATS, _fused_multiply_add),
    Intrinsic("atan2", 2, FLOATS, np.arctan2),
    Intrinsic("hypot", 2, FLOATS, np.hypot),
    Intrinsic("copysign", 2, FLOATS, np.copysign),
    Intrinsic("nextafter", 2, frozenset({Type.F32, Type.F64}), np.nextafter),
    *(Intrinsic(name, 1, FLOATS, function) for name, function in _UNARY_MATH.items()),
    # select(condition, a, b): the operand that is not chosen may be undefined.
    Intrinsic("select", 3, ANY, np.where),
    # These two take their result type from the operation. A cast is C's; a bitcast keeps the size.
    Intrinsic("cast", 1, SCALARS, np.asarray),
    Intrinsic("bitcast", 1, NUMBERS, np.asarray),
]

INTRINSICS: dict[str, Intrinsic] = {intrinsic.name: intrinsic for intrinsic in _TABLE}


def result_type(name: str, operands: Sequence[Type], target: Type | None = None) -> Type:
    """Raises TypeError if the operands do not fit. ``target`` is the type that a cast converts to."""
    intrinsic = INTRINSICS[name]
    alike = operands[1:] if name == "select" else operands
    fits = len(operands) == intrinsic.arity and len(set(alike)) == 1 and alike[0] in intrinsic.accepts
    if fits and name in ("cast", "bitcast"):
        if target and target in intrinsic.accepts and (name == "cast" or target.size == alike[0].size):
            return target
    elif fits and (name != "select" or operands[0] is Type.BOOL):
        return Type.BOOL if intrinsic.predicate else alike[0]
    raise TypeError(f"{name} does not take ({', '.join(map(str, operands))})")


def evaluate(name: str, args: Sequence[Any], result: Type) -> Any:
    """Apply an intrinsic to NumPy arrays or scalars. Call it under ``np.errstate(all="ignore")``."""
    if name == "bitcast":
        return np.asarray(args[0]).view(result.dtype)[()]
    if args[0].dtype in _HALVES and name != "cast":
        args = [arg.astype(np.float32) for arg in args]
    value = INTRINSICS[name].numpy(*args)
    return (value if value.dtype == result.dtype else value.astype(result.dtype))[()]


_HALVES = (Type.F16.dtype, Type.BF16.dtype)


def to_numpy(value: Scalar, type: Type) -> Any:
    """A NumPy scalar of the type. Integers wrap, and floats round."""
    if type.is_integer or type is Type.REF:
        low = type.limits[0]
        return type.dtype.type((int(value) - low) % (1 << type.bits) + low)
    with np.errstate(all="ignore"):
        return np.asarray(float(value)).astype(type.dtype)[()]


def to_python(value: Any, type: Type) -> Scalar:
    return float(value) if type.is_float else bool(value) if type is Type.BOOL else int(value)


def fold(name: str, args: Sequence[tuple[Scalar, Type]], result: Type) -> Scalar:
    """Apply an intrinsic to constants."""
    with np.errstate(all="ignore"):
        return to_python(evaluate(name, [to_numpy(*arg) for arg in args], result), result)
