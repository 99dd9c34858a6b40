"""The table of pure functions. A primitive's NumPy form is its definition, which every back end must match.

Those that are defined by others are in ``ir.composites``.

All operands of an intrinsic have one type, except in ``select``. Integers wrap. Integer division by zero
and a shift by the width or more give unspecified values, and never trap. A cast from a float clamps.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from kraise_lab.ir import rounding
from kraise_lab.ir.composites import COMPOSITES
from kraise_lab.ir.formulas import Intrinsic, Number
from kraise_lab.ir.types import FLOATS, INTEGERS, NUMBERS, WIDE_FLOATS, Scalar, Type

BITS = INTEGERS | {Type.BOOL}
SCALARS = NUMBERS | {Type.BOOL}
ANY = frozenset(Type)


def _special(name: str) -> Callable[..., Any]:
    def call(x: Any) -> Any:
        return getattr(importlib.import_module("scipy.special"), name)(np.asarray(x, np.float64))

    return call


def _rough_complement(x: Any) -> Any:
    """SciPy's own ``erfc`` subtracts from 1 for too long."""
    return np.where(
        x > 0.5, _special("erfcx")(x) * np.exp(-np.square(x, dtype=np.float64)), _special("erfc")(x)
    )


def _log_gamma(x: Any) -> Any:
    if x.dtype == np.float64:
        result = rounding.log_gamma(np, _special("gammaln"), x)
    else:
        result = _special("gammaln")(x)
    # SciPy gives an infinity for a subnormal, and -inf for -inf.
    size = np.abs(x, dtype=np.float64)
    return np.where((size < 1e-100) | np.isinf(x), np.abs(np.log(size)), result)


def _unsigned(x: Any) -> Any:
    return np.asarray(x).view(f"u{x.dtype.itemsize}")


