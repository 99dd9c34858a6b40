"""Reductions by ``fmin`` and ``fmax``. What XLA's own do with NaN and -0.0 depends on the array's size."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import floating
from kraise_lab.raising.algebra.logic import both, negate
from kraise_lab.raising.algebra.rewrite import reduction
from kraise_lab.raising.algebra.terms import Reduce, Term, zero
from kraise_lab.raising.symbolic.warps import ANY
from kraise_lab.versions.of_jax import enable_x64


def first_on_ties(name: str, a: Any, b: Any) -> Any:
    """``fmin`` or ``fmax``, without the cost of ordering the zeros."""
    return lax.select((lax.lt if name == "min" else lax.gt)(b, a) | lax.ne(a, a), b, a)


def has_winning_zero(term: Reduce) -> Term:
    """Whether a minimum meets -0.0, or a maximum +0.0."""
    is_zero, is_negative = floating("eq", [term.body, zero(term.type)]), floating("signbit", [term.body])
    return reduction(
        ANY, term.over, both(is_zero, is_negative if term.monoid.name == "min" else negate(is_negative))
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def with_winning_zero(name: str, best: Any, has_winner: Any) -> Any:
    signed = lax.select(has_winner == (name == "min"), lax.full_like(best, -0.0), lax.full_like(best, 0))
    return lax.select(best == 0, signed, best)


@with_winning_zero.defjvp
def _with_winning_zero_jvp(name: str, primals: Any, tangents: Any) -> tuple[Any, Any]:
    with enable_x64(True):
        return with_winning_zero(name, *primals), tangents[0]


def extreme(name: str, x: Any, dims: tuple[int, ...]) -> Any:
    best = extreme_number(name, x, dims)
    return lax.select(lax.reduce_or(lax.eq(x, x), dims), best, lax.full_like(best, math.nan))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 2))
def extreme_number(name: str, x: Any, dims: tuple[int, ...]) -> Any:
    """The least or the greatest that is not NaN, or an infinity if there is none."""
    beats, reduce, worst = (
        (lax.lt, lax.reduce_min, math.inf) if name == "min" else (lax.gt, lax.reduce_max, -math.inf)
    )
    dim = max(dims, key=lambda dim: x.shape[dim])
    folds = costs.folds_before_extreme(x.size, x.shape[dim])
    length = -(-x.shape[dim] // folds)
    starts = [min(n * length, x.shape[dim] - length) for n in range(folds)]
    slices = [lax.slice_in_dim(x, start, start + length, axis=dim) for start in starts]
    best = lax.full_like(slices[0], worst)
    for part in slices:
        best = lax.select(beats(part, best), part, best)
    return reduce(best, dims)


@extreme_number.defjvp
def _extreme_number_jvp(name: str, dims: tuple[int, ...], primals: Any, tangents: Any) -> tuple[Any, Any]:
    with enable_x64(True):
        best = extreme_number(name, primals[0], dims)
        chosen = primals[0] == lax.expand_dims(best, dims)
        ties = jnp.maximum(jnp.sum(chosen, dims, np.int32), np.int32(1)).astype(best.dtype)
        return best, lax.reduce_sum(
            lax.select(chosen, tangents[0], lax.full_like(primals[0], 0)), dims
        ) / ties
