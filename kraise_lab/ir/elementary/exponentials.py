"""Exponentials. Each splits its result into a whole power of two and a factor near 1."""

from __future__ import annotations

import math

from kraise_lab.ir.elementary.constants import LN2, parts
from kraise_lab.ir.elementary.floats import (
    Pair,
    as_exponent,
    at_least,
    at_most,
    bits,
    fma,
    layout,
    ordered_fma,
    ordered_sum,
)
from kraise_lab.ir.elementary.polynomials import polynomial
from kraise_lab.ir.formulas import Number, where
from kraise_lab.ir.types import Type

# (exp(r) - 1 - r) / r**2, for |r| <= log(2) / 2.
_EXP = {
    Type.F32: (0.49999994, 0.16666521, 0.04166826, 0.008368687, 0.0013821848),
    Type.F64: (
        0.5000000000000011, 0.16666666666666463, 0.04166666666652863, 0.008333333333471294,
        0.0013888888943771084, 0.00019841269544938563, 2.48014930800577e-05, 2.7557558947025874e-06,
        2.76302318560827e-07, 2.5007247904154893e-08,
    ),
}  # fmt: skip
# The same, fitted to the error of exp(r) - 1.
_EXPM1 = {
    Type.F32: (0.5, 0.16666666, 0.041666493, 0.008333547, 0.0013932318, 0.00019761012),
    Type.F64: (
        0.5, 0.16666666666666677, 0.041666666666666685, 0.008333333333321738, 0.0013888888888889512,
        0.0001984126988547787, 2.4801587291077015e-05, 2.755724505471827e-06, 2.7557317987854513e-07,
        2.5108706916568333e-08, 2.0897552847160136e-09,
    ),
}  # fmt: skip
# (2**r - 1) / r, for |r| <= 1 / 2.
_EXP2 = {
    Type.F32: (0.6931472, 0.24022648, 0.0555036, 0.009618504, 0.0013390802, 0.00015327193),
    Type.F64: (
        0.6931471805599453, 0.24022650695910108, 0.05550410866482172, 0.009618129107601608,
        0.001333355814654686, 0.00015403530449025835, 1.5252733633125621e-05, 1.3215438844602473e-06,
        1.0178160494843346e-07, 7.073230954269298e-09, 4.4387832797271487e-10,
    ),
}  # fmt: skip


def doublings(x: Number, bias: int) -> tuple[Number, Number]:
    """The whole number nearest x / log(2), and a word whose lowest bits hold that number plus the bias."""
    rounder = layout(x).rounder + bias
    rounded = fma(x, float(1 / LN2), rounder)
    return rounded - rounder, bits(rounded)


def left_over(x: Number, count: Number) -> Pair:
    """x - count * log(2)."""
    high, low = parts(-LN2, x.type)
    return fma(count, high, x), count * low


def _reach(x: Number) -> int:
    """Two to this power is far out of range, yet is the product of two normal floats."""
    return 2 * (layout(x).bias - 3)


def _clamped(x: Number, limit: float) -> Number:
    return at_least(at_most(x, limit), -limit)


def _scaled(factor: Number, twice_biased: Number) -> Number:
    """In two steps, so that overflow and subnormal results come of themselves."""
    half = twice_biased >> 1
    return factor * as_exponent(half) * as_exponent(twice_biased - half)


def exp(x: Number) -> Number:
    x = _clamped(x, _reach(x) * math.log(2))
    count, word = doublings(x, 2 * layout(x).bias)
    high, low = parts(-LN2, x.type)
    r = fma(count, low, fma(count, high, x))
    return _scaled(fma(fma(polynomial(r, _EXP[x.type]), r, 1), r, 1), word)


def exp_of_pair(x: Number, correction: Number) -> Number:
    """So little is lost before the last rounding that a result which a float can hold is exact."""
    limit = _reach(x) * math.log(2)
    correction, x = where(abs(x) < limit, correction, 0), _clamped(x, limit)
    count, word = doublings(x, 2 * layout(x).bias)
    high, low = left_over(x, count)
    r, low = ordered_sum(high, low + correction)
    lead, lost = ordered_sum(x.like(1), r)
    return _scaled(lead + fma(r * r, polynomial(r, _EXP[x.type]), fma(low, lead, lost)), word)


def _exp2_apart(x: Number, bias: int, precision: Type) -> tuple[Number, Number]:
    rounder = layout(x).rounder + bias
    rounded = x + rounder
    r = x - (rounded - rounder)
    return fma(polynomial(r, _EXP2[precision]), r, 1), bits(rounded)


def exp2(x: Number) -> Number:
    return _scaled(*_exp2_apart(_clamped(x, _reach(x)), 2 * layout(x).bias, x.type))


def moderate_exp2(x: Number, precision: Type) -> tuple[Number, Number]:
    """Two numbers whose product is 2**x, which must be a normal float."""
    factor, word = _exp2_apart(x, layout(x).bias, precision)
    return factor, as_exponent(word)


def expm1(x: Number) -> Number:
    """It works on half the result, because the power of two may overflow where the result does not."""
    form = layout(x)
    inside = at_least(at_most(x, (form.bias + 1.25) * math.log(2)), -form.fraction_bits)
    count, word = doublings(inside, form.bias - 1)
    high, low = left_over(inside, count)
    r, scale = high + low, as_exponent(word)
    tail = fma(r * r, polynomial(r, _EXPM1[x.type]), low)
    start, start_lost = ordered_sum(scale, x.like(-0.5))
    lead, lost = ordered_fma(scale, high, start)
    return where(abs(x) < form.epsilon / 4, x, 2 * (lead + fma(scale, tail, lost + start_lost)))
