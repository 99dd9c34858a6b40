"""A special case that reads what the general case would is no special case.

A halo cell and a value carried over from the last trip both leave ``x[0] if i == 0 else x[i]`` behind.
"""

from __future__ import annotations

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.domain import Domain
from kraise_lab.raising.algebra.linear import add, bounds_of, form, linear
from kraise_lab.raising.algebra.logic import assuming, at_least_zero, negate, select
from kraise_lab.raising.algebra.rewrite import Rewriter, substitute_all
from kraise_lab.raising.algebra.rules import Rule, apply_first
from kraise_lab.raising.algebra.tabulation import tabulated
from kraise_lab.raising.algebra.terms import FALSE, TRUE, Read, Term, integer, is_op, walk


def absorb_borders(term: Term) -> Term:
    return Rewriter(lambda part: apply_first(RULES, part), lambda part: part.args).visit(term)


def _coarsened(term: Term) -> Term | None:
    """``256*b + t >= 512`` is ``b >= 2``, if t < 256."""
    offset, atoms = linear(term.args[0]) if is_op(term, "ge0") else (0, {})
    for major in sorted({abs(weight) for weight in atoms.values()} - {1}, reverse=True):
        fine = bounds_of(offset, {atom: weight for atom, weight in atoms.items() if weight % major})
        if (carry := fine.divided(major)).is_point:
            coarse = {atom: weight // major for atom, weight in atoms.items() if weight % major == 0}
            return at_least_zero(form(carry.low, coarse))
    return None


def _absorbed(term: Term) -> Term | None:
    if not is_op(term, "select") or term.args[0].data:
        return None
    condition, a, b = term.args
    for where, special, general in ((condition, a, b), (negate(condition), b, a)):
        ours, theirs = _choices(special), _choices(general)
        if not any(x is not y and x.tensor is y.tensor for x in ours for y in theirs):
            continue
        domain = Domain(where.axes, where, [*ours, *theirs])
        for _ in range(costs.MOST_CHANGES):
            if not domain.narrow():
                break
        same = dict(zip(domain.terms[len(ours) :], theirs, strict=True))
        mapping = {
            own: same[there]
            for own, there in zip(ours, domain.terms, strict=False)
            if there in same and same[there] is not own
        }
        if mapping:
            simpler = select(where, _with_choices(special, mapping), general)
            return (len(_choices(simpler)) < len(_choices(term)) and _absorbed(simpler)) or simpler
    return None


def _first_trips(term: Term) -> Term | None:
    """Values that roll through several variables leave a special case for each of the first few trips."""
    test = term.args[0] if is_op(term, "select") else term
    if not is_op(test, "ge0") or test.data or len(test.free) != 1:
        return None
    (axis,) = test.axes
    cases = min(costs.MOST_CHOICES, axis.extent - 1)
    general = assuming(at_least_zero(add(axis, -cases)), term)
    if general is term or not isinstance(general, Read):
        return None
    pairs = (substitute_all([term, general], {axis: integer(n)}) for n in range(cases))
    return general if all(ours is theirs for ours, theirs in pairs) else None


def _settled(term: Term) -> Term | None:
    if term.data or not (is_op(term, "all") or is_op(term, "any")):
        return None
    holds = tabulated(term, term.axes, costs.LARGEST_SEARCH)
    return None if holds is None else TRUE if holds.all() else None if holds.any() else FALSE


RULES = (
    Rule(
        "decide a test by trying every index",
        "Its parts can each hold or fail, but together they always come out the same.",
        _settled,
    ),
    Rule(
        "drop the special cases of the first few trips",
        "What the variables were given before the loop is what earlier trips would have left in them.",
        _first_trips,
    ),
    Rule(
        "test a whole block or row at once",
        "The test comes out the same for every thread of a block or row, so it needs only the coarser index.",
        _coarsened,
    ),
    Rule(
        "drop a special case that reads what the general case would",
        "At the border, the special index and the general one name the same element.",
        _absorbed,
    ),
)


def _choices(term: Term) -> list[Read]:
    arms = [arm for part in walk([term], lambda part: is_op(part, "select")) for arm in part.args[1:]]
    return [arm for arm in dict.fromkeys([term, *arms]) if isinstance(arm, Read)][: costs.MOST_CHOICES]


def _with_choices(term: Term, mapping: dict[Read, Read], depth: int = costs.CHOICE_DEPTH) -> Term:
    if is_op(term, "select") and depth:
        return select(term.args[0], *[_with_choices(arm, mapping, depth - 1) for arm in term.args[1:]])
    return mapping.get(term, term) if isinstance(term, Read) else term
