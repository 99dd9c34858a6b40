"""Traversals that rebuild terms through the simplifying constructors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import combine, rebuild_op
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import quotient, weighted
from kraise_lab.raising.algebra.logic import assuming, at_least_zero, both, conjuncts, negate
from kraise_lab.raising.algebra.record import inherit, inherit_folded, is_explained, origin_of
from kraise_lab.raising.algebra.tensors import Tensor, read
from kraise_lab.raising.algebra.terms import (
    TRUE,
    Axis,
    Monoid,
    Op,
    Quotient,
    Read,
    Reduce,
    Sum,
    Term,
    Undefined,
    Wrap,
    is_op,
    reduced,
    zero,
)


def reduction(monoid: Monoid, over: Sequence[Axis], body: Term) -> Term:
    """As written. ``reductions.tidy`` simplifies it."""
    body = zero(body.type) if isinstance(body, Undefined) else body
    if not over or monoid.is_identity(body):
        return combine(monoid, monoid.identity, body) if monoid.from_zero else body
    return reduced(monoid, over, body)


def rebuild(term: Term, args: Sequence[Term]) -> Term:
    if tuple(args) == term.args:
        return term
    match term:
        case Sum():
            new = weighted(zip(term.coefficients, args, strict=True), term.offset)
        case Op(name="ge0"):
            new = at_least_zero(args[0])
        case Op():
            new = rebuild_op(term, args)
        case Read():
            new = read(term.tensor, args)
        case Quotient():
            new = quotient(args[0], term.divisor)
        case Wrap():
            new = wrap(args[0], term.width)
        case Reduce():
            new = reduction(term.monoid, term.over, args[0])
    if is_explained():
        inherit_folded(new, term.args, args)
    return inherit(new, origin_of(term))


class Rewriter:
    """Applies ``rule`` from the leaves up, to the terms that ``enter`` accepts. It remembers its results."""

    def __init__(self, rule: Callable[[Term], Term | None], enter: Callable[[Term], object]) -> None:
        self._rule = rule
        self._enter = enter
        self._done: dict[Term, Term] = {}

    def visit(self, term: Term) -> Term:
        if not self._enter(term):
            return term
        done = self._done.get(term)
        if done is None:
            done = rebuild(term, [self.visit(arg) for arg in term.args])
            self._done[term] = done = inherit(self._rule(done) or done, origin_of(term))
        return done


class Substitution:
    """Replaces axes by terms."""

    def __init__(self, mapping: Mapping[Axis, Term]) -> None:
        self._mapping = {axis: term for axis, term in mapping.items() if axis is not term}
        self._keys = frozenset(self._mapping)
        self._done: dict[Term, Term] = {}
        self._done.update(self._mapping.items())

    def visit(self, term: Term) -> Term:
        if self._keys.isdisjoint(term.free):
            return term
        done = self._done.get(term)
        if done is None:
            if isinstance(term, Reduce) and self._clashes(term):
                fresh = [Axis(axis.extent, axis.name) for axis in term.over]
                inner = Substitution({**self._mapping, **dict(zip(term.over, fresh, strict=True))})
                done = inherit(reduction(term.monoid, fresh, inner.visit(term.body)), origin_of(term))
            else:
                done = rebuild(term, [self.visit(arg) for arg in term.args])
            self._done[term] = done
        return done

    def _clashes(self, term: Reduce) -> bool:
        captured = any(not new.free.isdisjoint(term.over) for new in self._mapping.values())
        return captured or not self._keys.isdisjoint(term.over)


def substitute(term: Term, mapping: Mapping[Axis, Term]) -> Term:
    return Substitution(mapping).visit(term)


def substitute_all(terms: Iterable[Term], mapping: Mapping[Axis, Term]) -> list[Term]:
    substitution = Substitution(mapping)
    return [substitution.visit(term) for term in terms]


def retarget(mapping: Mapping[Tensor, Tensor]) -> Rewriter:
    """Makes reads of some tensors read others."""

    def rule(term: Term) -> Term | None:
        if isinstance(term, Read) and term.tensor in mapping:
            return read(mapping[term.tensor], term.args)
        return None

    return Rewriter(rule, lambda term: term.data)


def map_tensors(
    roots: Sequence[Tensor], ordered: Iterable[Tensor], function: Callable[[Tensor], Tensor]
) -> list[Tensor]:
    """Applies a function to each computed tensor in ``ordered``, once its parts have been replaced."""
    mapping: dict[Tensor, Tensor] = {}
    rewriter = retarget(mapping)
    for tensor in ordered:
        if tensor.serial:
            terms = [rewriter.visit(term) for term in tensor.terms]
            mapping[tensor] = function(
                tensor.made_of(terms, [mapping.get(part, part) for part in tensor.tensors])
            )
    return [mapping.get(root, root) for root in roots]


def in_context(known: Term, term: Term, enter: Callable[[Term], object], tests: Collection[Term]) -> Term:
    """The term without the choices that the conditions around them decide.

    Of the conditions on data it follows only ``tests``, as each one doubles the contexts.
    """
    done: dict[tuple[Term, Term], Term] = {}

    def under(known: Term, condition: Term) -> Term:
        return both(known, *[part for part in conjuncts(condition) if not part.data or part in tests])

    def visit(known: Term, part: Term) -> Term:
        part = assuming(known, part) if enter(part) else part
        if not enter(part) or len(done) > costs.MOST_CONTEXTS:
            return part
        if (known, part) not in done:
            contexts = [known] * len(part.args)
            if is_op(part, "select"):
                contexts[1:] = under(known, part.args[0]), under(known, negate(part.args[0]))
            elif isinstance(part, Reduce) and not known.free.isdisjoint(part.over):
                contexts = [TRUE]
            args = [visit(context, arg) for context, arg in zip(contexts, part.args, strict=True)]
            done[known, part] = rebuild(part, args)
        return done[known, part]

    return visit(known, term)
