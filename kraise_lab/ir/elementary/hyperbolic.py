"""The hyperbolic functions and their inverses."""

from __future__ import annotations

import math

from kraise_lab.ir.elementary.exponentials import doublings, left_over, moderate_exp2
from kraise_lab.ir.elementary.floats import as_exponent, at_most, fma, layout, ordered_sum, with_sign_of
from kraise_lab.ir.elementary.polynomials import polynomial
from kraise_lab.ir.formulas import Number, apply, where
from kraise_lab.ir.types import Type

_TANH_NEAR = 0.7
_TANH_FLAT = 20
_FAR = 2.0**60
"""Beyond it, adding 1 changes no float."""

# (tanh(x) - x) / x**3 in x**2, for |x| <= _TANH_NEAR.
_TANH = {
    Type.F32: (-0.3333319, 0.13329132, -0.05355996, 0.020094316, -0.005140439),
    Type.F64: (
        -0.3333333333333309, 0.1333333333329893, -0.05396825395145567, 0.021869488123810815,
        -0.008863229579530185, 0.0035920731348969806, -0.001455494565379707, 0.0005885792864263641,
        -0.00023483933757621376, 8.812642895458114e-05, -2.706885180124444e-05, 4.800798043926075e-06,
    ),
}  # fmt: skip
# (sinh(r) - r) / r**3 in r**2, for |r| <= log(2) / 2.
_SINH = {
    Type.F32: (0.16666667, 0.008333175, 0.00019974106),
    Type.F64: (
        0.16666666666666677, 0.008333333333321383, 0.0001984126988683084, 2.7557243430663896e-06,
        2.5109330579818788e-08,
    ),
}  # fmt: skip
# (cosh(r) - 1) / r**2 in r**2, on the same interval.
_COSH = {
    Type.F32: (0.5, 0.04166646, 0.001393543),
    Type.F64: (
        0.5, 0.041666666666666685, 0.0013888888888873283, 2.480158734920188e-05, 2.7557251820020513e-07,
        2.0921769841481043e-09,
    ),
}  # fmt: skip


def _half_sum(size: Number, sign: int) -> Number:
    """(exp(size) + sign * exp(-size)) / 2, by the addition theorem at a multiple of log(2).

    It works on a quarter of the result, so that only the last step can overflow.
    """
    form = layout(size)
    size = at_most(size, (form.bias + 2.25) * math.log(2))
    count, word = doublings(size, form.bias - 3)
    high, low = left_over(size, count)
    rising = as_exponent(word)
    falling = where(count < 64, as_exponent(2 * (form.bias - 3) - word), 0)
    falling = falling if sign > 0 else -falling
    (value, lost), slope = ordered_sum(rising, falling), rising - falling
    r = high + low
    square = r * r
    odd = fma(r * square, polynomial(square, _SINH[r.type]), low)
    even = square * polynomial(square, _COSH[r.type])
    return 4 * (value + fma(slope, high, fma(value, even, fma(slope, odd, lost))))


def sinh(x: Number) -> Number:
    size = abs(x)
    return where(size < layout(x).epsilon, x, with_sign_of(x, _half_sum(size, -1)))


def cosh(x: Number) -> Number:
    return _half_sum(abs(x), 1)


def tanh(x: Number) -> Number:
    size = at_most(abs(x), _TANH_FLAT)
    square = size * size
    near = fma(size * square, polynomial(square, _TANH[x.type]), size)
    far = 1 - 2 / fma(*moderate_exp2(size * (2 / math.log(2)), x.type), 1)
    return with_sign_of(x, where(size < _TANH_NEAR, near, far))


def _log_of_double_if_far(size: Number, excess: Number) -> Number:
    """log(1 + excess), or log(2 * size) where the excess might have overflowed."""
    far = size > _FAR
    return apply("log1p", where(far, size, excess)) + where(far, math.log(2), size.like(0))


def asinh(x: Number) -> Number:
    size = abs(x)
    excess = fma(size, size / (1 + apply("sqrt", fma(size, size, 1))), size)
    return with_sign_of(x, _log_of_double_if_far(size, excess))


def acosh(x: Number) -> Number:
    above = x - 1
    return where(
        x < 1, math.nan, _log_of_double_if_far(x, above + apply("sqrt", fma(above, above, 2 * above)))
    )


def atanh(x: Number) -> Number:
    size = abs(x)
    twice = 2 * size
    logarithm = apply("log1p", fma(twice, size / (1 - size), twice))
    return where(size > 1, math.nan, with_sign_of(x, 0.5 * logarithm))
