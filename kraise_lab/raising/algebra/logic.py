"""Conditions and choices. Integer comparisons become constraints ``form >= 0``."""

from __future__ import annotations

import math
from collections.abc import Iterable

from kraise_lab.analysis.intervals import Interval
from kraise_lab.ir import Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import add, form, linear, scale, subtract, weighted_bounds
from kraise_lab.raising.algebra.record import current_record
from kraise_lab.raising.algebra.terms import (
    FALSE,
    INT,
    TRUE,
    Const,
    Op,
    Quotient,
    Term,
    Undefined,
    in_order,
    is_op,
    op,
)


def _is_small(term: Term, *names: str) -> bool:
    return isinstance(term, Op) and term.name in names and term.operand_count <= costs.SMALL_NEST


def at_least_zero(term: Term) -> Term:
    low, high = term.bounds
    if low >= 0 or high < 0:
        return TRUE if low >= 0 else FALSE
    offset, atoms = linear(term)
    common = math.gcd(*atoms.values())
    offset, atoms = offset // common, {atom: weight // common for atom, weight in atoms.items()}
    extremes = [atom for atom in atoms if _is_small(atom, "min", "max") and not atom.data]
    if 0 < len(extremes) <= costs.MOST_SPLIT_EXTREMES:
        extreme = extremes[0]
        weight = atoms.pop(extreme)
        cases = [at_least_zero(add(form(offset, atoms), scale(arg, weight))) for arg in extreme.args]
        return both(*cases) if is_op(extreme, "min") == (weight > 0) else either(*cases)
    if len(atoms) == 1 and isinstance(only := next(iter(atoms)), Quotient):
        sign, divisor = atoms[only], only.divisor
        return at_least_zero(scale(only.args[0], sign, divisor * offset + (divisor - 1 if sign < 0 else 0)))
    reduced = form(offset, atoms)
    return op("ge0", (reduced,), Type.BOOL) if common == 1 else at_least_zero(reduced)


def less(a: Term, b: Term) -> Term:
    return at_least_zero(add(subtract(b, a), -1))


def within(term: Term, extent: int) -> Term:
    return both(at_least_zero(term), at_least_zero(scale(term, -1, extent - 1)))


def equal(a: Term, b: Term) -> Term:
    difference = subtract(a, b)
    offset, atoms = linear(difference)
    if atoms and offset % math.gcd(*atoms.values()):
        return FALSE
    low, high = difference.bounds
    if difference.data and low <= 0 <= high:
        return op("eq", (a, b), Type.BOOL)
    return within(difference, 1)


def negate(condition: Term) -> Term:
    if isinstance(condition, Const | Undefined):
        return FALSE if condition is TRUE else TRUE
    if is_op(condition, "ge0"):
        return at_least_zero(scale(condition.args[0], -1, -1))
    if _is_small(condition, "all", "any"):
        opposite = "any" if is_op(condition, "all") else "all"
        return op(opposite, in_order([negate(arg) for arg in condition.args]), Type.BOOL)
    return condition.args[0] if is_op(condition, "not") else op("not", (condition,), Type.BOOL)


def conjuncts(condition: Term) -> tuple[Term, ...]:
    return () if condition is TRUE else condition.args if is_op(condition, "all") else (condition,)


def constraints(condition: Term) -> list[Term]:
    """Forms that are at least zero wherever the condition holds."""
    return [part.args[0] for part in conjuncts(condition) if is_op(part, "ge0")]


