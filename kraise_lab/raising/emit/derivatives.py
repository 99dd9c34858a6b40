"""Derivatives of elementwise functions that keep masked lanes out, and a way to refuse one with a reason."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from kraise_lab.errors import LaunchError
from kraise_lab.raising.emit.operands import varying_alike
from kraise_lab.raising.emit.products import Masks, gated_product, masked_product
from kraise_lab.versions.of_jax import enable_x64

Function: TypeAlias = Callable[..., Any]


@functools.cache
def masked_safely(function: Function, smooth: Function | None = None, bounded: bool = False) -> Function:
    """The same elementwise function, with a first argument that says which lanes are known to be active.

    Its derivatives are those of ``smooth``, if that is given. If its slopes are ``bounded`` it needs no mask,
    and a slope of zero is an operand that it does not choose.
    """
    safe = jax.custom_jvp(lambda active, *args: function(*args))

    def rule(primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        parts = []
        # JAX calls this after the scope in which the function was traced has closed.
        with enable_x64(True):
            for position, tangent in enumerate(tangents[1:]):
                if not isinstance(tangent, SymbolicZero):
                    slope = _slope(smooth or function, position)(*primals)
                    parts.append(
                        gated_product(slope, tangent)
                        if bounded
                        else masked_product(slope, tangent, Masks(out=primals[0]))
                    )
            return safe(*primals), functools.reduce(lax.add, parts)

    safe.defjvp(rule, symbolic_zeros=True)
    return lambda *arrays: safe(*varying_alike(arrays))


@functools.cache
def _slope(function: Function, position: int) -> Function:
    def slope(*args: Any) -> Any:
        def along(x: Any) -> Any:
            return function(*args[:position], x, *args[position + 1 :])

        return jax.jvp(along, [args[position]], [lax.full_like(args[position], 1)])[1]

    return masked_safely(slope)


def _smooth_gamma(x: Any) -> Any:
    is_negative = (x < 0) & (lax.floor(x) % 2 != 0)
    size = lax.exp(lax.lgamma(x))
    return lax.select(is_negative, -size, size)


SMOOTH: dict[str, Function] = {
    **{name: getattr(lax, name) for name in ("sinh", "cosh", "log1p", "atanh", "erfc", "lgamma")},
    "erfinv": lax.erf_inv,
    "tgamma": _smooth_gamma,
    "fma": lambda a, b, c: lax.add(lax.mul(a, b), c),
    "nextafter": lambda x, towards: x,
}
"""For the intrinsics whose own code must not be differentiated, functions with the same derivatives."""


def _refuse(cotangent: Any, _: Any, *, reason: str, unless_x64: bool) -> list[Any]:
    if isinstance(cotangent, ad.Zero) or (unless_x64 and jax.config.read("jax_enable_x64")):
        return [cotangent]
    raise LaunchError(reason)


_forward_only = Primitive("forward_only")
_forward_only.def_impl(lambda x, **params: x)
_forward_only.def_abstract_eval(lambda x, **params: x)
mlir.register_lowering(_forward_only, lambda context, x, **params: [x])
ad.deflinear2(_forward_only, _refuse)
batching.defvectorized(_forward_only)


def forward_only(array: Any, reason: str, unless_x64: bool = False) -> Any:
    """The identity. Reverse-mode differentiation through it raises a LaunchError with the reason."""
    return _forward_only.bind(array, reason=reason, unless_x64=unless_x64)
