"""The intrinsics that are defined by others.

One definition here serves the simulator, constant folding and every back end that has nothing better.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from kraise_lab.ir.bessel import BESSEL
from kraise_lab.ir.directed import DIRECTED
from kraise_lab.ir.formulas import Intrinsic, Number, apply, where
from kraise_lab.ir.types import FLOATS, INTEGERS, NUMBERS, WIDE_FLOATS, Type

Formula: TypeAlias = Callable[..., Number]

COMPOSITES: list[Intrinsic] = [*BESSEL, *DIRECTED]

_WIDEST_SCALE = 2200
"""A float64 that is scaled by more than two to this power is zero or infinite."""


def composite(name: str, types: frozenset[Type], **details: Any) -> Callable[[Formula], Formula]:
    def define(formula: Formula) -> Formula:
        arity, accepts = formula.__code__.co_argcount, details.pop("accepts", types)
        COMPOSITES.append(Intrinsic(name, arity, accepts, formula=formula, composite_for=types, **details))
        return formula

    return define


# Python's division, which rounds down.


def _rounded_up(rest: Number, divisor: Number) -> Number:
    """Whether C's quotient, which left this remainder, is one above Python's."""
    return rest.differs(0) & (rest < 0).differs(divisor < 0)


def _exponent_of_two(divisor: Number) -> int | None:
    known = divisor.known
    return known.bit_length() - 1 if isinstance(known, int) and known > 0 and known.bit_count() == 1 else None


@composite("floordiv", NUMBERS, numpy=np.floor_divide, symbol="//")
def _floor_divide(a: Number, b: Number) -> Number:
    if shift := _exponent_of_two(b):
        return a >> shift
    rest = a % b
    if a.type.is_integer:
        return a / b - _rounded_up(rest, b).to(a.type)
    # Built on the exact remainder, since floor(a / b) is one too many when the quotient rounds up.
    quotient, plain = (a - rest) / b - _rounded_up(rest, b).to(a.type), a / b
    whole = apply("floor", quotient)
    whole = where(quotient - whole > 0.5, whole + 1, whole)
    return where(b.equals(0), apply("floor", plain), apply("copysign", whole, plain))


@composite("mod", NUMBERS, numpy=np.mod, symbol="%")
def _modulo(a: Number, b: Number) -> Number:
    if _exponent_of_two(b):
        return a & (b - 1)
    rest = a % b
    moved = where(_rounded_up(rest, b), rest + b, rest)
    # The sum gives a zero the divisor's sign, and unlike copysign it keeps the derivative.
    return moved if a.type.is_integer else where(rest.equals(0) & (b < 0), -(0 - rest), moved + 0.0)


def _power(base: Any, exponent: Any) -> Any:
    if base.dtype.kind not in "iu":
        # This is C's pow on every CPU. `np.power` rounds otherwise with AVX-512, and differs at 0.5.
        return np.float_power(base, exponent)
    unsigned = f"u{base.dtype.itemsize}"
    whole = np.power(base.astype(unsigned), exponent.astype(unsigned)).astype(base.dtype)
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, whole)


@composite("pow", INTEGERS, accepts=NUMBERS, numpy=_power, symbol="**")
def _integer_power(base: Number, exponent: Number) -> Number:
    power, _, _ = base.maker.repeat(
        [base.like(1), base, exponent.unsigned()],
        lambda power, square, bits: bits.differs(0),
        lambda power, square, bits: (
            where((bits & 1).equals(1), power * square, power),
            square * square,
            bits >> 1,
        ),
    )
    return where((exponent < 0) & abs(base).differs(1), 0, power)


# Bits


@composite("clz", INTEGERS)
def _leading_zeros(x: Number) -> Number:
    smeared = x.unsigned()
    for step in range(x.type.bits.bit_length() - 1):
        smeared |= smeared >> (1 << step)
    return (x.type.bits - apply("popc", smeared)).to(x.type)


@composite("ffs", INTEGERS)
def _first_set_bit(x: Number) -> Number:
    return x.type.bits - apply("clz", x & -x)


@composite("brev", INTEGERS)
def _reverse_bits(x: Number) -> Number:
    bits = x.unsigned()
    for step in (1 << n for n in range(x.type.bits.bit_length() - 1)):
        mask = bits.type.limits[1] // ((1 << step) + 1)
        bits = (bits >> step & mask) | (bits & mask) << step
    return bits.to(x.type)


@composite("mulhi", INTEGERS)
def _multiply_high(a: Number, b: Number) -> Number:
    if a.type.bits < 64:
        wide = Type.integer(2 * a.type.bits, a.type.is_signed)
        return (a.to(wide) * b.to(wide) >> a.type.bits).to(a.type)
    x, y, low = a.unsigned(), b.unsigned(), Type.U32.limits[1]
    cross = (x >> 32) * (y & low) + ((x & low) * (y & low) >> 32)
    other = (x & low) * (y >> 32) + (cross & low)
    high = ((x >> 32) * (y >> 32) + (cross >> 32) + (other >> 32)).to(a.type)
    return high - where(a < 0, b, 0) - where(b < 0, a, 0) if a.type.is_signed else high


# Floats


@composite("isnan", FLOATS, numpy=np.isnan, predicate=True)
def _is_nan(x: Number) -> Number:
    return x.differs(x)


@composite("isinf", FLOATS, numpy=np.isinf, predicate=True)
def _is_infinite(x: Number) -> Number:
    return abs(x).equals(math.inf)


@composite("isfinite", FLOATS, numpy=np.isfinite, predicate=True)
def _is_finite(x: Number) -> Number:
    return abs(x) < math.inf


@composite("round", FLOATS)
def _round_half_away(x: Number) -> Number:
    whole = apply("trunc", x)
    return where(abs(x - whole) >= 0.5, whole + apply("copysign", 1, x), whole)


@composite("rsqrt", FLOATS)
def _reciprocal_root(x: Number) -> Number:
    return 1 / apply("sqrt", x)


@composite("exp10", FLOATS)
def _power_of_ten(x: Number) -> Number:
    return apply("pow", 10, x)


@composite("saturate", FLOATS)
def _saturate(x: Number) -> Number:
    return apply("min", apply("max", x, 0), 1)


@composite("fdim", FLOATS)
def _positive_difference(x: Number, y: Number) -> Number:
    return where(x <= y, 0, x - y)


@composite("remainder", FLOATS)
def _nearest_remainder(x: Number, y: Number) -> Number:
    size = abs(y)
    rest = abs(x) % (2 * size)
    less = rest - size
    nearest = where(2 * rest <= size, rest, where(2 * less < size, less, less - size))
    return where(apply("signbit", x), -nearest, nearest)


@composite("sinpi", FLOATS)
def _sine_of_half_turns(x: Number) -> Number:
    whole = apply("rint", x)
    sine = apply("sin", (x - whole) * math.pi)
    signed = where((whole % 2).equals(0), sine, -sine)
    # A zero takes the sign of x. Adding a zero, unlike copysign, keeps the derivative.
    return where(apply("signbit", x), -(0 - signed), signed + 0.0)


@composite("cospi", FLOATS)
def _cosine_of_half_turns(x: Number) -> Number:
    return apply("sinpi", 0.5 - abs(x - 2 * apply("rint", x * 0.5)))


@composite("normcdf", FLOATS)
def _normal_distribution(x: Number) -> Number:
    factor = float(x.type.dtype.type(-math.sqrt(0.5)))
    scaled = x * factor
    # The tail is so steep that the rounding of the argument, and of the factor, must be made good.
    shortfall = float((Fraction(1, 2) - Fraction(factor) ** 2) / Fraction(2 * factor))
    lost = apply("fma", x, factor, -scaled) + x * shortfall
    return apply("erfc", scaled) * (0.5 - where((scaled > 1) & (scaled < 30), scaled * lost, 0))


@composite("erfcx", WIDE_FLOATS)
def _scaled_complement(x: Number) -> Number:
    wide = x.to(Type.F64)
    square, series = wide * wide, wide.like(1)
    for odd in range(13, 0, -2):
        series = 1 - odd * (0.5 / square) * series
    lost = where(wide > -30, apply("fma", wide, wide, -square), 0)
    near = apply("exp", square) * (1 + lost) * apply("erfc", wide)
    return where(wide < 25, near, series * math.pi**-0.5 / wide).to(x.type)


@composite("erfcinv", WIDE_FLOATS)
def _inverse_complement(p: Number) -> Number:
    """In the tail 1 - p rounds to 1, so Newton's method solves log(erfc(x)) = log(p)."""
    wide = p.to(Type.F64)
    goal = apply("log", wide)
    tail = apply("sqrt", -goal - apply("log", -math.pi * goal) / 2)
    for _ in range(3):
        scaled = apply("erfcx", tail)
        tail += (apply("log", scaled) - tail * tail - goal) * scaled * (math.sqrt(math.pi) / 2)
    return where(wide.differs(0) & (wide < 0.25), tail, apply("erfinv", 1 - wide)).to(p.type)


