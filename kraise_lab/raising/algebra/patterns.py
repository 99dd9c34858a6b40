"""Recognising terms: as updates by a monoid, and as instances of one term along an axis."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import pairwise

from kraise_lab.ir import Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import combine, floating, is_fused_product
from kraise_lab.raising.algebra.linear import form, linear, subtract, weighted
from kraise_lab.raising.algebra.logic import both, negate, select
from kraise_lab.raising.algebra.record import inherit, joined, origin_of
from kraise_lab.raising.algebra.rewrite import rebuild
from kraise_lab.raising.algebra.tensors import State
from kraise_lab.raising.algebra.terms import (
    INT,
    TRUE,
    Axis,
    Const,
    Monoid,
    Op,
    Quotient,
    Read,
    Reduce,
    Sum,
    Term,
    Wrap,
    const,
    fitting,
    is_op,
    zero,
)

_FLOAT_MONOIDS = ("add", "min", "max")
_OTHER_MONOIDS = ("min", "max", "and", "or", "xor", "all", "any")


def monoid_of(term: Term) -> Monoid | None:
    """The monoid that the term's outermost operation belongs to."""
    if isinstance(term, Sum):
        return Monoid("add", INT)
    if not isinstance(term, Op) or is_fused_product(term):
        return None
    name = "add" if term.name == "fma" else term.name
    if name not in (_FLOAT_MONOIDS if term.type.is_float else _OTHER_MONOIDS):
        return None
    if term.type is INT:
        return Monoid(name, fitting(*[arg.bounds for arg in term.args]))
    monoid = Monoid(name, term.type)
    return monoid if name != "xor" and monoid.regroups else None


def _outer_operands(monoid: Monoid, term: Term) -> Sequence[Term]:
    """Those of its outermost operation, if that is the monoid's."""
    if monoid.rounds and is_op(term, "fma") and not is_fused_product(term):
        return term.args[2], floating("fma", [*term.args[:2], const(-0.0, term.type)])
    return term.args if is_op(term, monoid.name) else ()


def operands(monoid: Monoid, term: Term) -> list[Term]:
    """The terms that the monoid combines into this one."""
    if isinstance(term, Sum) and monoid.name == "add":
        parts = [form(0, {atom: weight}) for atom, weight in linear(term)[1].items()]
        return parts + [form(term.offset, {})] * bool(term.offset)
    found: list[Term] = []
    pending = [term]
    while pending:
        part = pending.pop()
        if (inner := _outer_operands(monoid, part)) and len(found) + len(pending) < costs.MOST_OPERANDS:
            pending.extend(reversed(inner))
        else:
            found.append(part)
    return found


def combine_all(monoid: Monoid, terms: Sequence[Term]) -> Term:
    result: Term = monoid.identity
    for term in terms:
        result = combine(monoid, result, term)
    return result


def unfused(monoid: Monoid, term: Term) -> Term:
    """An ``fma`` into a sum that is regrouped counts as a product."""
    guard, value = guarded(monoid, term)
    if not monoid.rounds or not any(map(is_fused_product, parts := operands(monoid, value))):
        return term
    products = [floating("mul", part.args[:2]) if is_fused_product(part) else part for part in parts]
    return select(guard, combine_all(monoid.starting(False), products), monoid.identity)


def guarded(monoid: Monoid, term: Term) -> tuple[Term, Term]:
    """Splits ``value if guard else identity``."""
    guard: Term = TRUE
    while is_op(term, "select") and any(map(monoid.is_identity, term.args[1:])):
        condition, a, b = term.args
        guard, term = (
            (both(guard, condition), a) if monoid.is_identity(b) else (both(guard, negate(condition)), b)
        )
    if monoid.name == "any":
        return both(guard, term), TRUE
    return guard, term


def with_zeros(monoid: Monoid, terms: Sequence[Term]) -> Monoid:
    """For a float sum of terms that may be padded with +0.0, the monoid of which that is the identity."""
    if not monoid.rounds or monoid.from_zero:
        return monoid
    values = [guarded(monoid, term)[1] for term in terms]
    padded = any(is_op(value, "select") and zero(value.type) in value.args[1:] for value in values)
    return monoid.starting(from_zero=padded)


def with_sign_of_zero(value: Term, is_negative: Term) -> Term:
    """It changes nothing but the sign of a zero, and so keeps the derivative."""
    nought = zero(value.type)
    return select(
        is_negative, floating("neg", [floating("sub", [nought, value])]), floating("add", [value, nought])
    )


def without_sign_of_zero(term: Term) -> Term | None:
    """The value that ``with_sign_of_zero`` was given, if it made this term."""
    for arm in term.args[1:] if is_op(term, "select") else ():
        if is_op(arm, "add") and arm.args[1] is zero(term.type):
            made = with_sign_of_zero(arm.args[0], term.args[0])
            if set(made.args[1:]) == set(term.args[1:]):
                return arm.args[0]
    return None


def as_update(term: Term, old: Term, width: Type | None = None) -> tuple[Monoid, Term] | None:
    """The monoid and the operand for which ``term`` is ``old ⊕ operand``, up to wrapping at ``width``."""
    return _UpdateFinder(old).visit(term, width)


