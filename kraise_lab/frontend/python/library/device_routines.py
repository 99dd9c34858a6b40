"""The functions of ``libdevice``, ``fp16`` and ``bf16`` that are written in the kernel language.

Their arguments have C's types already, and their results are converted afterwards.
"""

import math
from typing import Any

from kraise_lab.language import float16, float64, int16, int32, int64, uint32, uint64
from kraise_lab.language.device import libdevice, selp
from kraise_lab.language.symbols import Symbol

_like = Symbol("internal.like")


def sincos(x: Any) -> Any:
    return math.sin(x), math.cos(x)


def sincospi(x: Any) -> Any:
    return _like(libdevice.sinpi(x), x), _like(libdevice.cospi(x), x)


def reciprocal_cube_root(x: Any) -> Any:
    return 1.0 / math.cbrt(x)


def whole_exponent(x: Any) -> Any:
    return selp(math.isnan(x), int32(-(2**31)), int32(libdevice.logb(x)))


def remainder_and_quotient(x: Any, y: Any) -> Any:
    """Of the quotient, the sign and the last three bits."""
    size = abs(float64(y))
    rest = math.fmod(abs(float64(x)), 8 * size)
    quotient = libdevice.rint(rest / size - math.remainder(rest, size) / size)
    bits = selp(math.isnan(quotient), 0, int64(quotient) & 7)
    return math.remainder(x, y), int32(selp((x < 0) != (y < 0), -bits, bits))


# Bessel functions of any whole order


def _upwards(n: Any, x: Any, before: Any, now: Any) -> Any:
    """From orders 0 and 1. That is stable for Y, and for J up to the order x."""
    for k in range(1, n):
        if not math.isfinite(now):
            break
        before, now = now, 2 * k / x * now - before
    return math.nan if n < 0 else before if n == 0 else now


def bessel_y(n: Any, x: Any) -> Any:
    return _upwards(n, float64(x), libdevice.y0(x), libdevice.y1(x))


def bessel_j(n: Any, x: Any) -> Any:
    """Past the order x it is a product of ratios, which are found from a higher order downwards."""
    size = abs(float64(x))
    reached = int64(min(float64(n), size))
    value, ratio = _upwards(reached, size, libdevice.j0(size), libdevice.j1(size)), float64(0)
    if n > 2 * size + 2000:
        value = float64(0)
    elif reached < n:
        for k in range(n + 20 + int64(8 * math.cbrt(n)), reached, -1):
            ratio = size / (2 * k - size * ratio)
            if k <= n:
                value *= ratio
    return -value if n & 1 and math.copysign(1.0, x) < 0 else value


# Integers and bits


def halved_sum(extra: Any, x: Any, y: Any) -> Any:
    return (x + y + extra) >> 1


def product_of_24_bits(x: Any, y: Any) -> Any:
    return (x << 40 >> 40) * (y << 40 >> 40)


def distance_added(x: Any, y: Any, z: Any) -> Any:
    return abs(int64(x) - int64(y)) + z


def chosen_bytes(x: Any, y: Any, selectors: Any) -> Any:
    both, result = uint64(y) << 32 | uint64(x), 0
    for n in (0, 1, 2, 3):
        result |= (both >> 8 * (selectors >> 4 * n & 7) & 255) << 8 * n
    return result


def word_of_double(shift: Any, x: Any) -> Any:
    return x.view(int64) >> shift


def double_of_words(high: Any, low: Any) -> Any:
    return (uint64(high) << 32 | uint64(uint32(low))).view(float64)


def bits_of_half(x: Any) -> Any:
    return selp(math.isnan(x), int16(0x7FFF), float16(x).view(int16))


def half_of_bits(bits: Any) -> Any:
    return bits.view(float16)


# Directed rounding


def difference(add: Any, x: Any, y: Any) -> Any:
    return add(x, -y)


def inverse(divide: Any, x: Any) -> Any:
    return divide(1, x)


def narrowed(to: Any, word: Any, mode: Any, x: Any) -> Any:
    """A conversion to a float. ``word`` is the integer of that float's size."""
    nearest = to(x)
    if isinstance(x, float):
        lost = float64(x) - float64(nearest)
    else:
        low = uint32(x)
        lost = libdevice.dsub_rn(float64(x - low), nearest) + float64(low)
    bits = nearest.view(word)
    outwards = selp(bits < 0, -lost, lost)
    grows = mode != "rz" and (bits < 0) == (mode == "rd")
    return word(bits + selp(grows, int32(outwards > 0), -int32(outwards < 0))).view(to)


def rounded_to_integer(to: Any, rounding: Any, x: Any) -> Any:
    """Unlike a cast, it clamps to a byte too."""
    whole = rounding(x)
    if to.itemsize > 1:
        return to(whole)
    least = -128 if to.kind == "i" else 0
    return min(max(int32(whole), least), least + 255)


# Halves


def ordered_and_unequal(a: Any, b: Any) -> Any:
    return (a < b) | (a > b)


def unless(test: Any, a: Any, b: Any) -> Any:
    return not test(a, b)


def saturated(operation: Any, *operands: Any) -> Any:
    return libdevice.saturatef(operation(*operands))


def rectified(operation: Any, *operands: Any) -> Any:
    result = operation(*operands)
    return selp(result <= 0, _like(0, result), result)


def sign_of_infinity(x: Any) -> Any:
    return int32(x == math.inf) - int32(x == -math.inf)
