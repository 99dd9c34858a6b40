"""Powers and roots."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

from kraise_lab.ir.elementary.exponentials import exp_of_pair, moderate_exp2
from kraise_lab.ir.elementary.floats import (
    as_exponent,
    at_least,
    at_most,
    bits,
    exact_product,
    fma,
    layout,
    pair_product,
    with_sign_of,
)
from kraise_lab.ir.elementary.logarithms import log_as_pair, split, widened_log2
from kraise_lab.ir.elementary.polynomials import polynomial
from kraise_lab.ir.formulas import Number, apply, where
from kraise_lab.ir.types import Type

Factor = TypeVar("Factor")

_MOST_FACTORS = 32
_BEYOND_FLOAT32 = 200
"""Two to this power is out of a float32's range."""

# (1 + f)**(-1 / 3), for 1 + f between √½ and √2.
_INVERSE_CUBE_ROOT = (1.0000007, -0.33334303, 0.22207765, -0.17207609, 0.14785352, -0.14129049, 0.093247466)


def power(x: Number, y: Number) -> Number:
    """With a literal base, the logarithm and the choices on the sign fold away."""
    if y.known is not None and (cheap := _literal_power(x, float(y.known))):
        return cheap
    if x.known == 2:
        return apply("exp2", y)
    size, half = abs(x), 0.5 * y
    result = where(size.equals(1) | y.equals(0), 1, _positive_power(size, y))
    whole = apply("trunc", y)
    odd = whole.equals(y) & apply("trunc", half).differs(half)
    result = where(apply("signbit", x) & odd, -result, result)
    return where((x < 0) & (x > -math.inf) & whole.differs(y), math.nan, result)


def _positive_power(size: Number, y: Number) -> Number:
    if size.type is Type.F32:
        exponent = widened_log2(size) * y.to(Type.F64)
        exponent = at_least(at_most(exponent, _BEYOND_FLOAT32), -_BEYOND_FLOAT32)
        factor, scale = moderate_exp2(exponent, Type.F32)
        return (factor * scale).to(Type.F32)
    high, low = log_as_pair(size)
    product, lost = exact_product(high, y)
    return exp_of_pair(product, fma(low, y, lost))


def _literal_power(x: Number, y: float) -> Number | None:
    if y in (0.5, -0.5, 1.5):
        root = where(x.equals(-math.inf), math.inf, abs(apply("sqrt", x)))
        return root if y == 0.5 else 1 / root if y < 0 else root * abs(x)
    if not y.is_integer() or abs(y) > _MOST_FACTORS:
        return None
    count = abs(int(y))
    if y in (0, -1):
        return 1 / x if y else x.like(1)
    if y in (1, 2, 3):
        return _by_squaring(x, count, Number.__mul__)
    if x.type is Type.F32:
        wide = _by_squaring(x.to(Type.F64), count, Number.__mul__)
        return (wide if y > 0 else 1 / wide).to(x.type)
    base = x, x.like(0)
    if y < 0:
        inverse = 1 / x
        base = inverse, fma(-inverse, x, 1) * inverse
    high, low = _by_squaring(base, count, pair_product)
    return where(abs(low) < abs(high), high + low, high)


def _by_squaring(base: Factor, count: int, multiply: Callable[[Factor, Factor], Factor]) -> Factor:
    if count == 1:
        return base
    root = _by_squaring(base, count // 2, multiply)
    square = multiply(root, root)
    return multiply(square, base) if count % 2 else square


def cbrt(x: Number) -> Number:
    """Newton's method, on the inverse root so that nothing is divided."""
    size, rounder = abs(x), layout(x).rounder + layout(x).bias
    exponent, f = split(size)
    rounded = fma(exponent, 1 / 3, rounder)
    spare = fma(rounded - rounder, -3, exponent)
    reduced = (1 + f) * as_exponent(bits(spare + rounder))
    of_spare = where(spare > 0, 2 ** (-1 / 3), where(spare < 0, 2 ** (1 / 3), x.like(1)))
    inverse = polynomial(f, _INVERSE_CUBE_ROOT) * of_spare
    if x.type is Type.F64:
        inverse = fma(fma(-reduced * inverse, inverse * inverse, 1), inverse * (1 / 3), inverse)
    slope = inverse * inverse
    root = reduced * slope
    square, square_low = exact_product(root, root)
    root = fma(fma(-square_low, root, fma(-square, root, reduced)), slope * (1 / 3), root)
    return where((size > 0) & (size < math.inf), with_sign_of(x, root * as_exponent(bits(rounded))), x)


def hypot(x: Number, y: Number) -> Number:
    a, b = abs(x), abs(y)
    if x.type is Type.F32:
        length = _length(a.to(Type.F64), b.to(Type.F64)).to(x.type)
    else:
        ordered = a > b
        large, small = where(ordered, a, b), where(ordered, b, a)
        huge, tiny, up, down = large > 2.0**400, large < 2.0**-400, x.like(2.0**600), x.like(2.0**-600)
        scale = where(huge, down, where(tiny, up, 1))
        length = _refined_length(large * scale, small * scale) * where(huge, up, where(tiny, down, 1))
    return where(a.equals(math.inf) | b.equals(math.inf), math.inf, length)


def _length(a: Number, b: Number) -> Number:
    return apply("sqrt", fma(a, a, b * b))


def _refined_length(large: Number, small: Number) -> Number:
    """A step of Newton's method, so that a whole length is exact even where its square is not."""
    rough = _length(large, small)
    (side, side_low), (square, square_low) = exact_product(large, large), exact_product(rough, rough)
    shortfall = fma(small, small, side - square) + (side_low - square_low)
    return where(rough > 0, rough + shortfall / (2 * rough), rough)