class _UpdateFinder:
    def __init__(self, old: Term) -> None:
        self._old = old
        self._done: dict[tuple[Term, Type | None], tuple[Monoid, Term] | None] = {}

    def visit(self, term: Term, width: Type | None) -> tuple[Monoid, Term] | None:
        if not term.free >= self._old.free or not term.data or term.latest < self._old.latest:
            return None
        if (term, width) not in self._done:
            find = (
                self._wrapped
                if isinstance(term, Wrap)
                else self._chosen
                if is_op(term, "select")
                else self._combined
            )
            self._done[term, width] = find(term, width)
        return self._done[term, width]

    def _wrapped(self, term: Term, width: Type | None) -> tuple[Monoid, Term] | None:
        harmless = isinstance(term, Wrap) and width and term.width.bits >= width.bits
        found = self.visit(term.args[0], width) if harmless else None
        return found if found and found[0].name in ("add", "and", "or", "xor") else None

    def _chosen(self, term: Term, width: Type | None) -> tuple[Monoid, Term] | None:
        condition, *arms = term.args
        found = {arm: self.visit(arm, width) for arm in arms if arm is not self._old}
        updates = {arm: update for arm, update in found.items() if update}
        monoids = {monoid for monoid, _ in updates.values()}
        if len(monoids) != 1 or len(updates) < len(found):
            return None
        (monoid,) = monoids
        return monoid, select(
            condition, *[updates[arm][1] if arm in updates else monoid.identity for arm in arms]
        )

    def _combined(self, term: Term, width: Type | None) -> tuple[Monoid, Term] | None:
        if is_op(term, "sub") and term.type.is_float:
            term = floating("add", [term.args[0], floating("neg", [term.args[1]])])
        monoid = monoid_of(term)
        if monoid is None or (is_op(term, "fma") and not self._may_accumulate()):
            return None
        if monoid.type.is_integer and monoid.name != "add":
            monoid = Monoid(monoid.name, fitting(self._old.bounds, *[arg.bounds for arg in term.args]))
        # The brackets inside what is added stay, as `x + (y + m)` may be written so that it cancels.
        parts = _outer_operands(monoid, term) if monoid.rounds else operands(monoid, term)
        for position, part in enumerate(parts):
            inner: tuple[Monoid, Term] | None = (monoid, monoid.identity) if part is self._old else None
            may_hold_it = isinstance(part, Wrap) or is_op(part, "select") or monoid.rounds
            if inner is None and may_hold_it:
                inner = self.visit(part, width if monoid.name not in ("min", "max") else None)
            if inner and inner[0] == monoid:
                return monoid, combine_all(monoid, [*parts[:position], inner[1], *parts[position + 1 :]])
        return None

    def _may_accumulate(self) -> bool:
        """Only a sum that a loop carries is worth taking an ``fma`` apart for."""
        is_carried = any(isinstance(item, State) for item in self._old.free)
        return is_carried and not any(index.data for index in self._old.args)


def generalise(terms: Sequence[Term], axis: Axis) -> Term | None:
    """One term that equals ``terms[axis]``, if they differ only in integers that step evenly."""
    return _Generaliser(axis).visit(tuple(terms))


class _Generaliser:
    def __init__(self, axis: Axis) -> None:
        self._axis = axis
        self._done: dict[tuple[Term, ...], Term | None] = {}

    def visit(self, terms: tuple[Term, ...]) -> Term | None:
        if terms not in self._done:
            self._done[terms] = self._common(terms)
        return self._done[terms]

    def _common(self, terms: tuple[Term, ...]) -> Term | None:
        first = terms[0]
        if len(set(terms)) == 1:
            return first
        if any(term.type is not first.type for term in terms):
            return None
        if first.type is INT:
            steps = {subtract(b, a) for a, b in pairwise(terms)}
            if len(steps) == 1 and isinstance(step := steps.pop(), Const):
                return weighted([(1, first), (step.bounds.low, self._axis)])
            if any(isinstance(term, Sum) for term in terms):
                return self._common_sum(terms)
        if not first.args or len({_head(term) for term in terms}) > 1:
            return None
        args = self._columns([term.args for term in terms])
        return None if args is None else inherit(rebuild(first, args), joined(*map(origin_of, terms)))

    def _common_sum(self, terms: tuple[Term, ...]) -> Term | None:
        forms = [linear(term) for term in terms]
        shared = dict(set.intersection(*[set(atoms.items()) for _, atoms in forms]))
        rests = [
            sorted((item for item in atoms.items() if item[0] not in shared), key=lambda item: item[1])
            for _, atoms in forms
        ]
        if len({tuple(weight for _, weight in rest) for rest in rests}) > 1:
            return None
        args = self._columns(
            [
                (form(offset, {}), *[atom for atom, _ in rest])
                for (offset, _), rest in zip(forms, rests, strict=True)
            ]
        )
        if args is None:
            return None
        return weighted(
            [(1, form(0, shared)), *zip([1, *[weight for _, weight in rests[0]]], args, strict=True)]
        )

    def _columns(self, rows: Sequence[tuple[Term, ...]]) -> list[Term] | None:
        found = []
        for column in zip(*rows, strict=True):
            common = self.visit(column)
            if common is None:
                return None
            found.append(common)
        return found


def _head(term: Term) -> Hashable:
    """All of a term but its operands."""
    match term:
        case Op():
            return term.name, term.width, len(term.args)
        case Read():
            return term.tensor
        case Quotient():
            return term.divisor
        case Wrap():
            return term.width
        case Reduce():
            return term.monoid, term.monoid.from_zero, term.over
    return term
