"""An array whose stretches have formulas of their own, as after the trips of a short loop are merged."""

from __future__ import annotations

from collections.abc import Callable

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.rewrite import substitute_all
from kraise_lab.raising.algebra.rules import Rule
from kraise_lab.raising.algebra.tensors import Tensor, Update
from kraise_lab.raising.algebra.terms import Axis, Read, Term, integer, is_op, walk


def _in_pieces(update: Update, finish: Callable[[Update], Tensor]) -> Tensor | None:
    """A store for each case, which ``finish`` lays out. Cases along the last axis would interleave."""
    if update.size < costs.LARGE_ARRAY or update.combine:
        return None
    for axis in update.axes[:-1]:
        if 1 < axis.extent <= min(costs.MOST_CASES, _choices_on(axis, update.value) + 1):
            tensor, axes = update.base, [other for other in update.axes if other is not axis]
            for case in range(axis.extent):
                guard, value, *index = substitute_all(update.terms, {axis: integer(case)})
                tensor = finish(Update(tensor, axes, index, guard, value, origin=update.origin))
            return tensor
    return None


def _choices_on(axis: Axis, value: Term) -> int:
    """The outermost ones, between values that take some work."""
    choices = walk([value], lambda term: is_op(term, "select") and term.args[0].free == {axis})
    return sum(choice.args[1].data and not isinstance(choice.args[1], Read) for choice in choices)


RULES = (
    Rule(
        "store each case of a choice by itself",
        "Every element would otherwise compute all the cases, and keep one.",
        _in_pieces,
    ),
)
