"""Memory that a loop rewrites at the same places on every trip, or on every few, as a ring of tiles is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import add, linear
from kraise_lab.raising.algebra.logic import at_least_zero, both, select
from kraise_lab.raising.algebra.rewrite import Rewriter, substitute, substitute_all
from kraise_lab.raising.algebra.tensors import Tensor, Update
from kraise_lab.raising.algebra.terms import ZERO, Axis, Quotient, Term, integer, is_op, walk

Trip: TypeAlias = Sequence[tuple[Update, list[Term]]]
"""The stores of one trip, each with its terms as they now stand."""


class Ring(NamedTuple):
    """What an element holds was written in the last ``period`` trips, or before the loop."""

    stores: Trip
    counter: Axis
    period: int

    @staticmethod
    def of(stores: Trip, counter: Axis) -> Ring | None:
        """The last trip may differ, as it does when each fetches for the next."""
        if any(store.combine for store, _ in stores):
            return None
        early = Axis(counter.extent - 1)
        places = [term for _, (guard, _, *index) in stores for term in (guard, *index)]
        places = substitute_all(places, {counter: early})
        for period in range(1, costs.LONGEST_PERIOD + 1):
            if substitute_all(places, {early: add(early, period)}) == places:
                return Ring(stores, counter, period)
        return None

    def _after(self, tensor: Tensor, trip: Term) -> Tensor:
        """For a trip that is not the last."""
        early = Axis(self.counter.extent - 1)
        for back in reversed(range(self.period)):
            for store, terms in self.stores:
                earlier = substitute_all(
                    substitute_all(terms, {self.counter: early}), {early: add(trip, -back)}
                )
                tensor = _stored(tensor, store, earlier, at_least_zero(add(trip, -back)))
        return tensor

    def before_each_trip(self, first: Tensor) -> Tensor:
        return self._after(first, add(self.counter, -1))

    def at_end(self, first: Tensor) -> Tensor:
        counter, last = self.counter, self.counter.extent - 1
        is_fixed = all(
            counter not in t.free for _, (guard, _, *index) in self.stores for t in (guard, *index)
        )
        tensor = first if is_fixed else self._after(first, integer(last - 1))
        for store, terms in self.stores:
            tensor = _stored(tensor, store, substitute_all(terms, {counter: integer(last)}))
        return tensor


def _stored(tensor: Tensor, store: Update, terms: Sequence[Term], *tests: Term) -> Tensor:
    guard, value, *index = terms
    return Update(tensor, store.axes, index, both(guard, *tests), value, origin=store.origin)


def with_first_trips_apart(term: Term, counter: Axis) -> Term:
    """Each of the first trips reads its own part of a ring, so that no remainder is left in the index."""

    def apart(choice: Term) -> Term | None:
        if not (is_op(choice, "select") and is_op(choice.args[0], "ge0")):
            return None
        test, later, early = choice.args
        offset, atoms = linear(test.args[0])
        parts = walk([early], lambda part: counter in part.free)
        if (
            atoms != {counter: 1}
            or -offset > costs.LONGEST_PERIOD
            or not any(isinstance(p, Quotient) for p in parts)
        ):
            return None
        cases = substitute(early, {counter: ZERO})
        for trip in range(1, -offset):
            cases = select(
                at_least_zero(add(counter, -trip)), substitute(early, {counter: integer(trip)}), cases
            )
        return select(test, later, cases)

    return Rewriter(apart, lambda part: counter in part.free and part.data).visit(term)
