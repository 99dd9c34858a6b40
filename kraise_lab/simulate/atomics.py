"""Atomic updates by many threads at once, with the effect of one thread after another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from kraise_lab.ir import Array, ops
from kraise_lab.simulate.values import bits, run_starts

_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.fmin,
    "max": np.fmax,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_UPDATES: dict[str, Callable[[Any, Any], Any]] = {
    **_UFUNCS,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "exch": lambda old, new: new,
}
_COUNTERS: dict[str, Callable[[int, int], int]] = {
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
    "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
}


@dataclass(slots=True, eq=False)
class Update:
    """An atomic operation, with an item for each thread in the order in which they went."""

    kind: ops.AtomicKind
    index: Array
    held: Array
    """What the element held before any of them."""
    values: Array
    compare: Array | None
    origins: Any
    """Not zero where the element or an operand was undefined; or None."""

    def states(self) -> tuple[Array, Array]:
        """What each thread found, and what it left."""
        _, firsts, index = np.unique(self.index, return_index=True, return_inverse=True)
        memory = self.held[firsts]
        found = exchange(self.kind, memory, index, self.values, self.compare)
        left, order = memory[index], index.argsort(kind="stable")
        followed = (index[order[1:]] == index[order[:-1]]).nonzero()[0]
        left[order[followed]] = found[order[followed + 1]]
        return found, left


def update(kind: ops.AtomicKind, memory: Array, index: Array, values: Array) -> bool:
    """For when nobody wants the old values. Says whether it could do without them."""
    if kind in _UFUNCS:
        _UFUNCS[kind].at(memory, index, values)
    return kind in _UFUNCS


def exchange(
    kind: ops.AtomicKind, memory: Array, index: Array, values: Array, compare: Array | None
) -> Array:
    """Updates the memory, and gives the value that each thread found."""
    order = index.argsort(kind="stable")
    index, values = index.take(order), values.take(order)
    if compare is not None:
        found = _compare_and_swap(memory, index, values, compare.take(order))
    else:
        found = _update_in_turn(kind, memory, index, values)
    old = np.empty_like(found)
    old[order] = found
    return old


def _update_in_turn(kind: ops.AtomicKind, memory: Array, index: Array, values: Array) -> Array:
    """``index`` is sorted. Loops over the elements or over the turns, whichever are fewer."""
    found = np.empty_like(values)
    starts = run_starts(index)
    ends = np.append(starts[1:], len(index))
    if len(starts) <= (ends - starts).max():
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            element = index[start]
            states = _states(kind, np.concatenate([memory[element : element + 1], values[start:end]]))
            found[start:end], memory[element] = states[:-1], states[-1]
        return found
    while len(starts):
        elements = index[starts]
        found[starts] = old = memory[elements]
        memory[elements] = _UPDATES[kind](old, values[starts])
        more = starts + 1 < ends
        starts, ends = starts[more] + 1, ends[more]
    return found


def _states(kind: ops.AtomicKind, sequence: Array) -> Array:
    """What an element holds after each update. The sequence is its first value, then the operands."""
    if kind in _UFUNCS:
        return _UFUNCS[kind].accumulate(sequence, dtype=sequence.dtype)
    if kind in _COUNTERS:
        return np.array(list(accumulate(sequence.tolist(), _COUNTERS[kind]))).astype(sequence.dtype)
    return sequence


def _compare_and_swap(memory: Array, index: Array, values: Array, compare: Array) -> Array:
    """Each round goes as far as the first thread that changes each element."""
    found = np.empty_like(values)
    pending = np.arange(len(index))
    changes = bits(values) != bits(compare)
    while len(pending):
        elements = index[pending]
        found[pending] = current = memory[elements]
        able = pending[(bits(current) == bits(compare[pending])) & changes[pending]]
        if not len(able):
            break
        winners = able[run_starts(index[able])]
        memory[index[winners]] = values[winners]
        previous = winners[np.maximum(winners.searchsorted(pending) - 1, 0)]
        pending = pending[(previous < pending) & (index[previous] == elements)]
    return found
