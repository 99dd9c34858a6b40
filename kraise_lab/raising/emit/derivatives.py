"""Two primitives for derivatives: one keeps masked lanes out of them, and one refuses them with a reason."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from kraise_lab.errors import LaunchError


def batch_elementwise(primitive: Primitive) -> None:
    """Gives a vmap rule to a primitive whose operands have one shape."""

    def rule(args: Sequence[Any], dims: Sequence[int | None]) -> tuple[Any, int]:
        size = next(arg.shape[dim] for arg, dim in zip(args, dims, strict=True) if dim is not None)
        leading = [
            lax.broadcast(arg, (size,)) if dim is None else jnp.moveaxis(arg, dim, 0)
            for arg, dim in zip(args, dims, strict=True)
        ]
        return primitive.bind(*leading), 0

    batching.primitive_batchers[primitive] = rule


def _product(a: Any, b: Any) -> Any:
    with jax.enable_x64(True):
        zero = lax.full_like(a, 0)
        return lax.select(lax.eq(a, zero) | lax.eq(b, zero), zero, lax.mul(a, b))


# A lane that a guard discards gets a zero cotangent, but its slope may be infinite, as that of log at a
# padded zero is. In this product zero wins.
_scale = Primitive("scale")
_scale.def_impl(_product)
_scale.def_abstract_eval(lambda a, b: a)
mlir.register_lowering(_scale, mlir.lower_fun(_product, multiple_results=False))
ad.defbilinear(_scale, lambda ct, _, b: _scale.bind(ct, b), lambda ct, a, _: _scale.bind(a, ct))
batch_elementwise(_scale)


@functools.cache
def masked_safely(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same elementwise function. Its derivatives of every order are zero wherever the cotangent is."""
    safe = jax.custom_jvp(lambda *args: function(*args))

    def rule(args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        moving = [n for n, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)]
        # JAX calls this after the scope in which the function was traced has closed.
        with jax.enable_x64(True):
            parts = [_scale.bind(_slope(function, n)(*args), tangents[n]) for n in moving]
            return safe(*args), functools.reduce(lax.add, parts)

    safe.defjvp(rule, symbolic_zeros=True)
    return safe


@functools.cache
def _slope(function: Callable[..., Any], position: int) -> Callable[..., Any]:
    def slope(*args: Any) -> Any:
        def along(x: Any) -> Any:
            return function(*args[:position], x, *args[position + 1 :])

        return jax.jvp(along, [args[position]], [lax.full_like(args[position], 1)])[1]

    return masked_safely(slope)


def _refuse(cotangent: Any, _: Any, *, reason: str) -> list[Any]:
    if isinstance(cotangent, ad.Zero):
        return [cotangent]
    raise LaunchError(reason)


_forward_only = Primitive("forward_only")
_forward_only.def_impl(lambda x, *, reason: x)
_forward_only.def_abstract_eval(lambda x, *, reason: x)
mlir.register_lowering(_forward_only, lambda context, x, *, reason: [x])
ad.deflinear2(_forward_only, _refuse)
batching.defvectorized(_forward_only)


def forward_only(array: Any, reason: str) -> Any:
    """The identity. Reverse-mode differentiation through it raises a LaunchError with the reason."""
    return _forward_only.bind(array, reason=reason)
