"""``math``, ``cmath``, NumPy's functions on scalars, and the bit intrinsics."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from kraise_lab.frontend.python import joins, numbers, operators
from kraise_lab.frontend.python.library import complex_routines, routines
from kraise_lab.frontend.python.library.memory import as_dtype
from kraise_lab.frontend.python.library.registry import Call, function
from kraise_lab.frontend.python.numbers import literal
from kraise_lab.frontend.python.refusals import error
from kraise_lab.frontend.python.things import (
    NONE,
    Complex,
    Number,
    Static,
    Thing,
    values_of,
    with_values,
)
from kraise_lab.ir import Type, Value

_float_limits: Callable[..., Any] = ml_dtypes.finfo

_SHARED = "sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh isnan isinf isfinite"
_INVERSE = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_UNARY = {
    **{f"{module}.{name}": name for module in ("math", "np") for name in _SHARED.split()},
    **{f"{prefix}{name}": f"a{name}" for prefix in ("math.a", "np.a", "np.arc") for name in _INVERSE},
    **{f"math.{name}": name for name in ("erf", "erfc", "lgamma")},
    **{"math.gamma": "tgamma", "math.fabs": "abs", "np.fabs": "abs", "np.log": "log", "cuda.cbrt": "cbrt"},
    **{"np.rint": "rint", "np.signbit": "signbit"},
}
_BINARY = {
    **{f"{module}.{name}": name for module in ("math", "np") for name in ("atan2", "hypot", "copysign")},
    **{"np.arctan2": "atan2", "math.pow": "pow", "math.fmod": "rem", "math.remainder": "remainder"},
}
_OPERATORS = {
    "+": "np.add operator.add",
    "-": "np.subtract operator.sub",
    "*": "np.multiply operator.mul",
    "/": "np.divide np.true_divide operator.truediv",
    "//": "np.floor_divide operator.floordiv",
    "%": "np.mod np.remainder operator.mod",
    "**": "np.power np.pow operator.pow pow",
    "&": "np.bitwise_and operator.and_",
    "|": "np.bitwise_or operator.or_",
    "^": "np.bitwise_xor operator.xor",
    "<<": "np.left_shift np.bitwise_left_shift operator.lshift",
    ">>": "np.right_shift np.bitwise_right_shift operator.rshift",
}
_COMPARISONS = {
    "==": "np.equal operator.eq",
    "!=": "np.not_equal operator.ne",
    "<": "np.less operator.lt",
    "<=": "np.less_equal operator.le",
    ">": "np.greater operator.gt",
    ">=": "np.greater_equal operator.ge",
}
_SIGNS = {
    **dict.fromkeys(("np.negative", "operator.neg"), "-"),
    **dict.fromkeys(("np.positive", "operator.pos"), "+"),
    **dict.fromkeys(("np.invert", "np.bitwise_not", "np.bitwise_invert", "operator.invert"), "~"),
}
_ON_FLOATS: dict[Callable[..., Any], str] = {
    routines.degrees: "math.degrees np.degrees np.rad2deg",
    routines.radians: "math.radians np.radians np.deg2rad",
    routines.modf: "math.modf np.modf",
    routines.frexp: "math.frexp np.frexp",
    routines.logaddexp: "np.logaddexp",
    routines.sinc: "np.sinc",
    complex_routines.rect: "cmath.rect",
}
_ON_INTEGERS: dict[Callable[..., Any], str] = {
    routines.gcd: "math.gcd np.gcd",
    routines.factorial: "math.factorial",
    routines.integer_root: "math.isqrt",
}
_ON_NUMBERS: dict[Callable[..., Any], str] = {
    routines.sign: "np.sign",
    routines.maximum: "np.maximum",
    routines.minimum: "np.minimum",
}
_ON_COMPLEX: dict[str, Callable[..., Any]] = {
    name: getattr(complex_routines, name) for name in complex_routines.__all__
}


def as_float(call: Call, thing: Thing) -> Number:
    number = call.number(thing)
    return number if number.type.is_float else numbers.convert(call.b, number, numbers.WEAK)


def _as_complex(call: Call, thing: Thing) -> Complex:
    number = numbers.as_scalar(thing, f"an argument of {call.name}")
    return numbers.to_complex(call.b, number, numbers.complex_kind([number]))


@function(*_UNARY)
def _unary(call: Call, x: Thing) -> Thing:
    intrinsic = _UNARY[call.name]
    if isinstance(x, Complex) and call.name == "np.log2":
        return call.inline(complex_routines.log2, x)
    if isinstance(x, Complex) and intrinsic in _ON_COMPLEX:
        if call.name.startswith("math."):
            raise error(f"{call.name} does not take a complex number", f"use c{call.name}")
        return call.inline(_ON_COMPLEX[intrinsic], x)
    return numbers.float_operation(call.b, intrinsic, call.number(x))


@function(*_BINARY)
def _binary(call: Call, x: Thing, y: Thing) -> Number:
    if call.name == "math.pow":
        return operators.arithmetic(call.b, "**", as_float(call, x), call.number(y))
    return numbers.float_operation(call.b, _BINARY[call.name], call.number(x), call.number(y))


@function("math.log", "cmath.log")
def _log(call: Call, x: Thing, base: Thing = NONE) -> Thing:
    def natural(thing: Thing) -> Thing:
        if call.name == "cmath.log":
            return call.inline(complex_routines.log, _as_complex(call, thing))
        return numbers.float_operation(call.b, "log", call.number(thing))

    return natural(x) if base == NONE else operators.binary(call.b, "/", natural(x), natural(base))


@function(*(f"{module}.{name}" for module in ("math", "np") for name in ("floor", "ceil", "trunc")))
def _whole(call: Call, x: Thing) -> Number:
    """A float, as in numba.cuda, that may also stand where Python's integer could."""
    number = call.number(x)
    if number.type.is_float:
        number = numbers.float_operation(call.b, call.name.partition(".")[2], number)
        call.b.whole.add(number.value)
    return number