def _divide(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _extreme(choose: np.ufunc, merge_bits: np.ufunc, a: Any, b: Any) -> Any:
    if a.dtype.kind != "f" or not (equal := a == b).any():
        return choose(a, b)
    return np.where(equal, merge_bits(_unsigned(a), _unsigned(b)).view(a.dtype), choose(a, b))


def _fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    if a.dtype == np.float32:
        wide = a.astype(np.float64) * b + c
        # Rounding again can go wrong only from a tie, and a subnormal's ties lie elsewhere.
        doubtful = (wide.view(np.int64) << 35 == Type.I64.limits[0]) | ((abs(wide) < 2.0**-126) & (wide != 0))
        if not doubtful.any():
            return wide
    a, b, c = np.broadcast_arrays(a, b, c)
    result = np.array(rounding.fused_multiply_add(np, a, b, c))
    if a.dtype == np.float64:
        sizes = abs(a * b), abs(a), abs(b), abs(c)
        extreme = (sizes[0] < 1e-250) | (np.maximum.reduce(sizes) > 1e300)
        if extreme.any():
            extreme &= np.isfinite([a, b, c]).all(0) & (a != 0) & (b != 0)
            result[extreme] = list(map(_by_fractions, a[extreme], b[extreme], c[extreme]))
    return result


def _by_fractions(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


# On some CPUs NumPy's float32 forms miss a whole result, such as log10(100), so those go through float64.
_UNARY_MATH: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "cbrt": partial(rounding.cube_root, np, np.cbrt),
    "exp": np.exp,
    "exp2": partial(np.exp2, dtype=np.float64),
    "expm1": np.expm1,
    "log": np.log,
    "log2": partial(np.log2, dtype=np.float64),
    "log10": partial(np.log10, dtype=np.float64),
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
    "erfc": partial(rounding.complementary_error, np, _rough_complement),
    "erfinv": lambda x: np.copysign(_special("erfinv")(x), x),
    "tgamma": _special("gamma"),
    "lgamma": _log_gamma,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
}

_TABLE = [
    Intrinsic("add", 2, NUMBERS, np.add, symbol="+"),
    Intrinsic("sub", 2, NUMBERS, np.subtract, symbol="-"),
    Intrinsic("mul", 2, NUMBERS, np.multiply, symbol="*"),
    # C's pair, which truncates. On floats rem is fmod.
    Intrinsic("div", 2, NUMBERS, _divide, symbol="/"),
    Intrinsic("rem", 2, NUMBERS, np.fmod),
    Intrinsic("neg", 1, NUMBERS, np.negative),
    Intrinsic("abs", 1, NUMBERS, np.abs),
    # As C's fmin and fmax: a NaN loses to a number. As on a GPU, -0 is less than +0.
    Intrinsic("min", 2, NUMBERS, partial(_extreme, np.fmin, np.bitwise_or)),
    Intrinsic("max", 2, NUMBERS, partial(_extreme, np.fmax, np.bitwise_and)),
    Intrinsic("and", 2, BITS, np.bitwise_and, symbol="&"),
    Intrinsic("or", 2, BITS, np.bitwise_or, symbol="|"),
    Intrinsic("xor", 2, BITS, np.bitwise_xor, symbol="^"),
    Intrinsic("not", 1, BITS, np.invert),
    Intrinsic("shl", 2, INTEGERS, np.left_shift, symbol="<<"),
    Intrinsic("shr", 2, INTEGERS, np.right_shift, symbol=">>"),
    Intrinsic("popc", 1, INTEGERS, lambda x: np.bitwise_count(_unsigned(x))),
    Intrinsic("eq", 2, ANY, np.equal, predicate=True, symbol="=="),
    Intrinsic("ne", 2, ANY, np.not_equal, predicate=True, symbol="!="),
    Intrinsic("lt", 2, NUMBERS, np.less, predicate=True, symbol="<"),
    Intrinsic("le", 2, NUMBERS, np.less_equal, predicate=True, symbol="<="),
    Intrinsic("gt", 2, NUMBERS, np.greater, predicate=True, symbol=">"),
    Intrinsic("ge", 2, NUMBERS, np.greater_equal, predicate=True, symbol=">="),
    Intrinsic("signbit", 1, FLOATS, np.signbit, predicate=True),
    Intrinsic("fma", 3, FLOATS, _fused_multiply_add),
    Intrinsic("atan2", 2, FLOATS, np.arctan2),
    Intrinsic("hypot", 2, FLOATS, np.hypot),
    Intrinsic("copysign", 2, FLOATS, np.copysign),
    Intrinsic("nextafter", 2, WIDE_FLOATS, np.nextafter),
    *(Intrinsic(name, 1, FLOATS, function) for name, function in _UNARY_MATH.items()),
    # select(condition, a, b): the operand that is not chosen may be undefined.
    Intrinsic("select", 3, ANY, np.where),
    # These two take their result type from the operation. A cast is C's; a bitcast keeps the size.
    Intrinsic("cast", 1, SCALARS, np.asarray),
    Intrinsic("bitcast", 1, NUMBERS, np.asarray),
]

INTRINSICS: dict[str, Intrinsic] = {intrinsic.name: intrinsic for intrinsic in (*_TABLE, *COMPOSITES)}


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
    if name == "cast":
        return rounding.convert(np, args[0], result)[()]
    if args[0].dtype in _HALVES and name != "fma":
        args = [arg.astype(np.float32) for arg in args]
    intrinsic = INTRINSICS[name]
    value = intrinsic.numpy(*args) if intrinsic.numpy else _by_formula(intrinsic, args)
    return (value if value.dtype == result.dtype else value.astype(result.dtype))[()]


_HALVES = (Type.F16.dtype, Type.BF16.dtype)


def _by_formula(intrinsic: Intrinsic, args: Sequence[Any]) -> Any:
    type = Type.of(args[0].dtype)
    return intrinsic.by_formula([Number(_Evaluator(), arg, type) for arg in args]).item


class _Evaluator:
    def constant(self, value: Scalar, type: Type) -> Number:
        return Number(self, to_numpy(value, type), type)

    def apply(self, name: str, args: Sequence[Number], to: Type | None = None) -> Number:
        type = to or (Type.BOOL if INTRINSICS[name].predicate else args[-1].type)
        return Number(self, evaluate(name, [arg.item for arg in args], type), type)

    def repeat(
        self, state: Sequence[Number], test: Callable[..., Number], step: Callable[..., Sequence[Number]]
    ) -> Sequence[Number]:
        while (going := test(*state)).item.any():
            state = [self.apply("select", [going, *pair]) for pair in zip(step(*state), state, strict=True)]
        return state


def to_numpy(value: Scalar, type: Type) -> Any:
    """A NumPy scalar of the type. Integers wrap, and floats round."""
    if type.is_integer or type is Type.REF:
        low = type.limits[0]
        return type.dtype.type((int(value) - low) % (1 << type.bits) + low)
    with np.errstate(all="ignore"):
        return rounding.convert(np, np.asarray(float(value)), type)[()]


def to_python(value: Any, type: Type) -> Scalar:
    return float(value) if type.is_float else bool(value) if type is Type.BOOL else int(value)


def fold(name: str, args: Sequence[tuple[Scalar, Type]], result: Type) -> Scalar:
    """Apply an intrinsic to constants."""
    with np.errstate(all="ignore"):
        return to_python(evaluate(name, [to_numpy(*arg) for arg in args], result), result)
