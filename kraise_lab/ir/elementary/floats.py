"""What the formulas need to know of float32 and float64, and arithmetic that keeps its rounding errors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from kraise_lab.ir.formulas import Number, Operand, apply, where
from kraise_lab.ir.types import Type

Pair: TypeAlias = tuple[Number, Number]
"""A number in twice the precision, as the sum of a high part and a low one."""


@dataclass(frozen=True)
class Layout:
    fraction_bits: int
    bias: int
    word: Type
    """Unsigned, since not every CPU can shift a vector of signed 64-bit integers."""

    @property
    def rounder(self) -> float:
        """Adding it rounds a small number to a whole one, which is left in the sum's lowest bits."""
        return 1.5 * 2.0**self.fraction_bits

    @property
    def epsilon(self) -> float:
        return 2.0**-self.fraction_bits


_LAYOUTS = {Type.F32: Layout(23, 127, Type.U32), Type.F64: Layout(52, 1023, Type.U64)}


def layout(x: Number) -> Layout:
    return _LAYOUTS[x.type]


def bits(x: Number) -> Number:
    return x.bits_as(layout(x).word)


def as_exponent(word: Number) -> Number:
    """The power of two whose biased exponent is in the word's lowest bits."""
    type = Type.F32 if word.type is Type.U32 else Type.F64
    return (word << _LAYOUTS[type].fraction_bits).bits_as(type)


def fma(a: Operand, b: Operand, c: Operand) -> Number:
    return apply("fma", a, b, c)


def with_sign_of(sign: Number, size: Number) -> Number:
    return apply("copysign", size, sign)


def at_most(x: Number, limit: float) -> Number:
    """Unlike ``min``, it keeps a NaN."""
    return where(x > limit, limit, x)


def at_least(x: Number, limit: float) -> Number:
    return where(x < limit, limit, x)


def exact_product(a: Number, b: Operand) -> Pair:
    product = a * b
    return product, fma(a, b, -product)


def exact_sum(a: Number, b: Number) -> Pair:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def ordered_sum(large: Number, small: Number) -> Pair:
    """Exact if ``large`` is the larger, or is any multiple of the last place of ``small``."""
    total = large + small
    return total, (large - total) + small


def ordered_fma(a: Number, b: Operand, large: Number) -> Pair:
    """Nearly exact if the product is less than half of ``large``."""
    total = fma(a, b, large)
    return total, fma(a, b, large - total)


def pair_product(a: Pair, b: Pair) -> Pair:
    high, low = exact_product(a[0], b[0])
    return high, fma(a[0], b[1], fma(a[1], b[0], low))


def pair_quotient(a: Pair, b: Pair) -> Number:
    inverse = 1 / b[0]
    rough = a[0] * inverse
    return fma(fma(-rough, b[1], fma(-rough, b[0], a[0]) + a[1]), inverse, rough)
