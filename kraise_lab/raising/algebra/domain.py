"""Changes of variables: merging, splitting and narrowing the axes that some terms range over."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import (
    add,
    linear,
    quotient,
    remainder,
    scale,
    weighted,
    weighted_bounds,
)
from kraise_lab.raising.algebra.logic import both, constraints, within
from kraise_lab.raising.algebra.rewrite import substitute_all
from kraise_lab.raising.algebra.terms import FALSE, TRUE, Axis, Quotient, Sum, Term, integer, walk


class Domain:
    """The points of ``axes`` where ``guard`` holds. Every change keeps the values of ``terms`` over them."""

    def __init__(self, axes: Iterable[Axis], guard: Term, terms: Iterable[Term]) -> None:
        self.axes = list(axes)
        self.guard = guard
        self.terms = list(terms)

    def change(self, mapping: Mapping[Axis, Term], new: Sequence[Axis], valid: Term = TRUE) -> None:
        place = min(self.axes.index(axis) for axis in mapping)
        self.axes = [axis for axis in self.axes if axis not in mapping]
        self.axes[place:place] = new
        guard, *self.terms = substitute_all([self.guard, *self.terms], mapping)
        self.guard = both(guard, valid)

    def restrict(self, axis: Axis, low: int, high: int) -> None:
        if low > high:
            self.guard = FALSE
        elif low == high:
            self.change({axis: integer(low)}, [])
        else:
            narrower = Axis(high - low + 1, axis.name)
            self.change({axis: add(narrower, low)}, [narrower])

    def narrow(self) -> bool:
        """Shrinks one axis to the range that the guard leaves it, if any can be."""
        for axis in self.axes:
            low, high = axis.bounds
            for constraint in constraints(self.guard):
                if weight := linear(constraint)[1].get(axis):
                    slack = weighted_bounds([(1, constraint), (-weight, axis)])[1]
                    low, high = (
                        (max(low, -(slack // weight)), high)
                        if weight > 0
                        else (low, min(high, slack // -weight))
                    )
            if (low, high) != axis.bounds or low == high:
                self.restrict(axis, low, high)
                return self.guard is not FALSE
        return False

    def merge(self, suggested_by: Iterable[Term], keeping_linear: Sequence[Term]) -> bool:
        """Makes one axis of two that appear as ``n * outer + inner``, and only so in ``keeping_linear``."""
        for outer, inner in self._adjacent(suggested_by):
            if _only_together(outer, inner, keeping_linear):
                merged = Axis(outer.extent * inner.extent, inner.name)
                self.change(
                    {outer: quotient(merged, inner.extent), inner: remainder(merged, inner.extent)}, [merged]
                )
                return True
        return False

    def reverse(self, indices: Iterable[Term]) -> bool:
        """Turns round an axis that only runs backwards through memory, so that it can merge."""
        forms = [linear(index)[1] for index in indices]
        for axis in self.axes:
            weights = [atoms[axis] for atoms in forms if axis in atoms]
            if weights and max(weights) < 0:
                forwards = Axis(axis.extent, axis.name)
                self.change({axis: scale(forwards, -1, axis.extent - 1)}, [forwards])
                return True
        return False

    def _adjacent(self, terms: Iterable[Term]) -> Iterator[tuple[Axis, Axis]]:
        for term in self.inside(terms):
            if isinstance(term, Sum):
                atoms = linear(term)[1]
                for outer, inner in itertools.permutations([axis for axis in self.axes if axis in atoms], 2):
                    if atoms[outer] == atoms[inner] * inner.extent:
                        yield outer, inner

    def quotients(self, terms: Iterable[Term]) -> list[Quotient]:
        return [term for term in self.inside(terms) if isinstance(term, Quotient) and not term.data]

    def split(self, quotients: Iterable[Quotient], most_padding: int = costs.MOST_PADDING) -> bool:
        """Makes two axes of one that is divided by a constant. A ragged extent is padded, and guarded."""
        for term in sorted(quotients, key=lambda term: -term.divisor):
            offset, atoms = linear(term.args[0])
            (axis, weight), *others = atoms.items()
            if others or abs(weight) != 1 or not isinstance(axis, Axis) or axis not in self.axes:
                continue
            # (offset - axis) // d changes where axis - 1 - offset is a multiple of d.
            lead = offset % term.divisor if weight > 0 else (-1 - offset) % term.divisor
            outer, inner = (
                Axis(-(-(axis.extent + lead) // term.divisor), axis.name),
                Axis(term.divisor, axis.name),
            )
            if costs.is_worth_padding(outer.extent * inner.extent, axis.extent, most_padding):
                whole = weighted([(term.divisor, outer), (1, inner)], -lead)
                self.change({axis: whole}, [outer, inner], within(whole, axis.extent))
                return True
        return False

    def inside(self, terms: Iterable[Term]) -> Iterator[Term]:
        """The subterms that depend on our axes."""
        axes = frozenset(self.axes)
        return walk(terms, lambda term: not axes.isdisjoint(term.free))


def _only_together(outer: Axis, inner: Axis, terms: Sequence[Term]) -> bool:
    if outer in terms or inner in terms:
        return False
    for term in walk(terms, lambda term: outer in term.free or inner in term.free):
        if isinstance(term, Sum):
            atoms = linear(term)[1]
            if atoms.get(outer, 0) != atoms.get(inner, 0) * inner.extent:
                return False
        elif outer in term.args or inner in term.args:
            return False
    return True
