"""How many trips a loop makes, found from its test alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import linear, weighted_bounds
from kraise_lab.raising.algebra.logic import both, conjuncts
from kraise_lab.raising.algebra.rewrite import substitute
from kraise_lab.raising.algebra.tensors import State
from kraise_lab.raising.algebra.terms import FALSE, Axis, Term, integer, is_op

MOST_TRIPS = (1 << 31) - 2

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
            return trips if trips is not None and _ends_by(test, guard, trips) else None
    return None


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
