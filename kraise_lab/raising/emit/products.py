"""Products, elementwise or contracted, whose derivatives leave out the lanes that did not run.

Such a lane gets a zero cotangent, but it holds any value, and zero times infinity is NaN. So going backward a
lane counts only if it is known to be active, or if its cotangent is not zero, which shows that it is.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from kraise_lab.raising.emit.operands import batched, varying_alike
from kraise_lab.versions.of_jax import enable_x64


class Labels(NamedTuple):
    """A number for each dimension, as in ``einsum``."""

    a: tuple[int, ...]
    b: tuple[int, ...]
    out: tuple[int, ...]

    @property
    def is_elementwise(self) -> bool:
        return self.a == self.b == self.out


class _Way(enum.Enum):
    FORWARD = enum.auto()
    BACKWARD = enum.auto()
    """The first factor is a cotangent, and the mask has its shape."""
    GATED = enum.auto()
    """Only the lanes of the mask count, in either direction."""


_TRANSPOSED = {_Way.FORWARD: _Way.BACKWARD, _Way.BACKWARD: _Way.FORWARD, _Way.GATED: _Way.GATED}

_product = Primitive("masked_product")


def masked_product(a: Any, b: Any, active: Any, labels: Labels | None = None) -> Any:
    """``active`` has the shape of the result. With no labels, so have both factors."""
    return _bind(a, b, active, labels or _elementwise(a), _Way.FORWARD)


def gated_product(slope: Any, tangent: Any) -> Any:
    """Zero wherever the slope is."""
    return _bind(lax.stop_gradient(slope), tangent, slope != 0, _elementwise(slope), _Way.GATED)


def _elementwise(a: Any) -> Labels:
    return Labels(*[tuple(range(a.ndim))] * 3)


def _bind(a: Any, b: Any, active: Any, labels: Labels, way: _Way) -> Any:
    return _product.bind(*varying_alike([a, b, active]), labels=labels, way=way)


def _contract(a: Any, b: Any, labels: Labels) -> Any:
    if labels.is_elementwise:
        return lax.mul(a, b)
    return jnp.einsum(a, labels.a, b, labels.b, labels.out, precision=lax.Precision.HIGHEST)


def _evaluate(a: Any, b: Any, active: Any, *, labels: Labels, way: _Way) -> Any:
    with enable_x64(True):
        plain = _contract(a, b, labels)
        if way is _Way.FORWARD:
            return plain
        counted = active if way is _Way.GATED else active | (a != 0)
        if labels.is_elementwise:
            return lax.select(counted, plain, lax.full_like(plain, 0))
        is_plain = jnp.isfinite(plain).all()
        return lax.cond(is_plain, lambda: plain, lambda: _contract_where(counted, a, b, labels))


def _contract_where(counted: Any, a: Any, b: Any, labels: Labels) -> Any:
    """The terms that are not finite are counted apart. Their sum is infinite if all have one sign."""
    finite = jnp.isfinite(b)
    wild = _contract(counted.astype(np.int32), (~finite).astype(np.int32), labels)
    signs = [
        (up.astype(np.int32) - down) for up, down in ((a > 0, a < 0), (jnp.isposinf(b), jnp.isneginf(b)))
    ]
    balance = _contract(signs[0], signs[1], labels)
    rest = jnp.where(abs(balance) == wild, balance.astype(a.dtype) * np.inf, np.nan)
    return _contract(a, jnp.where(finite, b, 0), labels) + jnp.where(wild > 0, rest, 0)


def _abstract(a: Any, b: Any, active: Any, *, labels: Labels, way: _Way) -> Any:
    if labels.is_elementwise:
        return a
    extents = dict(zip((*labels.a, *labels.b), (*a.shape, *b.shape), strict=True))
    shape = tuple(extents[label] for label in labels.out)
    return a.update(shape=shape, sharding=a.sharding.update(spec=jax.P(*[None] * len(shape))))


def _transpose(cotangent: Any, a: Any, b: Any, active: Any, *, labels: Labels, way: _Way) -> list[Any]:
    if isinstance(cotangent, ad.Zero):
        return [None] * 3
    if ad.is_undefined_primal(a):
        moved = _bind(cotangent, b, active, Labels(labels.out, labels.b, labels.a), _TRANSPOSED[way])
        return [moved, None, None]
    if way is _Way.FORWARD:
        return [
            None,
            _bind(cotangent, a, active, Labels(labels.out, labels.a, labels.b), _Way.BACKWARD),
            None,
        ]
    return [None, _bind(a, cotangent, active, Labels(labels.a, labels.out, labels.b), way), None]


def _batch(args: Sequence[Any], dims: Sequence[int | None], *, labels: Labels, way: _Way) -> Any:
    """A matrix that the whole batch shares is not copied."""
    is_shared = [dim is None and not labels.is_elementwise for dim in dims[:2]]
    is_shared[0] &= way is _Way.FORWARD and not is_shared[1]
    a, b, active = (
        arg if shared else leading
        for arg, leading, shared in zip(args, batched(args, dims), [*is_shared, False], strict=True)
    )
    new = 1 + max((*labels.a, *labels.b), default=0)
    wider = [own if shared else (new, *own) for own, shared in zip(labels, [*is_shared, False], strict=True)]
    return _bind(a, b, active, Labels(*wider), way), 0


_product.def_impl(_evaluate)
_product.def_abstract_eval(_abstract)
mlir.register_lowering(_product, mlir.lower_fun(_evaluate, multiple_results=False))
ad.defjvp(
    _product,
    lambda tangent, a, b, active, **params: _bind(tangent, b, active, **params),
    lambda tangent, a, b, active, **params: _bind(a, tangent, active, **params),
    None,
)
ad.primitive_transposes[_product] = _transpose
batching.primitive_batchers[_product] = _batch
