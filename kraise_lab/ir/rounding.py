"""Operations that a GPU rounds better than a CPU's libraries do, or clamps.

Each takes ``xp``, which is NumPy or ``jax.numpy``, so that the simulator and XLA share one definition.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kraise_lab.ir.types import Type


def _bits(x: Any) -> Any:
    return x.view(f"i{x.dtype.itemsize}")


def shortened(x: Any, digits: int) -> Any:
    """A float64, rounded to so many significant bits."""
    unit = 1 << 53 - digits
    return (_bits(x) + unit // 2 & -unit).view(np.float64)


def _sum_and_error(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _to_odd(xp: Any, rounded: Any, error: Any) -> Any:
    """Of an inexact result's two neighbours, the one whose last bit is set. That is no tie later on."""
    inexact = (error < 0) | (error > 0)
    bits = _bits(rounded)
    inner = xp.where(inexact & ((error < 0) != xp.signbit(rounded)), bits - 1, bits)
    return xp.where(inexact, inner | 1, bits).view(rounded.dtype)


def fused_multiply_add(xp: Any, a: Any, b: Any, c: Any) -> Any:
    """On float64 it is exact only while no partial product leaves the normal range."""
    if a.dtype != np.float64:
        p, q, r = (x.astype(np.float64) for x in (a, b, c))
        return convert(xp, _to_odd(xp, *_sum_and_error(p * q, r)), Type.of(a.dtype))
    # Every product of halves is exact, so a compiler that fuses one with a sum changes nothing.
    a_high, b_high = shortened(a, 26), shortened(b, 26)
    a_low, b_low = a - a_high, b - b_high
    high, low = _sum_and_error(a_high * b_high, a_high * b_low + a_low * b_high)
    high, low = _sum_and_error(high, low + a_low * b_low)
    total, rest = _sum_and_error(c, high)
    result = total + _to_odd(xp, *_sum_and_error(rest, low))
    plain = xp.where(xp.isinf(c) & xp.isfinite(a) & xp.isfinite(b), c, a * b + c)
    return xp.where(xp.isfinite(result) & (high != 0), result, plain)


def cube_root(xp: Any, cbrt: Callable[[Any], Any], x: Any) -> Any:
    """Exact on a perfect cube, whose root has at most 18 bits."""
    wide = x.astype(np.float64)
    root = cbrt(wide)
    short = shortened(root, 18)
    return xp.where(short * short * short == wide, short, root).astype(x.dtype)


def complementary_error(xp: Any, erfc: Callable[[Any], Any], x: Any) -> Any:
    """In the tail a library's ``erfc`` rounds the square of x, so it is given one whose square is exact."""
    if x.dtype != np.float64:
        return erfc(x)
    in_tail = (x > 0.5) & (x < 30)
    near = xp.where(in_tail, shortened(x, 26), x)
    step = x - near
    area = step * (1 - step * (near - step * (2 * near * near - 1) / 3))
    return erfc(near) - xp.where(in_tail, 2 / np.sqrt(np.pi) * xp.exp(-near * near) * area, 0)


def log_gamma(xp: Any, rough: Callable[[Any], Any], x: Any) -> Any:
    """On float64. A library's loses its relative accuracy round the zeros, where a series keeps it."""
    whole = xp.rint(x)
    t, series = x - whole, 0.0
    for power in range(28, 1, -1):
        series = (series + (-1) ** power * float(_zeta_less_one(power)) / power) * t
    series = (series + (1 - np.euler_gamma)) * t  # lgamma(2 + t)
    steps = math.prod(xp.where(n < whole, x - (whole - n), 1) for n in range(2, 8))
    steps = xp.where(whole < 2, -xp.log1p(t) - xp.log(xp.where(whole < 1, x, 1)), xp.log(steps))
    return xp.where((x > 0) & (x < 8), series + steps, rough(x))


def _zeta_less_one(power: int) -> Any:
    return importlib.import_module("scipy.special").zetac(power)


def convert(xp: Any, x: Any, to: Type) -> Any:
    """C's cast, as a GPU does it."""
    source = Type.of(x.dtype)
    if source.is_float and to.is_integer:
        return _to_integer(xp, x, to)
    if to.is_float and to.size == 2 and source.size > 2 and source is not Type.F32:
        x = _to_odd_single(xp, x)  # The libraries go through float32, and so would round twice.
    return x.astype(to.dtype)


def _to_odd_single(xp: Any, x: Any) -> Any:
    if x.dtype.kind != "f" and x.dtype.itemsize == 8:
        # A float64 holds the upper bits, and one bit that stands for the rest.
        x = xp.where(abs(x.astype(np.float64)) > 2**52, (x >> 11 << 11) | xp.minimum(x & 2047, 1) << 11, x)
    # Thirteen bits are two more than a half has. XLA on a GPU would cancel a cast there and back.
    bits, last = _bits(x.astype(np.float64)), 1 << 53 - 13
    return xp.where(bits & last - 1 != 0, bits & -last | last, bits).view(np.float64).astype(np.float32)


def _to_integer(xp: Any, x: Any, to: Type) -> Any:
    """It clamps, in at least 32 bits. A NaN gives 0, or the top bit alone if either side has 64 bits."""
    word = Type.integer(max(to.bits, 32), to.is_signed)
    least, most = (word.dtype.type(limit) for limit in word.limits)
    top_bit = least if word.is_signed else most - most // 2
    for_nan = top_bit if 8 in (x.dtype.itemsize, word.size) else word.dtype.type(0)
    x = x.astype(np.float32) if x.dtype.itemsize == 2 else x
    whole = x.astype(word.dtype)
    if xp is np:  # XLA clamps by itself.
        whole = np.where(x >= float(int(most) + 1), most, np.where(x <= float(least), least, whole))
    return xp.where(x != x, for_nan, whole).astype(to.dtype)
