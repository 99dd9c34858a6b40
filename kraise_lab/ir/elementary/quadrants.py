"""Reduces an angle of any size to whole quarter turns and what is left over."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.ir.elementary.constants import HALF_PI, parts
from kraise_lab.ir.elementary.floats import (
    Pair,
    bits,
    exact_product,
    exact_sum,
    fma,
    layout,
    ordered_sum,
    pair_product,
)
from kraise_lab.ir.formulas import Number, apply, where
from kraise_lab.ir.types import Type

_HUGE = {Type.F32: 2.0**20, Type.F64: 2.0**40}
"""Up to here, three floats hold enough of π."""
_GUARD_BITS = {Type.F32: 64, Type.F64: 128}
"""The bits after the point that give full precision to the float nearest a multiple of π / 2."""
_DIGIT_BITS = 52


def quarter_turns(size: Number) -> tuple[Number, Pair]:
    """A word whose lowest two bits count them, and the rest, which is at most a little over π / 4."""
    rounder = layout(size).rounder
    first, second, third = parts(-HALF_PI, size.type, 3)
    rounded = fma(size, float(1 / HALF_PI), rounder)
    count = rounded - rounder
    product, product_low = exact_product(count, second)
    high, lost = ordered_sum(fma(count, first, size), product)
    _, rounded, high, low = size.maker.repeat(
        [size, rounded, high, lost + fma(count, third, product_low)],
        lambda pending, *_: pending > _HUGE[size.type],
        lambda pending, *_: [size.like(0), *_reduce_huge(pending)],
    )
    return bits(rounded), (high, low)


def _reduce_huge(size: Number) -> list[Number]:
    """Multiplies by 2 / π one long digit at a time, exactly, and drops whole turns as they appear."""
    form, guard = layout(size), _GUARD_BITS[size.type]
    places = range(1, (form.bias + guard) // _DIGIT_BITS + 2)
    digits = [float((1 << _DIGIT_BITS * place) // HALF_PI % (1 << _DIGIT_BITS)) for place in places]

    def add_digit(index: Number, scaled: Number, count: Number, high: Number, low: Number) -> list[Number]:
        scaled *= 2.0**-_DIGIT_BITS
        for term in exact_product(scaled, _chosen(index, [scaled.like(digit) for digit in digits])):
            high, lost = exact_sum(high, fma(apply("rint", term * 0.25), -4, term))
            whole = apply("rint", high)
            count += whole
            high, low = ordered_sum(high - whole, low + lost)
        return [index + 1, scaled, count, high, low]

    wide = size.to(Type.F64)
    zero = wide.like(0)
    _, _, count, high, low = size.maker.repeat(
        [size.maker.constant(0, Type.I64), wide, zero, zero, zero],
        lambda index, scaled, *_: (index < len(digits)) & (scaled > 2.0**-guard),
        add_digit,
    )
    quarter, quarter_low = parts(HALF_PI, Type.F64)
    high, low = pair_product((high, low), (wide.like(quarter), wide.like(quarter_low)))
    narrow = high.to(size.type)
    return [count.to(size.type) + form.rounder, narrow, (high - narrow.to(Type.F64) + low).to(size.type)]


def _chosen(index: Number, options: Sequence[Number]) -> Number:
    """``options[index]``, by one bit of the index at a time."""
    bit = 1
    while len(options) > 1:
        odd = (index & bit).differs(0)
        couples = [options[start : start + 2] for start in range(0, len(options), 2)]
        options = [where(odd, couple[1], couple[0]) if couple[1:] else couple[0] for couple in couples]
        bit *= 2
    return options[0]
