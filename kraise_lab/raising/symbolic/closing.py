"""Closed forms for what a counted loop carries, so that its counter becomes one more axis.

The body has been evaluated once, with a ``State`` for each variable and plane that it changes. A state is
closed when its final value can be written without running the trips in order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from kraise_lab.analysis.intervals import hull
from kraise_lab.ir import Type
from kraise_lab.raising.algebra.arithmetic import combine
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import form, linear
from kraise_lab.raising.algebra.logic import bounds_given, less
from kraise_lab.raising.algebra.patterns import as_update
from kraise_lab.raising.algebra.record import inherit, is_explained, joined, origin_of
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import (
    Rewriter,
    in_context,
    substitute,
    substitute_all,
)
from kraise_lab.raising.algebra.rules import Rule, apply_first
from kraise_lab.raising.algebra.tensors import State, Tensor, Update, define, read
from kraise_lab.raising.algebra.terms import (
    TRUE,
    Axis,
    Read,
    Term,
    reads_in,
    size_of,
    walk,
)
from kraise_lab.raising.passes.forward import forward
from kraise_lab.raising.passes.inverse import invert
from kraise_lab.raising.symbolic.comparisons import Accumulation, Fold, best_by_comparison
from kraise_lab.raising.symbolic.last_writes import Contest, Write, over_a_range, wherever
from kraise_lab.raising.symbolic.memory import Touch
from kraise_lab.raising.symbolic.rewritten import Ring, Trip, with_first_trips_apart


@dataclass(eq=False)
class Variable:
    state: State
    axes: tuple[Axis, ...]
    type: Type
    first: Term
    following: Term

    @property
    def current(self) -> Term:
        return read(self.state, self.axes)


@dataclass(eq=False)
class Stores:
    state: State
    first: Tensor
    last: Tensor
    """The plane at the end of the body."""
    independent: bool
    """Whether no trip touches an element that another writes."""


class Closed(NamedTuple):
    """A variable as its loop carried it, then its value after the loop and at the start of each trip."""

    current: Term
    final: Term
    during: Term


class Closer:
    def __init__(
        self, counter: Axis, variables: Sequence[Variable], planes: Sequence[Stores], limit: int
    ) -> None:
        self.final_values: dict[State, Term] = {}
        self.final_planes: dict[State, Tensor] = {}
        self._counter = counter
        self._limit = limit
        self._variables = variables
        self._is_guarded = False
        self._floor = counter.serial
        self._states = frozenset([*(v.state for v in variables), *(p.state for p in planes)])
        self._chains = {plane.state: _chain(plane, counter) for plane in planes}
        self._terms: dict[State, list[list[Term]]] = {v.state: [[v.following]] for v in variables}
        """What each state still depends on: a variable's next value, or the terms of each store."""
        for state, chain in self._chains.items():
            self._terms[state] = [list(store.terms) for store in chain or ()]
        self._forward()
        for plane in planes:
            if plane.independent:
                self._replace(plane.state, partial(read, plane.first))
        # Once the best value so far has a closed form, nothing shows which variables went with it.
        pending: list[Variable | Stores] = [v for v in variables if not self._close_variable(v, WINNER_RULES)]
        pending += planes
        while closed := [item for item in pending if self._close(item)]:
            pending = [item for item in pending if item not in closed]
        self.recurrent = [item.state for item in pending if self._is_read(item.state)]
        """The states that depend on an earlier trip in a way that has no closed form."""

    def _forward(self) -> None:
        settled = iter(
            forward([group for groups in self._terms.values() for group in groups], [], self._floor)[0]
        )
        self._terms = {state: [next(settled) for _ in groups] for state, groups in self._terms.items()}

    def _is_read(self, state: State) -> bool:
        return any(
            state in term.free for groups in self._terms.values() for group in groups for term in group
        )

    def _replace(self, state: State, value: Callable[[Sequence[Term]], Term]) -> None:
        rewriter = Rewriter(
            lambda term: value(term.args) if isinstance(term, Read) and term.tensor is state else None,
            lambda term: state in term.free,
        )
        self._terms = {
            key: [self._decided([rewriter.visit(term) for term in group]) for group in groups]
            for key, groups in self._terms.items()
        }

    def _decided(self, group: list[Term]) -> list[Term]:
        """A value from the trip before is used under a guard that shows that there was such a trip."""
        if not self._is_guarded:
            return group
        return [
            in_context(
                group[0] if place else TRUE, term, lambda part: self._counter in part.free and part.data, ()
            )
            for place, term in enumerate(group)
        ]

    def _is_explicit(self, terms: Sequence[Term]) -> bool:
        """Whether the terms depend on the trip only through the counter."""
        moving = self._states | {self._counter}
        opaque = any(not moving.isdisjoint(found.tensor.free) for found in reads_in(terms))
        return not opaque and all(self._states.isdisjoint(term.free) for term in terms)

    def _close(self, item: Variable | Stores) -> bool:
        return (
            self._close_variable(item, VARIABLE_RULES)
            if isinstance(item, Variable)
            else self._close_plane(item)
        )

    def _close_variable(self, variable: Variable, rules: VariableRules) -> bool:
        following = self._terms[variable.state][0][0]
        closed = apply_first(rules, following, self, variable)
        if closed is None:
            return False
        _, final, during = closed
        self.final_values[variable.state] = inherit(fitted(final, variable.type), origin_of(following))
        self._terms[variable.state] = []
        during = fitted(during, variable.type)
        self._replace(
            variable.state, lambda index: substitute(during, dict(zip(variable.axes, index, strict=True)))
        )
        return True

    def overwritten(self, following: Term, variable: Variable) -> Closed | None:
        write = Write.of(following, variable.current)
        if not self._is_explicit(write):
            return None
        if found := over_a_range(write, variable.first, self._counter):
            self._is_guarded |= write.guard is not TRUE
            return Closed(variable.current, *found)
        final = wherever(write, variable.first, self._counter)
        return Closed(variable.current, final, variable.current) if final else None

    def set_by_winner(self, following: Term, variable: Variable) -> Closed | None:
        write, counter = Write.of(following, variable.current), self._counter
        for best in self._variables:
            terms = self._terms[best.state] if best is not variable else []
            contest = Contest.of(write.guard, best.current, terms[0][0]) if terms else None
            if contest and self._is_explicit([contest.others, contest.candidate, write.value]):
                trip = contest.winner(best.first, counter)
                final = write.at(counter, trip, TRUE, variable.first) if trip else None
                return Closed(variable.current, final, variable.current) if final else None
        return None

    def accumulated(self, following: Term, variable: Variable) -> Closed | None:
        counter, found = self._counter, accumulation(following, variable, self._counter)
        if not found or not self._is_explicit([found[0]]):
            return None
        # The additions that the reduction stands for, the innermost first.
        steps = (
            [*walk([following], lambda term: variable.state in term.free)][::-1]
            if is_explained()
            else [following]
        )
        trip, origin = (
            Axis(counter.extent),
            joined(*[origin_of(t) for t in steps if t is not variable.current]),
        )

        def over(trips: Term) -> Fold:
            return lambda monoid, operand: inherit(
                reduce_where(monoid, [trip], trips, substitute(operand, {counter: trip})), origin
            )

        final, during = found[1](over(TRUE)), found[1](over(less(trip, counter)))
        return Closed(
            variable.current,
            final,
            variable.current if size_of([*variable.axes, counter]) > self._limit else during,
        )

    def _close_plane(self, plane: Stores) -> bool:
        chain, terms, counter = self._chains[plane.state], self._terms[plane.state], self._counter
        if chain is None or not all(map(self._is_explicit, terms)):
            return False
        stores = list(zip(chain, terms, strict=True))
        ring = Ring.of(stores, counter) if _overwrites(plane, stores) else None
        if _overwrites(plane, stores) and ring is None:
            return False
        if final := apply_first(PLANE_RULES, plane.last, self, plane, stores):
            self.final_planes[plane.state] = final
        is_read = self._is_read(plane.state)
        self._terms[plane.state] = []
        if ring and is_read:
            self._replace(plane.state, partial(read, ring.before_each_trip(plane.first)))
            self._forward()
            for group in [group for groups in self._terms.values() for group in groups if ring.period > 1]:
                group[:] = [with_first_trips_apart(term, counter) for term in group]
        return True

    def at_last_trip(self, plane: Stores, stores: Trip) -> Tensor | None:
        ring = Ring.of(stores, self._counter) if _overwrites(plane, stores) else None
        return ring.at_end(plane.first) if ring else None

    def over_all_trips(self, plane: Stores, stores: Trip) -> Tensor | None:
        tensor = plane.first
        for store, parts in stores:
            trip = Axis(self._counter.extent, self._counter.name)
            guard, value, *index = substitute_all(parts, {self._counter: trip})
            tensor = update = Update(
                tensor, (trip, *store.axes), index, guard, value, store.combine, store.origin
            )
            used = [axis for axis in update.axes if any(axis in term.free for term in update.terms)]
            if size_of(used) > self._limit and not invert(update):
                return None
        return tensor


