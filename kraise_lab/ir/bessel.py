"""Bessel functions of orders 0 and 1, as composites under C's names. They are computed in float64."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from kraise_lab.ir.formulas import Intrinsic, Number, apply, where
from kraise_lab.ir.types import WIDE_FLOATS, Type

_FAR = 25
"""From here on the asymptotic series is accurate."""
_ASYMPTOTIC_TERMS = 20
_FIRST_ORDER = 64
"""Below ``_FAR``, J of this order is lost in rounding."""


def _far_out(order: int, x: Number) -> tuple[Number, Number]:
    """J and Y by Hankel's expansion. Their phase comes from sin(x) and cos(x), so x is never shifted."""
    factors = [(4 * order**2 - (2 * k - 1) ** 2) / (8 * k) for k in range(1, _ASYMPTOTIC_TERMS)]
    terms = np.cumprod([1, *factors]).tolist()
    even, odd, square = x.like(0), x.like(0), 1 / (x * x)
    for k in reversed(range(0, _ASYMPTOTIC_TERMS, 2)):
        even, odd = terms[k] - even * square, terms[k + 1] - odd * square
    odd /= x
    sine, cosine = apply("sin", x), apply("cos", x)
    along, across = (cosine + sine, sine - cosine) if order == 0 else (sine - cosine, -(sine + cosine))
    size = math.pi**-0.5 / apply("sqrt", x)
    return size * (even * along - odd * across), size * (even * across + odd * along)


def _close_in(order: int, x: Number) -> tuple[Number, Number]:
    """J by Miller's recurrence, and Y by Neumann's series of them.

    It runs on J(k) * k! / (x / 2)**k, which cannot overflow, so each sum is gathered by Horner's rule.
    """
    half, zero = x / 2, x.like(0)

    def two_orders_down(
        count: Number, odd: Number, even: Number, whole: Number, series: Number
    ) -> list[Number]:
        k = count.to(x.type)
        if order == 0:
            series = even / k - series * half * half / ((2 * k + 1) * (2 * k + 2))
        else:
            series = odd * (2 * k + 1) / (k * (k + 1)) - series * half * half / ((2 * k + 2) * (2 * k + 3))
        scale = half * half / (2 * k * (2 * k - 1))
        lower = even - odd * half * half / (2 * k * (2 * k + 1))
        return [count - 1, lower, lower - even * scale, (2 * even + whole) * scale, series]

    _, odd, even, whole, series = x.maker.repeat(
        [x.maker.constant(_FIRST_ORDER // 2, Type.I32), zero, x.like(1), zero, zero],
        lambda count, *_: count > 0,
        two_orders_down,
    )
    whole += even
    j0, j1, series = even / whole, odd * half / whole, series * half * half / whole
    logarithm = apply("log", x) + (np.euler_gamma - math.log(2))
    if order == 0:
        return j0, (logarithm * j0 + series) * (2 / math.pi)
    return j1, ((logarithm - 1) * j1 + series * half / 6) * (2 / math.pi) - j0 * (2 / math.pi) / x


def _bessel(kind: str, order: int, x: Number) -> Number:
    size = abs(x.to(Type.F64))
    is_far = size >= _FAR
    far, near = _far_out(order, where(is_far, size, _FAR)), _close_in(order, where(is_far, 1, size))
    value = where(apply("isinf", x), 0, where(is_far, far[kind == "y"], near[kind == "y"]).to(x.type))
    if kind == "y":
        return where(x < 0, math.nan, where(x.equals(0), -math.inf, value))
    return where(apply("signbit", x), -value, value) if order else value


BESSEL = [
    Intrinsic(
        f"{kind}{order}", 1, WIDE_FLOATS, formula=partial(_bessel, kind, order), composite_for=WIDE_FLOATS
    )
    for kind in "jy"
    for order in (0, 1)
]
