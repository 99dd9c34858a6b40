"""Which sums of products are matrix products."""

from __future__ import annotations

from typing import NamedTuple

from kraise_lab.raising.algebra.logic import both, conjuncts, select
from kraise_lab.raising.algebra.patterns import guarded
from kraise_lab.raising.algebra.terms import INT, TRUE, Read, Reduce, Term, is_op, zero


class Contraction(NamedTuple):
    left: Term
    right: Term
    factors: tuple[Term, ...]
    """What multiplies the whole of an integer sum."""
    guards: tuple[Term, Term] = (TRUE, TRUE)
    """Of each side, the tests that the other lacks the axes for. Where they fail, only this side is zero."""


def as_contraction(term: Reduce, counters: frozenset[object]) -> Contraction | None:
    if term.monoid.name != "add":
        return None
    guard, product = guarded(term.monoid, term.body)
    factors = []
    # Only in integers is it exact to move a factor out.
    while (
        term.type is INT and is_op(product, "mul") and any(a.free.isdisjoint(term.over) for a in product.args)
    ):
        outside, product = sorted(product.args, key=lambda arg: not arg.free.isdisjoint(term.over))
        factors.append(outside)
    if not is_op(product, "mul"):
        return None
    found = _sides(term, product, guard, (TRUE, TRUE), counters)
    if found is None and guard is not TRUE:
        guards = _one_sided(term, product, guard, counters)
        found = _sides(term, product, guard, guards, counters)
    return found and found._replace(factors=tuple(factors))


def _one_sided(term: Reduce, product: Term, guard: Term, counters: frozenset[object]) -> tuple[Term, Term]:
    """A triangle's test, on a row and the summed axis, would give the other matrix a row as well."""

    def tests_of(own: Term, other: Term) -> Term:
        private = own.free - other.free - counters - set(term.over)
        fitting = [test for test in conjuncts(guard) if test.free <= own.free.union(term.over, counters)]
        return both(*[test for test in fitting if not private.isdisjoint(test.axes)])

    return tests_of(*product.args), tests_of(*product.args[::-1])


def _sides(
    term: Reduce, product: Term, guard: Term, guards: tuple[Term, Term], counters: frozenset[object]
) -> Contraction | None:
    # A test is on both sides if it can be, since a zero times an infinity on the other side is a NaN.
    left, right = (
        select(both(*[t for t in conjuncts(guard) if t not in conjuncts(theirs)]), arg, zero(arg.type))
        for arg, theirs in zip(product.args, guards[::-1], strict=True)
    )
    own_left, own_right = (
        set(a.axes).difference(b.axes, counters) for a, b in ((left, right), (right, left))
    )
    if not (own_left | own_right).isdisjoint(term.over):
        return None
    matrix_times_vector = isinstance(left if own_left else right, Read) and bool(own_left or own_right)
    return Contraction(left, right, (), guards) if (own_left and own_right) or matrix_times_vector else None
