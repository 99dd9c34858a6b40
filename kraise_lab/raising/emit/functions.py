"""The math functions for which XLA's own are more than a few ulps out, and ``fma``.

None of this code is differentiated: ``derivatives.SMOOTH`` gives the slopes.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from kraise_lab.ir import rounding
from kraise_lab.raising.emit import scalars
from kraise_lab.raising.emit.disguises import hidden

_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
"""Of the logarithm of the gamma function, in odd powers of 1 / x, highest first."""
_SHIFT = 12
"""From here up, that series is good to the last bit of a float64."""
_FACTORIALS = np.array([float(math.factorial(n)) for n in range(171)])


def _in_at_least(dtype: Any, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: function(x.astype(jnp.promote_types(x.dtype, dtype))).astype(x.dtype)


def _half_exponentials(x: Any) -> tuple[Any, Any]:
    """Half of e to the power of plus and minus |x|. The first is finite for a little longer than exp is."""
    whole, root = lax.exp(abs(x)), hidden(lax.exp(abs(x) / 2))
    return jnp.where(abs(x) < 80, whole / 2, hidden(root / 2) * root), 0.5 / hidden(whole)


def _sinh(x: Any) -> Any:
    return jnp.where(abs(x) < 1, lax.sinh(x), jnp.copysign(lax.sub(*_half_exponentials(x)), x))


def _log1p(x: Any) -> Any:
    if x.dtype != np.float64:
        return lax.log1p(x)
    total = hidden(1 + x)
    return jnp.where((abs(x) > 0.25) & (abs(x) < 1), lax.log(total) + (x - (total - 1)) / total, lax.log1p(x))


def _atanh(x: Any) -> Any:
    return (_log1p(x) - _log1p(-x)) / 2 if x.dtype == np.float64 else lax.atanh(x)


def _erfc(x: Any) -> Any:
    return rounding.complementary_error(jnp, _in_at_least(np.float64, lax.erfc), x)


def _lgamma(x: Any) -> Any:
    if x.dtype == np.float64:
        return rounding.log_gamma(jnp, lax.lgamma, x)
    return jnp.where((x == 1) | (x == 2), 0, _in_at_least(np.float64, lax.lgamma)(x))


def _erfinv(x: Any) -> Any:
    """In the tails, one step of Newton's method."""
    rough = lax.erf_inv(abs(x))
    step = (lax.erfc(rough) - hidden(1 - abs(x))) * lax.exp(rough * rough) * (math.sqrt(math.pi) / 2)
    return jnp.copysign(jnp.where((abs(x) > 0.5) & (abs(x) < 1), rough + step, rough), x)


def _positive_gamma(x: Any) -> Any:
    """Stirling's series, at an argument that is first moved up if it is small."""
    is_small = x < _SHIFT
    z = hidden(jnp.where(is_small, x + _SHIFT, jnp.minimum(x, 200)))
    lost = jnp.where(is_small, x - hidden(z - _SHIFT), 0)
    series = jnp.polyval(np.array(_STIRLING), 1 / (z * z)) / z + lost * (lax.log(z) - 0.5 / z)
    root = hidden(z ** (z / 2 - 0.25))
    large = hidden(root * hidden(lax.exp(-z)) * math.sqrt(2 * math.pi)) * hidden(lax.exp(series)) * root
    return jnp.where(is_small, large / math.prod([x, *(x + n for n in range(1, _SHIFT))]), large)


def _gamma(x: Any) -> Any:
    size, whole = abs(x), lax.round(x)
    positive = _positive_gamma(size)
    sine = lax.sin((x - whole) * math.pi) * jnp.where(whole % 2 == 0, 1.0, -1.0)
    reflected = jnp.where(x == whole, math.nan, hidden(math.pi / sine) / (size * positive))
    is_factorial = (x == whole) & (x >= 1) & (x <= len(_FACTORIALS))
    factorial = jnp.take(_FACTORIALS, whole.astype(np.int32) - 1, mode="clip")
    return jnp.where(is_factorial, factorial, jnp.where(x < 0, reflected, jnp.copysign(positive, x)))


def _fma(*operands: Any) -> Any:
    """Each operand passes a choice, or the product or cast that made it could merge into our arithmetic."""
    return scalars.FLOAT["fma"](*[jnp.where(x == x, x, math.nan) for x in operands])


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **scalars.FLOAT,
    "fma": _fma,
    "sinh": _in_at_least(np.float32, _sinh),
    "cosh": _in_at_least(np.float32, lambda x: lax.add(*_half_exponentials(x))),
    "log1p": _log1p,
    "atanh": _atanh,
    "erfc": _erfc,
    "erfinv": _in_at_least(np.float64, _erfinv),
    "tgamma": _in_at_least(np.float64, _gamma),
    "lgamma": _lgamma,
}
"""Every intrinsic on floats."""