def bounds_given(known: Term, term: Term) -> Interval:
    """The bounds of an integer at the points where ``known`` holds."""
    low, high = term.bounds
    atoms = linear(term)[1]
    for constraint in constraints(known):
        shared = [(atoms[atom], weight) for atom, weight in linear(constraint)[1].items() if atom in atoms]
        for ratio in {ours // theirs for ours, theirs in shared if ours % theirs == 0}:
            least, most = weighted_bounds([(1, term), (-ratio, constraint)])
            low, high = (max(low, least), high) if ratio > 0 else (low, min(high, most))
    return Interval(low, high)


def implies(known: Term, wanted: Term) -> bool:
    """True only if it does. It does not find every proof."""
    if known is wanted or wanted is TRUE or known is FALSE or wanted in conjuncts(known):
        return True
    if _is_small(wanted, "all"):
        return all(implies(known, part) for part in wanted.args)
    if _is_small(known, "any"):
        return all(implies(part, wanted) for part in known.args)
    if _is_small(wanted, "any"):
        return any(implies(known, part) for part in wanted.args)
    return is_op(wanted, "ge0") and bounds_given(known, wanted.args[0])[0] >= 0


def given(known: Term, condition: Term) -> Term:
    """A condition that agrees with this one wherever ``known`` holds."""
    if known is TRUE or isinstance(condition, Const):
        return condition
    # Nested choices and long conjunctions ask the same question over and over.
    answers = current_record().simplified
    if (answer := answers.get((known, condition))) is None:
        answer = answers[known, condition] = _given(known, condition)
    return answer


def _given(known: Term, condition: Term) -> Term:
    if implies(known, condition):
        return TRUE
    if _is_small(condition, "all", "any"):
        parts = [given(known, part) for part in condition.args]
        if parts == list(condition.args):
            return condition
        return both(*parts) if is_op(condition, "all") else either(*parts)
    return FALSE if implies(known, negate(condition)) else condition


def _conjunction(parts: Iterable[Term]) -> Term:
    ordered = in_order(parts)
    return op("all", ordered, Type.BOOL) if len(ordered) > 1 else ordered[0] if ordered else TRUE


def both(*conditions: Term) -> Term:
    wanted = [condition for condition in conditions if condition is not TRUE]
    if any(condition is FALSE or isinstance(condition, Undefined) for condition in wanted):
        return FALSE
    if len(wanted) == 1:
        return wanted[0]
    parts = list(in_order({part for condition in wanted for part in conjuncts(condition)}))
    if len(parts) > costs.MOST_COMPARED_CONDITIONS:
        return _conjunction(parts)
    for part in list(parts):
        others = [other for other in parts if other is not part]
        simpler = given(_conjunction(others), part)
        if simpler is TRUE:
            parts = others
        elif simpler is not part:
            return both(*others, simpler)
    return _conjunction(parts)


def either(*conditions: Term) -> Term:
    return negate(both(*[negate(condition) for condition in conditions]))


def assuming(known: Term, term: Term) -> Term:
    """The term without the outer choices that ``known`` decides."""
    while is_op(term, "select"):
        condition = given(known, term.args[0])
        if not isinstance(condition, Const):
            break
        term = term.args[1 if condition is TRUE else 2]
    return term


def select(condition: Term, a: Term, b: Term) -> Term:
    if isinstance(condition, Const | Undefined):
        return a if condition is TRUE else b
    if is_op(condition, "not") or is_op(condition, "any"):
        condition, a, b = negate(condition), b, a
    a = assuming(condition, a)
    b = assuming(negate(condition), b) if is_op(b, "select") else b
    if a is b or isinstance(b, Undefined):
        return a
    if isinstance(a, Undefined):
        return b
    if a.type is Type.BOOL:
        if b is FALSE or a is TRUE:
            return both(condition, a) if b is FALSE else either(condition, b)
        return either(both(condition, a), both(negate(condition), b))
    return _merged_choice(condition, a, b) or _extreme(condition, a, b) or choice(condition, a, b)


def choice(condition: Term, a: Term, b: Term) -> Term:
    return op("select", (condition, a, b), a.type)


def _merged_choice(condition: Term, a: Term, b: Term) -> Term | None:
    """Nested choices among only two values are one choice, which is how piecewise definitions merge."""
    if not (is_op(a, "select") or is_op(b, "select")):
        return None
    leaves = dict.fromkeys(
        leaf for arm in (a, b) for leaf in (arm.args[1:] if is_op(arm, "select") else (arm,))
    )
    if len(leaves) != 2:
        return None
    first, second = leaves

    def gives_first(arm: Term) -> Term:
        if not is_op(arm, "select"):
            return TRUE if arm is first else FALSE
        return arm.args[0] if arm.args[1] is first else negate(arm.args[0])

    tests = gives_first(a), gives_first(b)
    positive = select(condition, *tests)
    negative = negate(select(condition, *map(negate, tests)))
    merged = min(positive, negative, key=_operand_count)
    if isinstance(merged, Const):
        return first if merged is TRUE else second
    return choice(negate(merged), second, first) if is_op(merged, "any") else choice(merged, first, second)


def _operand_count(condition: Term) -> int:
    return condition.operand_count if isinstance(condition, Op) else 1


def _extreme(condition: Term, a: Term, b: Term) -> Term | None:
    """``a if a < b else b``, on integers."""
    if a.type is INT and is_op(condition, "ge0"):
        for name, difference in (("max", subtract(a, b)), ("min", subtract(b, a))):
            if condition in (at_least_zero(difference), at_least_zero(add(difference, -1))):
                return extreme(name, a, b)
    return None


def extreme(name: str, a: Term, b: Term) -> Term:
    """The ``min`` or ``max`` of two integers."""
    low, high = weighted_bounds([(1, a), (-1, b)])
    if low >= 0 or high <= 0:
        return a if (low >= 0) == (name == "max") else b
    return op(name, in_order((a, b)), INT)
