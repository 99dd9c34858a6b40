"""Logarithms. Each splits its argument into 2**exponent * (1 + f), with 1 + f between √½ and √2."""

from __future__ import annotations

import math
from fractions import Fraction

from kraise_lab.ir.elementary.constants import LN2, LN10, parts, short_parts
from kraise_lab.ir.elementary.floats import (
    Pair,
    bits,
    exact_product,
    exact_sum,
    fma,
    layout,
    ordered_fma,
    ordered_sum,
)
from kraise_lab.ir.elementary.polynomials import polynomial
from kraise_lab.ir.formulas import Number, where
from kraise_lab.ir.types import Type

# (log(1 + f) - f + f**2 / 2) / f**3, for float32.
_DIRECT = (0.3333333, -0.2500082, 0.20001239, -0.16623394, 0.14201677, -0.1315996, 0.1276149, -0.07634233)
# (2 * atanh(s) / s - 2) / s**2 in s**2, where s = f / (2 + f).
_BY_QUOTIENT = (
    0.6666666666666734, 0.39999999999416586, 0.2857142874203929, 0.22222198604191704, 0.18183562886441854,
    0.15314084030325864, 0.1479564188161982,
)  # fmt: skip
# (2 * atanh(u / 2) - u - u**3 / 12) / u**5 in u**2, where u = 2 * s.
_EXTENDED = (
    0.012500000000000705, 0.00223214285703904, 0.0004340277835913169, 8.877824400826735e-05,
    1.878266236529298e-05, 4.045662299592589e-06, 1.0067934228404465e-06,
)  # fmt: skip
# 2 * atanh(s) / (s * log(2)) in s**2, to 37 bits.
_BINARY = (2.885390081790146, 0.9617966732783726, 0.5770835957948551, 0.41167209992802, 0.3407412141739166)


def split(x: Number, normal: bool = False) -> tuple[Number, Number]:
    """The exponent and f of a positive number. Say ``normal`` if it cannot be subnormal."""
    form = layout(x)
    offset = x.like(form.rounder + form.bias)
    if not normal:
        tiny = x < 2.0 ** (1 - form.bias)
        x = where(tiny, x * 2.0**form.fraction_bits, x)
        offset = where(tiny, form.rounder + form.bias + form.fraction_bits, offset)
    least = bits(x.like(math.sqrt(0.5)))
    moved = bits(x) + (bits(x.like(1)) - least)
    exponent = (moved >> form.fraction_bits | bits(x.like(form.rounder))).bits_as(x.type) - offset
    return exponent, ((moved & (1 << form.fraction_bits) - 1) + least).bits_as(x.type) - 1


def _beyond_first_term(f: Number, extra: Number) -> Number:
    """log(1 + f) - f + extra."""
    if f.type is Type.F32:
        return fma(fma(polynomial(f, _DIRECT), f, -0.5) * f, f, extra)
    s, half = f / (2 + f), 0.5 * f
    square = s * s
    return fma(-half, f, fma(s, fma(square, polynomial(square, _BY_QUOTIENT), half * f), extra))


def _with_edges(x: Number, logarithm: Number) -> Number:
    return where(x > 0, where(x < math.inf, logarithm, x), where(x.equals(0), -math.inf, x.like(math.nan)))


def log(x: Number) -> Number:
    exponent, f = split(x)
    high, low = short_parts(LN2, x.type)
    return _with_edges(x, fma(exponent, high, f + _beyond_first_term(f, exponent * low)))


def log1p(x: Number) -> Number:
    total, lost = exact_sum(x.like(1), x)
    exponent, f = split(total, normal=True)
    near = exponent.equals(0)
    f, correction = where(near, x, f), where(near, 0, lost / total)
    high, low = short_parts(LN2, x.type)
    lead, lost = ordered_sum(exponent * high, f)
    logarithm = lead + _beyond_first_term(f, fma(exponent, low, correction + lost))
    return where(x.equals(0), x, _with_edges(total, logarithm))


def _in_base(log_of_base: Fraction, x: Number) -> Number:
    exponent, f = split(x)
    factor, factor_low = parts(1 / log_of_base, x.type)
    product, low = exact_product(f, factor)
    low = fma(f, factor_low, low)
    if log_of_base != LN2:
        step, step_low = short_parts(LN2 / log_of_base, x.type)
        exponent, low = exponent * step, fma(exponent, step_low, low)
    lead, lost = ordered_sum(exponent, product)
    return _with_edges(x, lead + fma(_beyond_first_term(f, x.like(0)), factor, low + lost))


def log2(x: Number) -> Number:
    return _in_base(LN2, x)


def log10(x: Number) -> Number:
    return _in_base(LN10, x)


def _exponent_with_edges(size: Number, exponent: Number) -> Number:
    return where(size.equals(0), -math.inf, where(size < math.inf, exponent, size))


def widened_log2(size: Number) -> Number:
    """Of a float32 that is not negative, as a float64 that is good to 37 bits."""
    exponent, f = split(size)
    f = f.to(Type.F64)
    s = f / (2 + f)
    return fma(s, polynomial(s * s, _BINARY), _exponent_with_edges(size, exponent).to(Type.F64))


def log_as_pair(size: Number) -> Pair:
    """Of a float64 that is not negative, good to 64 bits."""
    exponent, f = split(size)
    half = 0.5 * f
    inverse = 1 / (1 + half)
    u = f * inverse
    u_low = fma(-u, half, f - u) * inverse
    square, square_low = exact_product(u, u)
    cube, cube_low = exact_product(square, u)
    twelfth, twelfth_low = parts(Fraction(1, 12), size.type)
    rest = polynomial(square, _EXTENDED)
    factor, factor_low = ordered_fma(square, rest, size.like(twelfth))
    high, low = ordered_fma(cube, factor, u)
    low = fma(cube, factor_low + fma(square_low, rest, twelfth_low), low)
    low = fma(fma(square_low, u, cube_low), factor, low)
    # The slope of 2 * atanh(u / 2), as a series.
    low = fma(u_low, polynomial(square, (1, 1 / 4, 1 / 16)), low)
    step, step_low = short_parts(LN2, size.type)
    high, lost = ordered_sum(exponent * step, high)
    return _exponent_with_edges(size, high), fma(exponent, step_low, low + lost)
