"""How many trips a loop makes, found from its test alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from kraise_lab.ir import Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import add, linear, quotient, scale, subtract, weighted_bounds
from kraise_lab.raising.algebra.logic import both, conjuncts, extreme, select
from kraise_lab.raising.algebra.rewrite import substitute, substitute_all
from kraise_lab.raising.algebra.tensors import State
from kraise_lab.raising.algebra.terms import FALSE, INT, ZERO, Axis, Term, Wrap, integer, is_op

MOST_TRIPS = (1 << 31) - 2
_ENDLESS = 1 << 40
"""Trips of one thread, which would take hours."""

Test: TypeAlias = Callable[[Term], Term]
"""The loop's condition on a trip. It reads a fresh ``State`` for each variable that is no induction."""


def trip_count(test: Test, guard: Term) -> int | None:
    """The most trips that any thread makes, if a test that can only turn false decides it."""
    # A short stretch, over which nothing overflows, shows how fast the test closes.
    for stretch in (2, 1 << 6, 1 << 12, 1 << 18, 1 << 24, MOST_TRIPS):
        trip = Axis(stretch)
        condition = test(trip)
        if condition is FALSE:
            return 0
        if trip in condition.free or _reads_variables(condition, trip):
            trips = _closing_trip(condition, trip)
            trips = _first_false(test) if trips is None else trips
            if trips and trips <= MOST_TRIPS:  # A test that held all through the stretch may close sooner.
                sooner = _closing_trip(test(trip := Axis(trips + 1)), trip)
                trips = trips if sooner is None else min(max(sooner, 0), trips)
            return trips if trips is not None and _ends_by(test, guard, trips) else None
    return None


def own_trip_count(test: Test) -> Term | None:
    """Each thread's trips, if one variable steps towards a bound that may come from data."""
    trip = Axis(_ENDLESS)
    condition = test(trip)
    moving = [part for part in conjuncts(condition) if trip in part.free]
    if len(moving) != 1 or _reads_variables(condition, trip) or not (slack := _slack(moving[0])):
        return None
    slopes = [weight * _slope(atom, trip) for atom, weight in linear(slack)[1].items() if trip in atom.free]
    if len(slopes) != 1 or slopes[0] >= 0:
        return None
    begins, slack = substitute_all([condition, slack], {trip: ZERO})
    count = add(quotient(wrap(slack, Type.U64, begins), -slopes[0]), 1)
    return select(begins, extreme("max", extreme("min", count, integer(_ENDLESS)), ZERO), ZERO)


def _slack(test: Term) -> Term | None:
    """What is at least zero just where the test holds."""
    if is_op(test, "ge0"):
        return test.args[0]
    comparison = test.args[0] if is_op(test, "not") else test
    if not is_op(comparison, "lt") or comparison.args[0].type is not INT:
        return None
    excess = subtract(*comparison.args)
    return scale(excess, -1, -1) if comparison is test else excess


def _slope(atom: Term, trip: Axis) -> int:
    """How far it moves on each trip of a loop that ends, or 0 if that is not known.

    A variable that steps by a power of two and wraps meets the same values again, and so never gets out.
    """
    if not isinstance(atom, Wrap):
        return int(atom is trip)
    moving = {part: weight for part, weight in linear(atom.args[0])[1].items() if trip in part.free}
    return moving[trip] if [*moving] == [trip] and moving[trip].bit_count() == 1 else 0


def _closing_trip(condition: Term, trip: Axis) -> int | None:
    """The first trip on which a falling constraint is false for every thread."""
    counts = []
    for part in conjuncts(condition):
        if _falls(part, trip):
            weight = linear(part.args[0])[1][trip]
            counts.append(weighted_bounds([(1, part.args[0]), (-weight, trip)])[1] // -weight + 1)
    return min(counts, default=None)


def _first_false(test: Test) -> int | None:
    """By bisection, for when a long stretch overflows the variable though the loop would end before that."""
    low, high = 0, 1
    while (condition := test(integer(high))) is not FALSE:
        if high > MOST_TRIPS // 2 or condition.data:
            return None
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if test(integer(middle)) is FALSE else (middle, high)
    return high


def _ends_by(test: Test, guard: Term, trips: int) -> bool:
    trip = Axis(trips + 1)
    condition = test(trip)
    moving = [part for part in conjuncts(condition) if trip in part.free]
    most = costs.MOST_MASKED_TRIPS if any(part.data for part in moving) else MOST_TRIPS
    if trips > most or _reads_variables(condition, trip) or not all(_falls(part, trip) for part in moving):
        return False
    return both(guard, substitute(condition, {trip: integer(trips)})) is FALSE


def _reads_variables(condition: Term, trip: Axis) -> bool:
    return any(isinstance(item, State) and item.identity > trip.serial for item in condition.free)


def _falls(test: Term, trip: Axis) -> bool:
    atoms = linear(test.args[0])[1] if is_op(test, "ge0") else {}
    return atoms.get(trip, 0) < 0 and all(atom is trip or trip not in atom.free for atom in atoms)
