"""Primitives that XLA's algebra cannot see through: an identity, and IEEE's division and square root.

A barrier round an array would end a fusion, and a choice would keep the CPU's library from taking a
reduction. So an array is multiplied by a one that comes from behind a barrier.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from kraise_lab.raising.emit.operands import batched, varying_alike
from kraise_lab.versions import of_jax

_hidden = Primitive("hidden")
_divide = Primitive("divide")
_root = Primitive("root")


def hidden(x: Any) -> Any:
    """The identity. XLA cannot tell where the result comes from."""
    is_literal = isinstance(x, np.ndarray)
    return lax.optimization_barrier(x) if is_literal else _hidden.bind(x)


def rounded_bfloat16(x: Any) -> Any:
    """In the dtype of ``x``. XLA computes bfloat16 in float32, and may skip a cast that would round."""
    return lax.reduce_precision(x.astype(np.float32), exponent_bits=8, mantissa_bits=7).astype(x.dtype)


def divide(a: Any, b: Any) -> Any:
    """On arrays of one shape. XLA's own may multiply by the reciprocal of a broadcast divisor."""
    return _divide.bind(*varying_alike([a, b]))


def square_root(x: Any) -> Any:
    return _root.bind(x)


def _unknown(value: int, dtype: Any) -> Any:
    return lax.optimization_barrier(np.asarray(value, dtype))


def _quotient(a: Any, b: Any) -> Any:
    """The divisor seems to vary along every dimension. Only at lowering are those of vmap known."""
    one = _unknown(1, b.dtype)
    for dim, extent in enumerate(b.shape):
        always = lax.ge(lax.iota(np.uint32, extent), _unknown(0, np.uint32))
        ones = lax.select(always, lax.broadcast(one, [extent]), lax.full([extent], 0, b.dtype))
        b = lax.mul(b, lax.broadcast_in_dim(ones, b.shape, [dim]))
    return lax.div(a, b)


def _times_one(x: Any) -> Any:
    return lax.mul(x, _unknown(1, x.dtype))


def _widened(x: Any) -> Any:
    """The products keep XLA from cancelling a cast that made ``x``, and LLVM from narrowing the operation."""
    return _times_one(_times_one(x).astype(np.float64))


def _narrowed(x: Any, dtype: Any) -> Any:
    return _times_one(x.astype(dtype))


def _widened_quotient(a: Any, b: Any) -> Any:
    """A divisor is often shared, and so is its reciprocal.

    A normal quotient of float32s is over 2**-49 from a tie, so two roundings in float64 cannot cross one.
    """
    numerator = _times_one(a).astype(np.float64)
    if a.dtype != np.float32:
        return _narrowed(_quotient(numerator, _widened(b)), a.dtype)
    return _narrowed(lax.mul(numerator, lax.reciprocal(_widened(b))), a.dtype)


def _batched_quotient(args: Sequence[Any], dims: Sequence[int | None]) -> tuple[Any, int]:
    return _divide.bind(*batched(args, dims)), 0


def _lower(primitive: Primitive, function: Callable[..., Any], platform: str | None = None) -> None:
    def with_doubles(*args: Any) -> Any:
        with of_jax.enable_x64(True):
            return function(*args)

    mlir.register_lowering(primitive, mlir.lower_fun(with_doubles, multiple_results=False), platform)


_hidden.def_impl(lambda x: x)
_hidden.def_abstract_eval(lambda x: x)
ad.defjvp(_hidden, lambda tangent, x: tangent)
batching.defvectorized(_hidden)

_divide.def_impl(lax.div)
_divide.def_abstract_eval(lambda a, b: b)
ad.defjvp2(
    _divide,
    lambda tangent, quotient, a, b: lax.div(tangent, b),
    lambda tangent, quotient, a, b: lax.mul(tangent, lax.neg(lax.div(quotient, b))),
)
batching.primitive_batchers[_divide] = _batched_quotient

_root.def_impl(lax.sqrt)
_root.def_abstract_eval(lambda x: x)
ad.defjvp2(_root, lambda tangent, root, x: lax.div(tangent, lax.add(root, root)))
batching.defvectorized(_root)

_lower(_hidden, _times_one)
_lower(_divide, _quotient)
_lower(_root, lax.sqrt)
# In single precision, XLA approximates both on NVIDIA GPUs.
_lower(_divide, _widened_quotient, "cuda")
_lower(_root, lambda x: _narrowed(lax.sqrt(_widened(x)), x.dtype), "cuda")
if of_jax.HAS_FREE_CPU_BARRIERS:
    _lower(_hidden, of_jax.cpu_barrier, "cpu")
    # One on the divisor alone would be hoisted out of a loop, and its broadcast written to memory.
    _lower(_divide, lambda a, b: lax.div(*of_jax.cpu_barrier((a, b))), "cpu")
elif of_jax.KEEPS_CPU_DIVISORS:
    _lower(_divide, lax.div, "cpu")