@function("np.round", "np.around")
def _round_as_float(call: Call, a: Thing, decimals: Thing = NONE) -> Thing:
    number = call.number(a)
    if decimals != NONE:
        return call.inline(routines.round_to, number, call.integer(decimals))
    return numbers.float_operation(call.b, "rint", number) if number.type.is_float else number


@function("round")
def _round(call: Call, number: Thing, ndigits: Thing = NONE) -> Thing:
    rounded = call.number(_round_as_float(call, number, ndigits))
    if ndigits != NONE or rounded.type is Type.U64:
        return rounded
    return Number(call.b.cast(rounded.value, Type.I64))


@function("abs", "np.abs", "np.absolute", "operator.abs")
def _absolute(call: Call, x: Thing) -> Number:
    if isinstance(x, Complex):
        return numbers.float_operation(call.b, "hypot", x.real, x.imag)
    number = call.number(x)
    return number if number.type is Type.BOOL else Number(call.b.apply("abs", number.value), number.weak)


@function("math.nextafter", "np.nextafter")
def _next_after(call: Call, x: Thing, y: Thing) -> Number:
    start = as_float(call, x)
    if start.type in numbers.HALVES:
        raise error(f"{call.name} needs a float32 or a float64")
    return numbers.float_operation(call.b, "nextafter", start, as_float(call, y))


@function("cuda.fma", "math.fma")
def _fused_multiply_add(call: Call, a: Thing, b: Thing, c: Thing) -> Number:
    return numbers.float_operation(call.b, "fma", call.number(a), call.number(b), call.number(c))


@function("math.ldexp", "np.ldexp")
def _ldexp(call: Call, x: Thing, i: Thing) -> Thing:
    number = as_float(call, x)
    exponent = call.integer_as(i, number.type, "the exponent")
    return Number(call.b.apply("ldexp", number.value, exponent), number.weak)


@function("math.isclose", "cmath.isclose")
def _is_close(call: Call, a: Thing, b: Thing, *, rel_tol: Thing = NONE, abs_tol: Thing = NONE) -> Thing:
    tolerances = literal(1e-9) if rel_tol == NONE else rel_tol, literal(0.0) if abs_tol == NONE else abs_tol
    accept = _as_complex if call.name == "cmath.isclose" else as_float
    return call.inline(
        routines.isclose, accept(call, a), accept(call, b), *(as_float(call, x) for x in tolerances)
    )


@function("np.clip")
def _clip(call: Call, a: Thing, a_min: Thing, a_max: Thing) -> Thing:
    return call.inline(
        routines.clip, call.number(a), *(x if x == NONE else call.number(x) for x in (a_min, a_max))
    )


@function("np.fmin", "np.fmax")
def _extreme(call: Call, x: Thing, y: Thing) -> Number:
    return operators.extreme(call.b, call.name[-3:], call.number(x), call.number(y))


@function("np.fmod")
def _truncated_remainder(call: Call, x: Thing, y: Thing) -> Number:
    operands = call.number(x), call.number(y)
    if any(number.type.is_float for number in operands):
        return numbers.float_operation(call.b, "rem", *operands)
    return Number(call.b.apply("rem", *(call.b.cast(n.value, numbers.widened(*operands)) for n in operands)))


@function("np.square")
def _square(call: Call, x: Thing) -> Thing:
    return operators.binary(call.b, "*", x, x)


@function(*_SIGNS)
def _sign_or_bits(call: Call, x: Thing) -> Thing:
    return operators.unary(call.b, _SIGNS[call.name], x)


def _truth(call: Call, x: Thing) -> Value:
    return numbers.truth(call.b, x if isinstance(x, Complex) else call.number(x))


@function("np.logical_and", "np.logical_or", "np.logical_xor")
def _logical(call: Call, x: Thing, y: Thing) -> Number:
    return Number(call.b.apply(call.name.rpartition("_")[2], _truth(call, x), _truth(call, y)))


