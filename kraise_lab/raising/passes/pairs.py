"""Neighbours that are combined through memory or a shuffle become a reduction over a short axis.

``f[i] ⊕ f[i + s]`` reads ``f`` twice; ``⊕(j < 2) f[i + s*j]`` reads it once. So a tree can be substituted
level by level without doubling, and its levels merge into one reduction.
"""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import form, linear, subtract, weighted
from kraise_lab.raising.algebra.logic import assuming, at_least_zero, both, conjuncts, select
from kraise_lab.raising.algebra.patterns import (
    as_update,
    combine_all,
    generalise,
    guarded,
    monoid_of,
    operands,
    with_zeros,
)
from kraise_lab.raising.algebra.record import inherit, origin_of
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import rebuild, reduction, substitute
from kraise_lab.raising.algebra.rules import Rule, apply_first
from kraise_lab.raising.algebra.tensors import Update, read
from kraise_lab.raising.algebra.terms import (
    ONE,
    TRUE,
    ZERO,
    Axis,
    Const,
    Monoid,
    Read,
    Reduce,
    Term,
    Wrap,
    is_op,
)


class Pairer:
    """Looks only at reads of tensors newer than ``floor``."""

    def __init__(self, floor: int) -> None:
        self._floor = floor
        self._done: dict[Term, Term] = {}

    def visit(self, term: Term) -> Term:
        if term.latest <= self._floor:
            return term
        done = self._done.get(term)
        if done is None:
            done = apply_first(RULES, term, self) or rebuild(term, [self.visit(a) for a in term.args])
            self._done[term] = inherit(done, origin_of(term))
        return done

    def _is_stored(self, term: Term) -> bool:
        if not (isinstance(term, Read) and isinstance(term.tensor, Update)):
            return False
        # A thread that combines its own registers, as a sorting network does, has no partner.
        is_register = term.tensor.is_local and isinstance(term.args[-1], Const)
        return term.tensor.serial > self._floor and not is_register

    def conditional(self, term: Term) -> Term | None:
        """``f[i] ⊕ f[j] if c else f[i]``."""
        if not is_op(term, "select") or not self._is_stored(term.args[2]):
            return None
        condition, updated, own = term.args
        width = updated.width if isinstance(updated, Wrap) else None
        found = as_update(updated, own, width) or _as_pair(updated.args[0] if width else updated, own)
        if found is None:
            return None
        monoid, other = found
        paired = _pair(monoid, own, select(condition, assuming(condition, other), monoid.identity))
        if paired is None:
            return None
        inherit(paired, origin_of(updated))  # The line that combines comes before that of its guard.
        return wrap(paired, width) if width else paired

    def combined(self, term: Term) -> Term | None:
        monoid = monoid_of(term)
        if monoid is None or monoid.name in ("all", "any"):
            return None
        parts = operands(monoid, term)
        stored = [part for part in parts if self._is_stored(guarded(with_zeros(monoid, [part]), part)[1])]
        if len(stored) < 2:
            return None
        merged = _progression(monoid, stored)
        if merged is None and len(stored) == 2:
            merged = _pair(monoid, *stored) or _pair(monoid, *stored[::-1])
        if merged is None:
            return None
        return combine_all(monoid, [*[self.visit(part) for part in parts if part not in stored], merged])


RULES: tuple[Rule[Term, [Pairer], Term], ...] = (
    Rule(
        "turn a guarded step of a tree or a scan into a reduction",
        "An element that takes in its partner where a test holds is a reduction over the two, which reads "
        "the array once.",
        lambda term, pairer: pairer.conditional(term),
    ),
    Rule(
        "turn the combining of neighbours into a reduction",
        "Evenly spaced elements that are combined are a short reduction, which can merge with the next "
        "level.",
        lambda term, pairer: pairer.combined(term),
    ),
)


def _as_pair(term: Term, own: Term) -> tuple[Monoid, Term] | None:
    """The monoid and the partner, if the term already pairs our own element with one."""
    if isinstance(term, Reduce) and [axis.extent for axis in term.over] == [2]:
        first, second = (substitute(term.body, {term.over[0]: side}) for side in (ZERO, ONE))
        return (term.monoid, second if first is own else first) if own in (first, second) else None
    return None


def _progression(monoid: Monoid, parts: Sequence[Term]) -> Term | None:
    if not all(isinstance(part, Read) for part in parts):
        return None
    step = Axis(len(parts))
    common = generalise(sorted(parts, key=lambda part: [linear(i)[0] for i in part.args]), step)
    return reduction(monoid, [step], common) if common and step in common.free else None


def _pair(monoid: Monoid, own: Term, partner: Term) -> Term | None:
    monoid = with_zeros(monoid, [partner])
    guard, other = guarded(monoid, partner)
    if not (isinstance(own, Read) and isinstance(other, Read)) or own.tensor is not other.tensor:
        return None
    if own.args[:-1] != other.args[:-1] or own is other:
        return None
    *outer, here = own.args
    distance = subtract(other.args[-1], here)
    side = Axis(2)
    if isinstance(distance, Const):
        step = distance.bounds.low
        moving = [test for test in conjuncts(guard) if _holds_on_own_side(test, abs(step))]
        either_side = both(
            *[at_least_zero(weighted([(1, t.args[0]), (-abs(step), side)], abs(step))) for t in moving]
        )
        element = read(own.tensor, [*outer, weighted([(1, here), (step, side)])])
        rest = both(*[test for test in conjuncts(guard) if test not in moving])
        return (
            select(rest, reduce_where(monoid, [side], either_side, element), reduction(monoid, [], own))
            if moving or rest is TRUE
            else None
        )

    # A butterfly: the partner is a step up or a step down, and both lanes combine the same two elements.
    offset, atoms = linear(distance)
    step = distance.bounds.high
    two_valued = step > 0 and not any(weight % (2 * step) for weight in (offset - step, *atoms.values()))
    if guard is not TRUE or distance.bounds.low != -step or not two_valued:
        return None
    down = form((offset - step) // 2, {atom: weight // 2 for atom, weight in atoms.items()})
    return reduction(
        monoid, [side], read(own.tensor, [*outer, weighted([(1, here), (1, down), (step, side)])])
    )


def _holds_on_own_side(test: Term, distance: int) -> bool:
    """Whether a test of the partner, moved back by the distance, is always true of our own element."""
    return is_op(test, "ge0") and test.args[0].bounds.low + distance >= 0
