"""The inverse trigonometric functions."""

from __future__ import annotations

from kraise_lab.ir.elementary.constants import HALF_PI, parts
from kraise_lab.ir.elementary.floats import fma, ordered_sum, with_sign_of
from kraise_lab.ir.elementary.polynomials import polynomial
from kraise_lab.ir.formulas import Number, apply, where
from kraise_lab.ir.types import Type

# (atan(t) - t) / t**3 in t**2, for |t| <= 1.
_ARCTANGENT = {
    Type.F32: (
        -0.33333153, 0.19993767, -0.14211003, 0.10665786, -0.07551725, 0.043205846, -0.016364107,
        0.0029197135,
    ),
    Type.F64: (
        -0.3333333333333307, 0.19999999999951754, -0.1428571428258816, 0.11111111007340602,
        -0.0909090700773464, 0.07692279887873213, -0.06666404413273355, 0.058805297423916124,
        -0.05253526474765654, 0.047223473059748194, -0.04219240830550075, 0.03664310534490925,
        -0.02990566373680134, 0.02198697881701828, -0.01390248734943658, 0.007197822029269741,
        -0.002885576834185691, 0.0008315479932875306, -0.00015220862980647922, 1.3229750323170254e-05,
    ),
}  # fmt: skip
# (asin(t) - t) / t**3 in t**2, for |t| <= 1 / 2.
_ARCSINE = {
    Type.F32: (0.16666754, 0.07495253, 0.045475926, 0.024152664, 0.042210903),
    Type.F64: (
        0.16666666666665386, 0.07500000000342436, 0.04464285682390154, 0.030381959316273438,
        0.02237175384138772, 0.017359766796128304, 0.01388463718024673, 0.012173045924490184,
        0.006511788956890075, 0.019571511420080095, -0.016290529188002095, 0.03195665610705409,
    ),
}  # fmt: skip


def _arctangent_after(quarters: Number, t: Number) -> Number:
    """So many quarter turns, plus atan(t)."""
    high, low = parts(HALF_PI, t.type)
    square = t * t
    return fma(quarters, high, t + fma(t * square, polynomial(square, _ARCTANGENT[t.type]), quarters * low))


def atan(x: Number) -> Number:
    size = abs(x)
    steep = size > 1
    return with_sign_of(x, _arctangent_after(where(steep, 1, x.like(0)), where(steep, -1 / size, size)))


def atan2(y: Number, x: Number) -> Number:
    rise, run, leftward = abs(y), abs(x), apply("signbit", x)
    steep = rise > run
    small, large = where(steep, run, rise), where(steep, rise, run)
    # Two zeros have the slope 0, and two infinities the slope 1.
    large = where(large.equals(0), 1, large)
    slope = where(small.equals(large), 1, small / large)
    quarters = where(steep, 1, where(leftward, 2, x.like(0)))
    return with_sign_of(y, _arctangent_after(quarters, where(steep ^ leftward, -slope, slope)))


def _halved(size: Number) -> tuple[Number, Number, Number]:
    """Whether asin(size) is π / 2 - 2 * asin(t) and not asin(t); then t, and its square."""
    far = size > 0.5
    square = where(far, fma(size, -0.5, 0.5), size * size)
    return far, where(far, apply("sqrt", square), size), square


def _arcsine_after(quarters: Number, multiple: Number, square: Number) -> Number:
    """So many quarter turns, plus k * asin(t), given k * t and the square of t."""
    high, low = parts(HALF_PI, square.type)
    lead, lost = ordered_sum(quarters * high, multiple)
    return lead + fma(multiple * square, polynomial(square, _ARCSINE[square.type]), fma(quarters, low, lost))


def asin(x: Number) -> Number:
    far, t, square = _halved(abs(x))
    return with_sign_of(x, _arcsine_after(where(far, 1, x.like(0)), where(far, -2 * t, t), square))


def acos(x: Number) -> Number:
    far, t, square = _halved(abs(x))
    quarters = where(far, where(x < 0, 2, x.like(0)), 1)
    return _arcsine_after(quarters, where(far, with_sign_of(x, 2 * t), -x), square)
