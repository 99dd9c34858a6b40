"""A variable that some trips overwrite holds what the last of them gave it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kraise_lab.ir import Type
from kraise_lab.raising.algebra.arithmetic import floating, reinterpret
from kraise_lab.raising.algebra.linear import add, linear, quotient, remainder, scale, subtract, weighted
from kraise_lab.raising.algebra.logic import at_least_zero, both, conjuncts, extreme, less, negate, select
from kraise_lab.raising.algebra.patterns import as_update
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import substitute
from kraise_lab.raising.algebra.terms import (
    INT,
    TRUE,
    Axis,
    Monoid,
    Op,
    Reduce,
    Term,
    integer,
    is_op,
    walk,
    zero,
)

_LAST = Monoid("max", Type.I64)


class Write(NamedTuple):
    """``value if guard else current``."""

    guard: Term
    value: Term

    @staticmethod
    def of(following: Term, current: Term) -> Write:
        guard: Term = TRUE
        while is_op(following, "select") and current in following.args[1:]:
            condition, a, b = following.args
            guard, following = (
                both(guard, condition if b is current else negate(condition)),
                a if b is current else b,
            )
        return Write(guard, following)

    def at(self, counter: Axis, trip: Term, happened: Term, otherwise: Term) -> Term:
        return select(both(at_least_zero(trip), happened), substitute(self.value, {counter: trip}), otherwise)


def over_a_range(write: Write, first: Term, counter: Axis) -> tuple[Term, Term] | None:
    """The value after the loop and at the start of each trip, if the trips that write are consecutive."""
    last: Term = integer(counter.extent - 1)
    falling = []
    for test in conjuncts(write.guard):
        atoms = linear(test.args[0])[1] if is_op(test, "ge0") else {test: 0}
        if any(counter in atom.free and atom is not counter for atom in atoms):
            return None
        if (weight := atoms.get(counter, 0)) < 0:
            falling.append(test)
            last = extreme("min", last, quotient(weighted([(1, test.args[0]), (-weight, counter)]), -weight))
    rest = both(*[test for test in conjuncts(write.guard) if test not in falling])
    final, before = (
        write.at(counter, trip, substitute(rest, {counter: trip}), first) for trip in (last, add(counter, -1))
    )
    return final, select(substitute(both(*falling), {counter: add(counter, -1)}), before, final)


def wherever(write: Write, first: Term, counter: Axis) -> Term | None:
    """The value after the loop, unless the test needs a running extreme, which is slower than the loop."""
    tests = walk([write.guard], lambda term: term.height and counter in term.free)
    if any(isinstance(term, Reduce) and term.monoid.name in ("min", "max") for term in tests):
        return None
    trip = Axis(counter.extent)
    marked = select(substitute(write.guard, {counter: trip}), trip, integer(-1))
    return write.at(counter, reduce_where(Monoid("max", Type.I32), [trip], TRUE, marked), TRUE, first)


class Contest(NamedTuple):
    """``if others and candidate > best: best = candidate``."""

    others: Term
    candidate: Term
    wants_most: bool
    is_strict: bool

    @staticmethod
    def of(guard: Term, best: Term, following: Term) -> Contest | None:
        """If the guard is the very test on which ``best`` changes."""
        tests = [test for test in conjuncts(guard) if best.free <= test.free]
        others = both(*[test for test in conjuncts(guard) if test not in tests])
        for contest in _readings(tests[0], best, others) if len(tests) == 1 else ():
            if best.type is not INT:
                if select(guard, contest.candidate, best) is following:
                    return contest
            elif found := as_update(following, best):
                monoid, operand = found
                is_same = monoid.name == ("max" if contest.wants_most else "min")
                if is_same and select(others, contest.candidate, monoid.identity) is operand:
                    return contest
        return None

    def winner(self, first: Term, counter: Axis) -> Term | None:
        """The trip that last changed it, or a negative number.

        One reduction ranks each value together with its trip. A second, to find the best value again, might
        see it rounded otherwise.
        """
        trips, rank = counter.extent, _rank(self.candidate)
        if rank is None:
            return None
        a, b = (self.candidate, first) if self.wants_most else (first, self.candidate)
        if a.type is INT:
            beats = less(b, a) if self.is_strict else negate(less(a, b))
        else:
            beats = floating("gt" if self.is_strict else "ge", [a, b])
        rank = add(rank, -rank.bounds.low) if self.wants_most else scale(rank, -1, rank.bounds.high)
        span = 1 << (trips - 1).bit_length()
        key = weighted([(span, rank), (1, scale(counter, -1, span - 1) if self.is_strict else counter)])
        if not key.bounds.fits(Type.I64):
            return None
        trip = Axis(trips)
        keys = substitute(select(both(self.others, beats), key, integer(-1)), {counter: trip})
        best = reduce_where(_LAST, [trip], TRUE, keys)
        place = remainder(best, span)
        return select(
            at_least_zero(best), scale(place, -1, span - 1) if self.is_strict else place, integer(-1)
        )


def _readings(test: Term, best: Term, others: Term) -> Sequence[Contest]:
    if is_op(test, "ge0") and (weight := linear(test.args[0])[1].get(best)) in (1, -1):
        bound = subtract(best, scale(test.args[0], weight))
        return [Contest(others, add(bound, -weight * strict), weight < 0, strict) for strict in (True, False)]
    if (
        isinstance(test, Op)
        and test.name in ("lt", "le", "gt", "ge")
        and best in test.args
        and best.type.is_float
    ):
        a, b = test.args
        return [
            Contest(others, a if b is best else b, (test.name[0] == "g") == (b is best), test.name[1] == "t")
        ]
    return []


def _rank(value: Term) -> Term | None:
    """An integer that is ordered as the values are, with both zeros alike."""
    if value.type is INT:
        return value
    if value.type.size > 4:
        return None
    bits = reinterpret(floating("abs", [value]), value.type, Type.integer(value.type.bits, signed=True))
    return select(floating("lt", [value, zero(value.type)]), scale(bits, -1), bits)
