"""Products, elementwise or contracted, that leave out the lanes that did not run.

Such a lane holds a zero in one factor, or gets a zero cotangent, but the other factor may hold anything, and
zero times infinity is NaN. So an element of a masked factor counts only if its mask says so, or if it is not
zero, which shows that it ran. The result's mask is that of its cotangent.
"""

from __future__ import annotations

import functools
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


class Masks(NamedTuple):
    """Each has the shape of its array, or is None if every element counts."""

    a: Any = None
    b: Any = None
    out: Any = None


_product = Primitive("masked_product")


def masked_product(a: Any, b: Any, masks: Masks, labels: Labels | None = None) -> Any:
    """With no labels, it is elementwise."""
    given = [mask for mask in masks if mask is not None]
    return _product.bind(
        *varying_alike([a, b, *given]),
        labels=labels or Labels(*[tuple(range(a.ndim))] * 3),
        masked=tuple(mask is not None for mask in masks),
    )


def gated_product(slope: Any, tangent: Any) -> Any:
    """Zero wherever the slope is."""
    return masked_product(lax.stop_gradient(slope), tangent, Masks(a=slope != 0))


def _masks(given: Sequence[Any], masked: Sequence[bool]) -> Masks:
    rest = iter(given)
    return Masks(*[next(rest) if has_one else None for has_one in masked])


def _contract(a: Any, b: Any, labels: Labels) -> Any:
    if labels.is_elementwise:
        return lax.mul(a, b)
    return jnp.einsum(a, labels.a, b, labels.b, labels.out, precision=lax.Precision.HIGHEST)


def _counted(array: Any, mask: Any) -> Any:
    return lax.full(array.shape, True) if mask is None else mask | (array != 0)


def _evaluate(a: Any, b: Any, *given: Any, labels: Labels, masked: Sequence[bool]) -> Any:
    masks = _masks(given, masked)
    with enable_x64(True):
        plain = _contract(a, b, labels)
        if masks.a is None and masks.b is None:
            return plain
        if labels.is_elementwise:
            return lax.select(_counted(a, masks.a) & _counted(b, masks.b), plain, lax.full_like(plain, 0))
        return lax.cond(jnp.isfinite(plain).all(), lambda: plain, lambda: _with_care(a, b, masks, labels))


def _with_care(a: Any, b: Any, masks: Masks, labels: Labels) -> Any:
    """The terms that are not finite are counted apart. Their sum is infinite if all have one sign."""

    def tallies(array: Any, mask: Any) -> Any:
        counted = _counted(array, mask).astype(np.int32)
        sign, finite = (array > 0).astype(np.int32) - (array < 0), jnp.isfinite(array)
        return jnp.stack([counted, counted * finite, sign, sign * finite])

    every, tame, signs, tame_signs = _contract(tallies(a, masks.a), tallies(b, masks.b), _widened(labels))
    wild, balance = every - tame, signs - tame_signs
    rest = jnp.where(abs(balance) == wild, balance.astype(a.dtype) * np.inf, np.nan)
    finite_a, finite_b = (jnp.where(jnp.isfinite(array), array, 0) for array in (a, b))
    return _contract(finite_a, finite_b, labels) + jnp.where(wild > 0, rest, 0)


def _widened(labels: Labels, shared: Sequence[bool] = (False, False, False)) -> Labels:
    """With a first dimension, for all arrays that are not ``shared``, along which nothing is summed."""
    new = 1 + max((*labels.a, *labels.b), default=0)
    return Labels(*[own if stays else (new, *own) for own, stays in zip(labels, shared, strict=True)])


def _abstract(a: Any, b: Any, *given: Any, labels: Labels, masked: Sequence[bool]) -> Any:
    if labels.is_elementwise:
        return a
    extents = dict(zip((*labels.a, *labels.b), (*a.shape, *b.shape), strict=True))
    shape = tuple(extents[label] for label in labels.out)
    return a.update(shape=shape, sharding=a.sharding.update(spec=jax.P(*[None] * len(shape))))


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, labels: Labels, masked: Sequence[bool]) -> Any:
    a, b, *given = primals
    masks = _masks(given, masked)
    pairs = [(tangents[0], b), (a, tangents[1])]
    parts = [masked_product(x, y, masks, labels) for x, y in pairs if ad.Zero not in (type(x), type(y))]
    return masked_product(a, b, masks, labels), functools.reduce(ad.add_tangents, parts)


def _transpose(cotangent: Any, a: Any, b: Any, *given: Any, labels: Labels, masked: Sequence[bool]) -> Any:
    """The cotangent changes places with the factor that it is for."""
    masks, moved = _masks(given, masked), [None] * (2 + len(given))
    if isinstance(cotangent, ad.Zero):
        return moved
    if ad.is_undefined_primal(a):
        moved[0] = masked_product(cotangent, b, Masks(*masks[::-1]), Labels(*labels[::-1]))
    else:
        moved[1] = masked_product(
            cotangent, a, Masks(masks.out, masks.a, masks.b), Labels(labels.out, labels.a, labels.b)
        )
    return moved


def _batch(args: Sequence[Any], dims: Sequence[int | None], *, labels: Labels, masked: Sequence[bool]) -> Any:
    """A matrix that the whole batch shares, with its mask, is not copied."""
    roles = [0, 1, *[role for role in range(3) if masked[role]]]
    varying = {role for role, dim in zip(roles, dims, strict=True) if dim is not None}
    shared = [role not in varying and not labels.is_elementwise for role in (0, 1)]
    shared = [shared[0] and not shared[1], shared[1], False]
    a, b, *given = (
        arg if shared[role] else leading
        for role, arg, leading in zip(roles, args, batched(args, dims), strict=True)
    )
    return masked_product(a, b, _masks(given, masked), _widened(labels, shared)), 0


_product.def_impl(_evaluate)
_product.def_abstract_eval(_abstract)
mlir.register_lowering(_product, mlir.lower_fun(_evaluate, multiple_results=False))
ad.primitive_jvps[_product] = _jvp
ad.primitive_transposes[_product] = _transpose
batching.primitive_batchers[_product] = _batch
