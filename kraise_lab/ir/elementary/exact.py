"""The functions that never round: C's ``fmod`` and ``nextafter``."""

from __future__ import annotations

import math

from kraise_lab.ir.elementary.floats import bits, fma, layout, with_sign_of
from kraise_lab.ir.formulas import Number, apply, where


def fmod(x: Number, y: Number) -> Number:
    """What a rounded quotient leaves over is always a float, so each step is exact."""
    size, divisor = abs(x), abs(y)
    known = divisor.known
    if known is not None and known >= 1 and math.frexp(known)[0] == 0.5:
        return with_sign_of(x, fma(apply("trunc", size * (1 / known)), -divisor, size))
    leap = 2.0 ** (layout(x).bias - 1)

    def shrink(rest: Number) -> list[Number]:
        multiple = divisor
        for _ in range(2):  # So that the quotient cannot overflow.
            larger = multiple * leap
            multiple = where(abs(rest) > larger, larger, multiple)
        return [fma(-apply("trunc", rest / multiple), multiple, rest)]

    quotient = apply("trunc", size / divisor)
    # A zero divisor or an infinite x gives a NaN here, which ends the loop.
    untouched = where((divisor > 0) & (size < math.inf), size, math.nan)
    first = where((quotient > 0) & (quotient < math.inf), fma(-quotient, divisor, size), untouched)
    (rest,) = x.maker.repeat([first], lambda rest: abs(rest) >= divisor, shrink)
    return with_sign_of(x, where(rest < 0, rest + divisor, rest))


def nextafter(x: Number, y: Number) -> Number:
    word = bits(x)
    neighbour = where((x < y) ^ (x < 0), word + 1, word - 1).bits_as(x.type)
    moved = where(x.equals(0), with_sign_of(y, word.like(1).bits_as(x.type)), neighbour)
    return where((x < y) | (x > y), moved, where(x.equals(y), y, math.nan))
