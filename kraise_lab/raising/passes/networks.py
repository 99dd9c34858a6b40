"""Shared memory that stage after stage rewrites at interleaved places, as a sort, a scan or a transform does.

Every block does the same to the same elements, so which store each load sees can be worked out while
raising. What a store writes is then an array of its own, with a row for each element and the blocks along
the row, and a load picks rows from a table. A stage costs only the rows that it touches.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from kraise_lab.ir import Array
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import combine
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import as_digits
from kraise_lab.raising.algebra.logic import both, conjuncts, select
from kraise_lab.raising.algebra.record import inherit
from kraise_lab.raising.algebra.rewrite import Rewriter, substitute
from kraise_lab.raising.algebra.rules import Rule, apply_first
from kraise_lab.raising.algebra.tabulation import looked_up, tabulated
from kraise_lab.raising.algebra.tensors import Blank, Tensor, Update, define, reachable, read
from kraise_lab.raising.algebra.terms import Axis, Read, Term, reads_in, undefined


def memory_of(tensor: Tensor) -> Hashable:
    """The same for every version of an array."""
    return tensor.name, tensor.shape, tensor.type


def is_stage(update: Update) -> bool:
    """Whether each block rewrites its own copy from what that holds, and all at the same places."""
    sources = (found.tensor for found in reads_in(update.terms))
    is_recurrent = update.combine or any(memory_of(source) == memory_of(update) for source in sources)
    return bool(is_recurrent) and Points.of(update) is not None


class Points(NamedTuple):
    """Those of a store in one block."""

    axes: list[Axis]
    numbers: Array
    """Of the ones that may write, counting through the axes."""
    places: Array
    tests: list[Term]
    """What is left of the guard."""

    @staticmethod
    def of(update: Update) -> Points | None:
        *owners, place = update.index
        if not set(owners) <= set(update.axes) or len(set(owners)) < len(owners):
            return None
        if [owner.bounds.high + 1 for owner in owners] != list(update.shape[:-1]):
            return None
        axes = [axis for axis in update.axes if axis not in owners]
        places = tabulated(place, axes)
        if places is None or update.shape[-1] > costs.LARGEST_TABLE:
            return None
        active, tests = (places >= 0) & (places < update.shape[-1]), []
        for test in conjuncts(update.guard):
            if (holds := tabulated(test, axes)) is None:
                tests.append(test)
            else:
                active = active & holds
        places = places[active]
        may_collide = (tests or update.combine) and np.unique(places).size < places.size
        return None if may_collide else Points(axes, np.flatnonzero(active), places, tests)


class _Version(NamedTuple):
    """For each element, which of the stores wrote it last, or -1, and in which of its rows."""

    base: Tensor
    stores: tuple[Tensor, ...]
    writers: Array
    rows: Array

    @staticmethod
    def of(base: Tensor) -> _Version:
        return _Version(base, (), np.full(base.shape[-1], -1), np.zeros(base.shape[-1], np.int32))

    def load(self, index: Sequence[Term]) -> Term | None:
        *owners, place = index
        places = tabulated(place, place.axes)
        if places is None:
            return None
        inside = (places >= 0) & (places < self.writers.size)
        writers, rows = (table[np.where(inside, places, 0)] for table in (self.writers, self.rows))
        value: Term = undefined(self.base.type)
        for writer in np.unique(writers[inside]):
            chosen = writers == writer
            row = looked_up("row", np.where(chosen, rows, 0), place.axes)
            found = read(self.base, index) if writer < 0 else read(self.stores[writer], [row, *owners])
            value = select(looked_up("written", chosen, place.axes), found, value)
        return value


def in_rows(roots: Sequence[Tensor], networks: frozenset[Hashable]) -> list[Tensor]:
    """Each version of a network's memory is also defined whole, in case a load needs that."""
    final: dict[Tensor, Tensor] = {}
    versions: dict[Tensor, _Version] = {}

    def relocated(term: Term) -> Term | None:
        if not isinstance(term, Read) or term.tensor not in final:
            return None
        found = versions[term.tensor].load(term.args) if term.tensor in versions else None
        return found or read(final[term.tensor], term.args)

    rewriter = Rewriter(relocated, lambda term: term.data)
    for tensor in [tensor for tensor in reachable(roots) if tensor.serial] if networks else ():
        parts = [final.get(part, part) for part in tensor.tensors]
        is_network = memory_of(tensor) in networks
        if isinstance(tensor, Update) and is_network and (rows := apply_first(RULES, tensor, rewriter)):
            before = versions.get(tensor.base) or _Version.of(parts[0])
            versions[tensor] = version = _after(before, tensor, rows)
            points = [Axis(extent) for extent in tensor.shape]
            whole = version.load(points) or undefined(tensor.type)
            final[tensor] = define(tensor.name, points, whole, tensor, tensor.origin)
        else:
            final[tensor] = tensor.made_of([rewriter.visit(term) for term in tensor.terms], parts)
    return [final.get(root, root) for root in roots]


def _rows(update: Update, rewriter: Rewriter) -> Tensor | None:
    """What the store leaves in each element that it may write."""
    points = Points.of(update)
    if points is None or not points.numbers.size:
        return None
    row, old = Axis(points.numbers.size), read(update.base, update.index)
    new = combine(update.combine, old, update.value) if update.combine else update.value
    new = select(both(*points.tests), wrap(new, update.type) if update.type.is_integer else new, old)
    new = substitute(new, as_digits(looked_up("thread", points.numbers, [row]), points.axes))
    axes = [row, *[owner for owner in update.index[:-1] if isinstance(owner, Axis)]]
    like = Blank(update.name, update.type, [axis.extent for axis in axes], update.bounds)
    return define(update.name, axes, inherit(rewriter.visit(new), update.origin), like, update.origin)


def _after(before: _Version, update: Update, stored: Tensor) -> _Version:
    points = Points.of(update)
    assert points is not None
    writers, rows = before.writers.copy(), before.rows.copy()
    writers[points.places], rows[points.places] = len(before.stores), np.arange(points.places.size)
    return _Version(before.base, (*before.stores, stored), writers, rows)


RULES = (
    Rule(
        "give each stage of a network an array of its own",
        "Every block rewrites the same elements, so a table can say which store each load sees.",
        _rows,
    ),
)