VariableRules: TypeAlias = tuple[Rule[Term, [Closer, Variable], Closed], ...]

WINNER_RULES: VariableRules = (
    Rule(
        "take a variable that goes with the best value from the trip that wins",
        "It changes just when the best value does, so one reduction over values and trips finds it.",
        lambda following, closer, variable: closer.set_by_winner(following, variable),
    ),
)
VARIABLE_RULES: VariableRules = (
    Rule(
        "take a variable that each trip overwrites from the last trip",
        "No trip needs the value before, so only the last trip that writes it counts.",
        lambda following, closer, variable: closer.overwritten(following, variable),
    ),
    Rule(
        "turn a loop's accumulator into a reduction",
        "Each trip only combines something into the variable, so the trips need no order and the counter "
        "becomes an axis.",
        lambda following, closer, variable: closer.accumulated(following, variable),
    ),
)
PLANE_RULES: tuple[Rule[Tensor, [Closer, Stores, Trip], Tensor], ...] = (
    Rule(
        "take an array that each trip overwrites from the last trip",
        "Every trip writes the same elements afresh, so after the loop they hold what the last one wrote.",
        lambda _, closer, plane, stores: closer.at_last_trip(plane, stores),
    ),
    Rule(
        "do the stores of all a loop's trips at once",
        "The trips write different elements, or only combine into them, so the counter becomes an axis of "
        "the store.",
        lambda _, closer, plane, stores: closer.over_all_trips(plane, stores),
    ),
)


