"""The intrinsics on JAX arrays of one shape."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from kraise_lab.ir import Type, rounding
from kraise_lab.raising.emit.disguises import divide, square_root
from kraise_lab.raising.emit.operands import varying_alike
from kraise_lab.versions.of_jax import cbrt, enable_x64


def _like(x: Any, value: float) -> Any:
    return lax.full(x.shape, value, x.dtype)


def _is_nan(x: Any) -> Any:
    return lax.ne(x, x)


def _add(a: Any, b: Any) -> Any:
    """On a lone number, the CPU back end of JAX 0.10 drops an added zero even from behind a barrier."""
    return lax.sub(a, lax.neg(b)) if a.size == 1 else lax.add(a, b)


def _is_below(a: Any, b: Any) -> Any:
    """On a GPU, -0 is below +0."""
    return lax.lt(a, b) | (lax.eq(a, b) & jnp.signbit(a) & ~jnp.signbit(b))


def fmin(a: Any, b: Any) -> Any:
    return lax.select(_is_below(b, a) | _is_nan(a), b, a)


def fmax(a: Any, b: Any) -> Any:
    return lax.select(_is_below(a, b) | _is_nan(a), b, a)


def _logarithm(base: float) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        # Exact at powers of the base, where a caller may well truncate the result.
        result = lax.mul(lax.log(x), _like(x, 1 / math.log(base)))
        whole = lax.stop_gradient(lax.round(result))
        exact = lax.eq(lax.pow(_like(x, base), whole), lax.stop_gradient(x)) & lax.is_finite(whole)
        return lax.select(exact, result + lax.stop_gradient(whole - result), result)

    return function


def _refined(rough: Callable[..., Any], exact: Callable[..., Any]) -> Callable[..., Any]:
    """The value of ``exact``, with the derivative of ``rough``."""

    @jax.custom_jvp
    def function(*args: Any) -> Any:
        with enable_x64(True):
            return exact(*args)

    function.defjvp(lambda args, tangents: (function(*args), jax.jvp(rough, args, tangents)[1]))
    return function


def convert(x: Any, to: Type) -> Any:
    """The intrinsic ``cast``."""
    exact = partial(rounding.convert, jnp, to=to)
    if to.is_float and to.size == 2 and x.dtype == np.float64:
        return _refined(lambda x: x.astype(to.dtype), exact)(x)
    return exact(x)


def _in_single_precision(function: Callable[..., Any]) -> Callable[..., Any]:
    def widened(*args: Any) -> Any:
        if args[0].dtype.itemsize >= 4:
            return function(*args)
        return function(*[arg.astype(np.float32) for arg in args]).astype(args[0].dtype)

    return widened


_COMPOSITE: dict[str, Callable[..., Any]] = {
    "exp2": lambda x: lax.pow(_like(x, 2), x),
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "cbrt": _refined(lax.cbrt, partial(rounding.cube_root, jnp, cbrt)),
    "hypot": jnp.hypot,
}

_SAME_NAME = (
    "sub mul rem pow neg abs eq ne lt le gt ge atan2 nextafter rsqrt exp expm1 log "
    "sin cos tan asin acos atan tanh asinh acosh erf floor ceil round"
)

FLOAT: dict[str, Callable[..., Any]] = {
    **{name: getattr(lax, name) for name in _SAME_NAME.split()},
    **{name: _in_single_precision(function) for name, function in _COMPOSITE.items()},
    "add": _add,
    "div": divide,
    "sqrt": square_root,
    "min": fmin,
    "max": fmax,
    "fma": _refined(lambda a, b, c: a * b + c, partial(rounding.fused_multiply_add, jnp)),
    "copysign": jnp.copysign,
    "trunc": jnp.trunc,
    "rint": lambda x: lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN),
    "isnan": _is_nan,
    "isfinite": lax.is_finite,
    "signbit": jnp.signbit,
}
"""Those that XLA does well enough. ``functions.FUNCTIONS`` adds the rest."""

BOUNDED_SLOPE = frozenset(
    {"add", "sub", "neg", "abs", "min", "max", "floor", "ceil", "round", "trunc", "rint"}
)
"""Their derivatives are finite whatever the operands."""


def _unsigned(x: Any) -> Any:
    return lax.convert_element_type(x, f"uint{8 * x.dtype.itemsize}")


def _is_signed(x: Any) -> bool:
    return bool(x.dtype.kind == "i")


def shift_right(x: Any, amount: Any) -> Any:
    return (lax.shift_right_arithmetic if _is_signed(x) else lax.shift_right_logical)(x, amount)


def _power(base: Any, exponent: Any) -> Any:
    def square(state: tuple[Any, Any, Any], _: None) -> tuple[tuple[Any, Any, Any], None]:
        result, factor, bits = state
        return (jnp.where(bits & 1, result * factor, result), factor * factor, bits >> 1), None

    start = varying_alike([_like(base, 1), base, _unsigned(exponent)])
    (whole, _, _), _ = lax.scan(square, (start[0], start[1], start[2]), length=8 * base.dtype.itemsize)
    return jnp.where((exponent < 0) & (jnp.abs(base) != 1), 0, whole)


INTEGER: dict[str, Callable[..., Any]] = {
    **{name: getattr(lax, name) for name in ("add", "mul", "div", "rem", "min", "max", "eq", "lt", "clz")},
    "abs": jnp.abs,
    "and": lax.bitwise_and,
    "or": lax.bitwise_or,
    "xor": lax.bitwise_xor,
    "floordiv": jnp.floor_divide,
    "mod": jnp.mod,
    "shl": lax.shift_left,
    "shr": shift_right,
    "popc": lax.population_count,
    "pow": _power,
}

LOGICAL: dict[str, Callable[..., Any]] = {
    "all": lax.bitwise_and,
    "any": lax.bitwise_or,
    "xor": lax.bitwise_xor,
    "not": lax.bitwise_not,
}


def binary(name: str, dtype: Any) -> Callable[[Any, Any], Any]:
    """A monoid's operation."""
    return (LOGICAL if dtype == np.bool else INTEGER if dtype.kind in "iu" else FLOAT)[name]
