"""The gamma function and its logarithm. They are computed in float64."""

from __future__ import annotations

import math

import numpy as np

from kraise_lab.ir.elementary.floats import (
    at_most,
    exact_product,
    exact_sum,
    fma,
    ordered_sum,
    pair_product,
    pair_quotient,
)
from kraise_lab.ir.elementary.logarithms import log_as_pair
from kraise_lab.ir.elementary.polynomials import polynomial
from kraise_lab.ir.formulas import Number, apply, where
from kraise_lab.ir.types import Type

_OUT_OF_RANGE = {Type.F32: 50, Type.F64: 200}
"""Gamma overflows above this even number, and underflows below its negative."""
_STIRLING_START = 8

# (1 / gamma(1 + t) - 1) / t, for |t| <= 1 / 2.
_RECIPROCAL = {
    Type.F32: (
        0.5772156634134741, -0.6558781073554941, -0.04200253994822072, 0.1665399858716544,
        -0.04219929663983096, -0.009638443752336481, 0.007228854947085528, -0.0010871132077788115,
        -0.00024060731109220643,
    ),
    Type.F64: (
        0.5772156649015329, -0.6558780715202539, -0.04200263503409623, 0.16653861138229356,
        -0.04219773455548858, -0.009621971527946357, 0.00721894324527681, -0.0011651675907368496,
        -0.00021524165593217654, 0.00012805027245910426, -2.0134989744595408e-05, -1.2504434216458779e-06,
        1.1335971839883006e-06, -2.057747343468315e-07, 4.838967508350594e-09, 5.201543766791492e-09,
    ),
}  # fmt: skip
# (lgamma(2 + t) - (1 - Euler's constant) * t) / t**2, for |t| <= 1 / 2.
_LOGARITHM = {
    Type.F32: (
        0.32246703443042735, -0.0673522873545834, 0.020580741359414317, -0.007386083496322227,
        0.0028916757063253396, -0.0011863658306048095, 0.0005016903347596766, -0.0002528883022803382,
        0.0001222042719683209,
    ),
    Type.F64: (
        0.3224670334241132, -0.0673523010531981, 0.020580808427788193, -0.0073855510286719266,
        0.002890510330485689, -0.001192753911856306, 0.0005096695329103947, -0.0002231547535065143,
        9.945737128676076e-05, -4.4926321686936274e-05, 2.0508657399080726e-05, -9.438641624624184e-06,
        4.36590207730403e-06, -2.044262130996703e-06, 9.885591851683463e-07, -4.3162155637310767e-07,
        1.4224345556891698e-07, -1.3312420797823727e-07, 1.1451065544756983e-07,
    ),
}  # fmt: skip
# x * (lgamma(x) - (x - 1 / 2) * log(x) + x - log(2 * π) / 2) in 1 / x**2, from _STIRLING_START on.
_STIRLING = {
    Type.F32: (0.08333327391853118, -0.002762479905037862),
    Type.F64: (
        0.0833333333333331, -0.002777777777363121, 0.0007936505778128136, -0.0005951898556245278,
        0.0008364686744782876, -0.0016336509867457647,
    ),
}  # fmt: skip
# (sin(π * t) / (π * t) - 1) / t**2 in t**2, for |t| <= 1 / 2.
_SINC = (
    -1.6449340668482264, 0.8117424252833462, -0.19075182412167538, 0.026147847807944345,
    -0.0023460809133102503, 0.00014842791668832656, -6.972267633394079e-06, 2.451836523803786e-07,
)  # fmt: skip


def tgamma(x: Number) -> Number:
    """By the recurrence from gamma(1 + t). Its product is kept as a pair, so factorials are exact."""
    wide, limit = x.to(Type.F64), _OUT_OF_RANGE[x.type]
    # Moving by an even number keeps the sign of the zero that results.
    inside = where(wide < -limit, fma(apply("floor", wide * 0.5), -2, wide) - limit, at_most(wide, limit))
    whole = apply("rint", inside)
    t, rising = inside - whole, whole > 0
    # The product may overflow where the result does not.
    scale = where(abs(inside) > 100, 2.0**-400, wide.like(1))

    def multiply(count: Number, factor: Number, high: Number, low: Number) -> list[Number]:
        product, lost = exact_product(high, factor)
        return [count - 1, factor + 1, product, fma(low, factor, lost)]

    _, _, high, low = x.maker.repeat(
        [where(rising, whole - 1, 1 - whole), where(rising, t + 1, inside), scale, wide.like(0)],
        lambda count, *_: count > 0,
        multiply,
    )
    above = where(rising, high, 1), where(rising, low, 0)
    below = where(rising, 1, high), where(rising, 0, low)
    reciprocal = ordered_sum(wide.like(1), t * polynomial(t, _RECIPROCAL[x.type]))
    result = pair_quotient(above, pair_product(below, reciprocal)) * where(rising, 1 / scale, scale)
    result = where(t.equals(0) & (wide < 0), math.nan, result)
    return where(abs(wide) < 2.0**-60, 1 / wide, result).to(x.type)


def lgamma(x: Number) -> Number:
    """Round its zeros, which lie below -2, only the absolute error is small."""
    wide = x.to(Type.F64)
    size, reflected = abs(wide), wide < -0.5
    direct = _log_gamma(where(reflected, size, wide), x.type)
    t = abs(wide - apply("rint", wide))
    square = t * t
    sine = fma(t * square, polynomial(square, _SINC), t)
    result = where(reflected, -apply("log", size * sine) - direct, direct)
    pole = (wide <= 0) & t.equals(0)
    return where(pole | (size > 2.0**1015), math.inf, result).to(x.type)


def _log_gamma(x: Number, precision: Type) -> Number:
    """From -1 / 2 on. The recurrence from lgamma(2 + t) shares one logarithm with Stirling's series."""
    far = x >= _STIRLING_START
    near = where(far, 2, x)
    whole = apply("rint", near)
    t = near - whole
    _, product = x.maker.repeat(
        [near - 1, where(whole < 1, abs(fma(x, x, x)), where(whole < 2, x, 1))],
        lambda factor, _: factor > t + 1.5,
        lambda factor, product: [factor - 1, product * factor],
    )
    high, low = log_as_pair(where(far, x, product))
    sign = where(whole < 2, -1, x.like(1))
    linear, linear_low = exact_product(t, 1 - np.euler_gamma)
    lead, lost = exact_sum(sign * high, linear)
    recurred = lead + fma(t * t, polynomial(t, _LOGARITHM[precision]), fma(sign, low, lost + linear_low))
    inverse = 1 / x
    series = fma(
        inverse, polynomial(inverse * inverse, _STIRLING[precision]), (math.log(2 * math.pi) - 1) / 2
    )
    return where(far, fma(x - 0.5, high - 1, fma(x - 0.5, low, series)), recurred)