def _overwrites(plane: Stores, stores: Trip) -> bool:
    return not plane.independent and not accumulate([store for store, _ in stores])


def _chain(plane: Stores, counter: Axis) -> list[Update] | None:
    """The stores of one trip in order, if they are of a kind that may have a closed form."""
    stores, tensor = [], plane.last
    while isinstance(tensor, Update):
        stores.append(tensor)
        tensor = tensor.base
    places = [term for store in stores for term in (store.guard, *store.index)]
    waits = any(isinstance(item, State) for term in places for item in term.free)
    is_ring = Ring.of([(store, [*store.terms]) for store in stores], counter)
    promising = plane.independent or accumulate(stores) or is_ring or waits
    return stores[::-1] if tensor is plane.state and promising else None


def accumulate(stores: Sequence[Update]) -> bool:
    return all(s.combine and s.combine.regroups and s.combine == stores[0].combine for s in stores)


def fitted(term: Term, type: Type) -> Term:
    return wrap(term, type) if type.is_integer else term


def accumulation(following: Term, variable: Variable, counter: Axis) -> Accumulation | None:
    if found := as_update(following, variable.current, variable.type if variable.type.is_integer else None):
        monoid, operand = found
        return operand, lambda fold: combine(monoid, variable.first, fold(monoid, operand))
    if variable.type.is_float:
        return best_by_comparison(following, variable.current, variable.first, counter)
    return None


def trips_are_independent(touches: Sequence[Touch], counter: Axis, others: frozenset[Axis]) -> bool:
    """Whether an element's index tells which trip touches it.

    ``others`` are the thread axes along which threads may hand data to each other. Along the rest, sharing
    an element would be a race.
    """

    def varies(atom: Term) -> bool:
        born = [item.identity if isinstance(item, State) else item.serial for item in atom.free]
        return max(born, default=0) >= counter.serial or not others.isdisjoint(atom.free)

    shapes, coarse, ranges = set(), 0, []
    for touch in touches:
        offset, atoms = linear(touch.place.index)
        stride = abs(atoms.get(counter, 0))
        moving = {atom: weight for atom, weight in atoms.items() if atom is not counter and varies(atom)}
        shapes.add(form(0, {atom: weight for atom, weight in atoms.items() if atom not in moving}))
        coarse = math.gcd(coarse, *[weight for weight in moving.values() if abs(weight) > stride])
        fine = form(offset, {atom: weight for atom, weight in moving.items() if abs(weight) <= stride})
        ranges.append(bounds_given(touch.place.guard, fine))
        if not stride or len(shapes) > 1:
            return False
    if not touches:
        return True
    low, high = hull(*ranges)
    return high - low < stride and (not coarse or stride * (counter.extent - 1) + high - low < coarse)


def as_tensor(variable: Variable, value: Term) -> Tensor:
    return define(variable.state.name, variable.axes, value, like=variable.state)
