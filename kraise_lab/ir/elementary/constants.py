"""Constants to more digits than a float holds, and their parts as floats."""

from __future__ import annotations

import math
from decimal import Context
from fractions import Fraction
from functools import cache

from kraise_lab.ir.types import Type

_PI_BITS = 1400
"""Enough to reduce the largest float64 to a quarter turn."""


def _arccotangent(n: int) -> Fraction:
    terms = range(int(_PI_BITS / math.log2(n * n)) + 1)
    unit = 1 << _PI_BITS
    return Fraction(sum((-1) ** k * (unit // ((2 * k + 1) * n ** (2 * k + 1))) for k in terms), unit)


HALF_PI = 8 * _arccotangent(5) - 2 * _arccotangent(239)
LN2 = Fraction(Context(prec=50).ln(2))
LN10 = Fraction(Context(prec=50).ln(10))


@cache
def parts(value: Fraction, type: Type, count: int = 2) -> tuple[float, ...]:
    """Floats that sum to the value, the largest first."""
    first = float(type.dtype.type(float(value)))
    return (first, *parts(value - Fraction(first), type, count - 1)) if count > 1 else (first,)


def short_parts(value: Fraction, type: Type) -> tuple[float, float]:
    """For a value up to 1. The first part is so short that its product with any exponent is exact."""
    unit = 2 ** (16 if type is Type.F32 else 42)
    first = Fraction(round(value * unit), unit)
    return float(first), float(value - first)