@function("np.logical_not")
def _logical_not(call: Call, x: Thing) -> Number:
    return Number(call.b.apply("not", _truth(call, x)))


@function("operator.not_")
def _not(call: Call, x: Thing) -> Number:
    return Number(call.b.apply("not", numbers.truth(call.b, x)))


@function("cuda.selp", "np.where")
def _select(call: Call, condition: Thing, x: Thing, y: Thing) -> Thing:
    b, test = call.b, numbers.truth(call.b, call.number(condition))
    model = joins.unify([v if isinstance(v, Complex) else call.number(v) for v in (x, y)])
    pairs = zip(*(values_of(joins.coerce(b, v, model)) for v in (x, y)), strict=True)
    return with_values(model, (b.apply("select", test, *pair) for pair in pairs))


@function("np.real", "np.imag")
def _part(call: Call, val: Thing) -> Number:
    number = _as_complex(call, val)
    return number.real if call.name == "np.real" else number.imag


@function("np.conj", "np.conjugate", "number.conjugate", "number.conj")
def _conjugate(call: Call, x: Thing) -> Thing:
    return Complex(x.real, operators.negate(call.b, x.imag)) if isinstance(x, Complex) else call.number(x)


@function("np.iinfo", "np.finfo")
def _limits(call: Call, dtype: Thing) -> Static:
    element = as_dtype(call, dtype)
    try:
        return Static(np.iinfo(element) if call.name == "np.iinfo" else _float_limits(element))
    except ValueError:
        raise error(
            f"{call.name} does not take {element}", "np.iinfo is for integers, and np.finfo for floats"
        ) from None


@function("cuda.brev")
def _reversed_bits(call: Call, x: Thing) -> Number:
    """As in Numba, every operand but a uint64 is taken as a uint32."""
    value = call.integer(x).value
    return Number(call.b.apply("brev", value if value.type is Type.U64 else call.b.cast(value, Type.U32)))


@function("cuda.popc", "cuda.clz", "number.bit_count")
def _bits(call: Call, x: Thing) -> Number:
    value = call.integer(x).value
    value = call.b.cast(value, Type.I32) if value.type is Type.BOOL else value
    if call.name == "number.bit_count":
        return Number(call.b.apply("popc", call.b.apply("abs", value)))
    return Number(call.b.apply(call.name.partition(".")[2], value))


@function("number.bit_length")
def _bit_length(call: Call, x: Thing) -> Number:
    b, number = call.b, call.integer(x)
    size = b.cast(b.apply("abs", b.cast(number.value, numbers.widened(number))), Type.I64)
    return Number(b.apply("sub", b.integer(64), b.apply("clz", size)))


@function("cuda.ffs")
def _first_set_bit(call: Call, x: Thing) -> Number:
    b, number = call.b, call.integer(x)
    value = b.cast(number.value, Type.U64 if number.type.bits == 64 else Type.U32)
    return Number(b.cast(b.apply("ffs", value), Type.U32))


@function("internal.like")
def _like(call: Call, value: Thing, model: Thing) -> Number:
    return numbers.convert(call.b, call.number(value), numbers.kind_of(call.number(model)))


def _operator(symbol: str, call: Call, x: Thing, y: Thing) -> Thing:
    return operators.binary(call.b, symbol, x, y)


def _in_place(symbol: str, call: Call, x: Thing, y: Thing) -> Thing:
    return operators.update(call.b, symbol, x, y)


def _comparison(symbol: str, call: Call, x: Thing, y: Thing) -> Number:
    return Number(operators.compare(call.b, symbol, x, y))


def routine(target: Callable[..., Any], accept: Callable[[Call, Thing], Thing]) -> Callable[..., Thing]:
    """A handler that checks each argument with ``accept``, and inlines ``target``."""

    def with_one(call: Call, x: Thing) -> Thing:
        return call.inline(target, accept(call, x))

    def with_two(call: Call, x: Thing, y: Thing) -> Thing:
        return call.inline(target, accept(call, x), accept(call, y))

    return with_one if len(inspect.signature(target).parameters) == 1 else with_two


def _register() -> None:
    for table, handler in ((_OPERATORS, _operator), (_COMPARISONS, _comparison)):
        for symbol, names in table.items():
            function(*names.split())(partial(handler, symbol))
    for symbol, names in _OPERATORS.items():
        name = names.partition("operator.")[2].split()[0].rstrip("_")
        function(f"operator.i{name}")(partial(_in_place, symbol))
    for targets, accept in ((_ON_FLOATS, as_float), (_ON_INTEGERS, Call.integer), (_ON_NUMBERS, Call.number)):
        for target, names in targets.items():
            function(*names.split())(routine(target, accept))
    for name, target in _ON_COMPLEX.items():
        if name != "log":
            function(f"cmath.{name}")(routine(target, _as_complex))
    function("np.angle")(routine(complex_routines.phase, _as_complex))


_register()
