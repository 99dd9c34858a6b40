"""``cmath`` in the kernel language. Zeros, infinities and NaNs give what C and Python give."""

import math
from typing import Any

__all__ = [
    *("exp", "log", "log10", "sqrt", "phase", "polar", "isnan", "isinf", "isfinite"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"),
]

_LARGE = 1e15
"""Beside its square a one is lost in any float, and that square still fits a float32."""


def _turned(z: Any) -> Any:
    return complex(-z.imag, z.real)


def _turned_back(z: Any) -> Any:
    return complex(z.imag, -z.real)


def _is_large(z: Any) -> Any:
    return max(abs(z.real), abs(z.imag)) > _LARGE


def _scaling(z: Any) -> Any:
    """A power of four that keeps the size of ``z`` from overflowing, or from being subnormal."""
    return 1 / 16 if _is_large(z) else 2.0**54 if max(abs(z.real), abs(z.imag)) < 1e-30 else 1.0


def _times(size: Any, factor: Any) -> Any:
    """A zero stays one, whatever it is multiplied by."""
    if (size == 0 or factor == 0) and not math.isfinite(size + factor):
        return math.copysign(0.0, size) * math.copysign(1.0, factor)
    return size * factor


def _grown(size: Any, x: Any, share: Any, factor: Any) -> Any:
    """``size * factor``. A size that has overflowed stands for ``share * exp(abs(x))``."""
    if not math.isinf(size):
        return _times(size, factor)
    root = math.exp(0.5 * abs(x))
    return _times(math.copysign(share * root, size), _times(root, factor))


def _cosine_for(size: Any, angle: Any) -> Any:
    """An infinite size stays infinite in one part, though its direction is unknown."""
    return math.copysign(1.0, size) if math.isinf(size) and not math.isfinite(angle) else math.cos(angle)


def rect(r: Any, phi: Any) -> Any:
    return complex(_times(r, _cosine_for(r, phi)), _times(r, math.sin(phi)))


def exp(z: Any) -> Any:
    x, y, size = z.real, z.imag, math.exp(z.real)
    if math.isfinite(x) and not math.isfinite(y):
        return complex(y - y, y - y)
    return complex(_grown(size, x, 1.0, _cosine_for(x, y)), _grown(size, x, 1.0, math.sin(y)))


def cosh(z: Any) -> Any:
    x, y = z.real, z.imag
    real = _grown(math.cosh(x), x, 0.5, _cosine_for(abs(x), y))
    return complex(real, _grown(math.sinh(x), x, 0.5, math.sin(y)))


def sinh(z: Any) -> Any:
    x, y = z.real, z.imag
    real = _grown(math.sinh(x), x, 0.5, _cosine_for(x, y))
    return complex(real, _grown(math.cosh(x), x, 0.5, math.sin(y)))


def tanh(z: Any) -> Any:
    a, b, secant = math.tanh(z.real), math.tan(z.imag), 1 / math.cosh(z.real)
    if z.imag == 0:
        return complex(a, z.imag)
    if math.isinf(z.real):
        return complex(a, math.copysign(0.0, b))
    divisor = 1 + (a * b) ** 2
    return complex(a * (1 + b * b) / divisor, b / divisor * secant * secant)


def cos(z: Any) -> Any:
    return cosh(_turned(z))


def sin(z: Any) -> Any:
    return _turned_back(sinh(_turned(z)))


def tan(z: Any) -> Any:
    return _turned_back(tanh(_turned(z)))


def _log_of_size(z: Any) -> Any:
    if 0.7 < abs(z) < 1.5:
        larger, smaller = max(abs(z.real), abs(z.imag)), min(abs(z.real), abs(z.imag))
        return 0.5 * math.log1p((larger - 1) * (larger + 1) + smaller * smaller)
    scale = _scaling(z)
    return math.log(math.hypot(scale * z.real, scale * z.imag)) - math.log(scale)


def log(z: Any) -> Any:
    return complex(_log_of_size(z), phase(z))


def log10(z: Any) -> Any:
    return complex(_log_of_size(z) / math.log(10.0), phase(z) / math.log(10.0))


def sqrt(z: Any) -> Any:
    if math.isinf(z.imag):
        return complex(math.inf, z.imag)
    scale = _scaling(z)
    x, y = scale * abs(z.real), scale * z.imag
    larger = math.sqrt(0.5 * (x + math.hypot(x, y))) / math.sqrt(scale)
    smaller = abs(z.imag) / (2 * larger) if larger else larger
    real, imag = (larger, smaller) if z.real >= 0 else (smaller, larger)
    return complex(real, math.copysign(imag, z.imag))


# The inverse functions are products of square roots, so that a zero's sign picks the side of a cut.


def acos(z: Any) -> Any:
    x, y = z.real, z.imag
    if _is_large(z):
        return complex(math.atan2(abs(y), x), -math.copysign(_log_of_size(z) + math.log(2.0), y))
    p, q = sqrt(complex(1 - x, -y)), sqrt(complex(1 + x, y))
    real = math.pi / 2 if x == 0 and y != y else 2 * math.atan2(p.real, q.real)
    return complex(real, math.asinh(q.real * p.imag - q.imag * p.real))


def acosh(z: Any) -> Any:
    angle = acos(z)
    return complex(abs(angle.imag), z.imag if z.imag != z.imag else math.copysign(angle.real, z.imag))


def asinh(z: Any) -> Any:
    x, y = z.real, z.imag
    if _is_large(z):
        return complex(math.copysign(_log_of_size(z) + math.log(2.0), x), math.atan2(y, abs(x)))
    p, q = sqrt(complex(1 + y, -x)), sqrt(complex(1 - y, x))
    imag = y if y == 0 and x != x else math.atan2(y, p.real * q.real - p.imag * q.imag)
    return complex(math.asinh(p.real * q.imag - q.real * p.imag), imag)


def atanh(z: Any) -> Any:
    x, y = abs(z.real), z.imag
    if _is_large(z):
        size = math.hypot(0.5 * x, 0.5 * y)
        real = 0.0 if isinf(z) else 0.25 * x / size / size
        imag = math.copysign(math.pi / 2, y) if y == y and (x == x or isinf(z)) else x + y
    elif x == 1 and abs(y) < 1 / _LARGE:
        real = 0.5 * (math.log(2.0) - math.log(abs(y)))
        imag = math.copysign(math.pi / 4, y) if y else y
    else:
        real = x if x == 0 and y != y else 0.25 * math.log1p(4 * x / ((1 - x) ** 2 + y * y))
        imag = 0.5 * math.atan2(2 * y, (1 - x) * (1 + x) - y * y)
    return complex(math.copysign(real, z.real), imag)


def asin(z: Any) -> Any:
    return _turned_back(asinh(_turned(z)))


def atan(z: Any) -> Any:
    return _turned_back(atanh(_turned(z)))


def isnan(z: Any) -> Any:
    return math.isnan(z.real) or math.isnan(z.imag)


def isinf(z: Any) -> Any:
    return math.isinf(z.real) or math.isinf(z.imag)


def isfinite(z: Any) -> Any:
    return math.isfinite(z.real) and math.isfinite(z.imag)


def phase(z: Any) -> Any:
    return math.atan2(z.imag, z.real)


def polar(z: Any) -> Any:
    return abs(z), phase(z)


def log2(z: Any) -> Any:
    natural = log(z)
    return complex(natural.real / math.log(2), natural.imag / math.log(2))


def in_order(a: Any, b: Any, test: Any) -> Any:
    """NumPy's order: by the real parts, and then the imaginary."""
    return test(a.imag, b.imag) if a.real == b.real else test(a.real, b.real) and not (isnan(a) or isnan(b))


def extreme(a: Any, b: Any, wins: Any, keeps_nan: Any) -> Any:
    """NumPy's ``maximum``, ``fmin`` and their kin."""
    if isnan(a if keeps_nan else b):
        return a
    return a if not isnan(b if keeps_nan else a) and wins(a, b) else b