@composite("normcdfinv", WIDE_FLOATS)
def _normal_quantile(p: Number) -> Number:
    return (0 - math.sqrt(2) * apply("erfcinv", 2 * p.to(Type.F64))).to(p.type)


@composite("ldexp", FLOATS)
def _scaled(x: Number, exponent: Number) -> Number:
    """The exponent is a whole number, in the type of ``x``."""
    total = apply("max", apply("min", exponent, _WIDEST_SCALE), -_WIDEST_SCALE).to(Type.I32)
    # In three steps, as no one power of two spans the range of a float64.
    third, scaled = total / 3, x.to(Type.F64)
    for step in (total - 2 * third, third, third):
        scaled *= ((step + 1023).to(Type.I64) << 52).bits_as(Type.F64)
    return scaled.to(x.type)


@composite("logb", FLOATS)
def _exponent(x: Number) -> Number:
    size = abs(x.to(Type.F64))
    tiny = size < sys.float_info.min
    biased = (where(tiny, size * 2.0**64, size).bits_as(Type.I64) >> 52).to(x.type)
    exponent = where(tiny, biased - 64, biased) - 1023
    return where(x.equals(0), -math.inf, where(apply("isfinite", x), exponent, abs(x)))


# CUDA's ``__fmul_rn`` and its kin, which are never fused with another operation.


def _apart(x: Number) -> Number:
    """The same number. No compiler fuses across the choice."""
    return where(x.equals(x), x, x.like(math.nan))


@composite("add_rn", FLOATS, numpy=np.add)
def _add_alone(a: Number, b: Number) -> Number:
    return _apart(a) + _apart(b)


@composite("sub_rn", FLOATS, numpy=np.subtract)
def _subtract_alone(a: Number, b: Number) -> Number:
    return _apart(a) - _apart(b)


@composite("mul_rn", FLOATS, numpy=np.multiply)
def _multiply_alone(a: Number, b: Number) -> Number:
    return _apart(a * b)
