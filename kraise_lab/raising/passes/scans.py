"""A reduction whose range grows with another axis is a scan."""

from __future__ import annotations

import itertools

from kraise_lab.raising.algebra.linear import add, linear, scale, subtract
from kraise_lab.raising.algebra.logic import at_least_zero, both, conjuncts, extreme, select
from kraise_lab.raising.algebra.patterns import guarded
from kraise_lab.raising.algebra.record import inherit, origin_of
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import substitute
from kraise_lab.raising.algebra.tensors import Running, read
from kraise_lab.raising.algebra.terms import Axis, Reduce, Term, integer, is_op


def as_scan(term: Reduce, counters: frozenset[object]) -> Term | None:
    guard, value = guarded(term.monoid, term.body)
    for test, axis in itertools.product(conjuncts(guard), term.over):
        weight = linear(test.args[0])[1].get(axis) if is_op(test, "ge0") else None
        others = [other for other in term.over if other is not axis]
        if weight not in (1, -1) or test.data or not test.free.isdisjoint(others):
            continue
        # Count the axis from the end that the test keeps, so that the test reads `step <= last`.
        step = Axis(axis.extent, axis.name)
        counted = {axis: step if weight == -1 else scale(step, -1, axis.extent - 1)}
        last = add(substitute(test.args[0], counted), step)
        if step in last.free or not last.axes:
            continue
        rest = both(*[part for part in conjuncts(guard) if part is not test])
        each = reduce_where(term.monoid.starting(False), others, rest, value)
        body = substitute(inherit(each, origin_of(term)), counted)
        if not body.free.isdisjoint(last.axes) and last.bounds.high < axis.extent:
            body = substitute(body, {step: subtract(last, step)})
        if body.free.isdisjoint(last.axes):
            outer = [other for other in body.axes if other is not step and other not in counters]
            running = Running(term.monoid, [*outer, step], body, like=term)
            element = read(running, [*outer, extreme("min", last, integer(axis.extent - 1))])
            return inherit(
                select(at_least_zero(last), inherit(element, origin_of(term)), term.monoid.identity),
                origin_of(term),
            )
    return None
