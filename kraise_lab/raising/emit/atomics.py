"""Atomics whose old values matter. They run one after another, in the order of the threads."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import lax

from kraise_lab.raising.emit import scalars
from kraise_lab.raising.emit.disguises import rounded_bfloat16
from kraise_lab.raising.emit.operands import varying_alike

_ADD_BFLOAT16 = "add, and round to bfloat16"


def _bits(x: Any) -> Any:
    return lax.bitcast_convert_type(x, f"uint{8 * x.dtype.itemsize}")


def _updated(kind: str, old: Any, value: Any, compare: Any) -> Any:
    zero, one = lax.full_like(old, 0), lax.full_like(old, 1)
    match kind:
        case "exch":
            return value
        case "cas":
            return lax.select(lax.eq(_bits(old), _bits(compare)), value, old)
        case "inc":
            return lax.select(old >= value, zero, old + one)
        case "dec":
            return lax.select((old == zero) | (old > value), value, old - one)
        case "sub":
            return lax.sub(old, value)
    if kind == _ADD_BFLOAT16:
        return rounded_bfloat16(lax.add(old, value))
    return scalars.binary(kind, old.dtype)(old, value)


def in_turn(kind: str, memory: Any, index: Any, values: Any, compares: Any) -> tuple[Any, Any]:
    """The memory afterwards, and each old value. An element of ``values`` may span several of ``memory``."""
    if memory.dtype == values.dtype == jnp.bfloat16 and kind == "add":
        # XLA would widen all of the memory, and narrow it again, at every step.
        wide = [array.astype(jnp.float32) for array in (memory, values)]
        after, old = in_turn(_ADD_BFLOAT16, wide[0], index, wide[1], wide[1])
        return after.astype(memory.dtype), old.astype(memory.dtype)
    words = values.dtype.itemsize // memory.dtype.itemsize

    def step(memory: Any, operands: tuple[Any, Any, Any]) -> tuple[Any, Any]:
        place, value, compare = operands
        stored = lax.dynamic_slice(memory, [place], [words], allow_negative_indices=False)
        old = _reinterpreted(stored if words > 1 else lax.reshape(stored, ()), values.dtype)
        new = lax.select(
            (place >= 0) & (place <= memory.size - words), _updated(kind, old, value, compare), old
        )
        stored = lax.reshape(_reinterpreted(new, memory.dtype), (words,))
        return lax.dynamic_update_slice(memory, stored, [place], allow_negative_indices=False), old

    if memory.size < words:
        return memory, lax.full_like(values, 0)
    return lax.scan(step, varying_alike([memory], [index, values, compares])[0], (index, values, compares))


def counter(memory: Any, index: Any, values: Any) -> tuple[Any, Any]:
    """Integer adds to one element, which is a prefix sum. Threads that are absent have the index -1."""
    place = jnp.max(index)
    added = lax.select((index >= 0) & (index < memory.size), values, lax.full_like(values, 0))
    totals = lax.cumsum(added) + lax.dynamic_slice(memory, [place], [1], allow_negative_indices=False)
    return lax.dynamic_update_slice(
        memory, totals[-1:], [place], allow_negative_indices=False
    ), totals - added


def claims(memory: Any, index: Any, values: Any, compares: Any) -> tuple[Any, Any]:
    """Swaps that all expect one value. The first to change an element makes those after it fail."""
    inside = (index >= 0) & (index < memory.size)
    before, turn = memory.at[index].get(mode="clip"), lax.iota(index.dtype, index.size)
    changes = inside & (_bits(before) == _bits(compares)) & (_bits(values) != _bits(compares))
    nobody = lax.full(memory.shape, index.size, index.dtype)
    first = (
        nobody.at[jnp.where(changes, index, memory.size)].min(turn, mode="drop").at[index].get(mode="clip")
    )
    after = memory.at[jnp.where(changes & (turn == first), index, memory.size)].set(values, mode="drop")
    return after, lax.select(turn > first, values.at[first].get(mode="clip"), before)


def _reinterpreted(array: Any, dtype: Any) -> Any:
    return array if array.dtype == dtype else lax.bitcast_convert_type(array, dtype)
