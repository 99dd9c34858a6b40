"""The rules for reductions. Each gives an equal term, or None where it does not apply."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import convert, floating
from kraise_lab.raising.algebra.domain import Domain
from kraise_lab.raising.algebra.linear import add, linear, scale
from kraise_lab.raising.algebra.logic import both, conjuncts, select
from kraise_lab.raising.algebra.patterns import (
    combine_all,
    generalise,
    guarded,
    operands,
    with_zeros,
    without_sign_of_zero,
)
from kraise_lab.raising.algebra.record import current_record, inherit, origin_of
from kraise_lab.raising.algebra.rewrite import Rewriter, reduction, substitute
from kraise_lab.raising.algebra.rules import Rule, apply_first
from kraise_lab.raising.algebra.terms import (
    FALSE,
    INT,
    TRUE,
    Axis,
    Const,
    Monoid,
    Reduce,
    Term,
    integer,
    intern,
    is_op,
    reads_in,
    size_of,
    walk,
    zero,
)


class Dummy(Axis):
    """The axis of a tidy reduction. They are shared, so that equal reductions are one term."""

    __slots__ = ()


def tidier() -> Rewriter:
    """A rewriter that applies the rules to every reduction, until none applies."""
    tidied = current_record().tidy

    def rule(term: Term) -> Term | None:
        if not isinstance(term, Reduce) or term.serial in tidied:
            return None
        if simpler := apply_first(RULES, term):
            return rewriter.visit(inherit(simpler, origin_of(term)))
        return _with_dummies(term)

    rewriter = Rewriter(rule, lambda term: term.height)
    return rewriter


def tidy(term: Term) -> Term:
    return tidier().visit(term)


def reduce_where(monoid: Monoid, over: Sequence[Axis], guard: Term, value: Term) -> Term:
    return reduction(monoid, over, select(guard, value, monoid.identity))


def written_out(term: Reduce) -> Term:
    """For one whose other axes, if it has any, have one element each."""
    axis = max(term.over, key=lambda axis: axis.extent)
    return combine_all(term.monoid, [substitute(term.body, {axis: integer(n)}) for n in range(axis.extent)])


def _repeated(monoid: Monoid, term: Term, times: int) -> Term:
    if monoid.idempotent or times == 1:
        return term
    if monoid.name == "xor":
        return scale(term, times % 2)
    if term.type is INT:
        return scale(term, times)
    return floating("mul", [convert(integer(times), term.type), term])


def gather_zeros(term: Reduce) -> Term | None:
    """Partial sums start from +0.0, and tiles are padded with it. One such zero does what they all do."""
    if not term.monoid.rounds:
        return None
    monoid = with_zeros(term.monoid, [term.body])
    guard, value = guarded(monoid, term.body)
    parts = operands(monoid, value)
    if zero(term.type) in parts:
        value = combine_all(monoid.starting(False), [part for part in parts if part is not zero(term.type)])
        return reduce_where(monoid.starting(True), term.over, guard, value)
    return reduction(monoid, term.over, term.body)


def ignore_signs_of_zeros(term: Reduce) -> Term | None:
    """Partial results that go on into ``fmin`` or ``fmax`` take its order of the zeros, and so can merge."""
    guard, value = guarded(term.monoid, term.body)
    plain = without_sign_of_zero(value) if term.monoid.name in ("min", "max") else None
    return plain and reduce_where(term.monoid, term.over, guard, plain)


def drop_unused_axes(term: Reduce) -> Term | None:
    body = substitute(term.body, {axis: integer(0) for axis in term.over if axis.extent == 1})
    used = [axis for axis in term.over if axis in body.free]
    if len(used) == len(term.over):
        return None
    return _repeated(term.monoid, reduction(term.monoid, used, body), size_of(term.over) // size_of(used))


def merge_nested(term: Reduce) -> Term | None:
    guard, inner = guarded(term.monoid, term.body)
    if term.monoid.name == "any":
        nested = [part for part in conjuncts(guard) if isinstance(part, Reduce)][:1]
        guard, inner = (
            both(*[part for part in conjuncts(guard) if part not in nested]),
            next(iter(nested), TRUE),
        )
    if not isinstance(inner, Reduce) or inner.monoid != term.monoid:
        return None
    fresh = {axis: Axis(axis.extent) for axis in inner.over}
    monoid = inner.monoid if inner.monoid.from_zero else term.monoid
    merged = reduce_where(monoid, [*term.over, *fresh.values()], guard, substitute(inner.body, fresh))
    return inherit(merged, origin_of(inner))


def hoist_guard(term: Reduce) -> Term | None:
    guard, value = guarded(term.monoid, term.body)
    outer = [part for part in conjuncts(guard) if part.free.isdisjoint(term.over)]
    if not outer:
        return None
    inner = both(*[part for part in conjuncts(guard) if part not in outer])
    return select(both(*outer), reduce_where(term.monoid, term.over, inner, value), term.monoid.identity)


def distribute(term: Reduce) -> Term | None:
    """Separates operands that are reductions themselves, or are the same at every point."""
    monoid = term.monoid
    guard, value = guarded(monoid, term.body)
    parts = operands(monoid, value)

    def stands_alone(part: Term) -> bool:
        inner = guarded(monoid, part)[1]
        return part.free.isdisjoint(term.over) or (isinstance(inner, Reduce) and inner.monoid == monoid)

    alone = [part for part in parts if stands_alone(part)]
    # sum(x[k]) + n * c cancels where sum(x[k] + c) does not, so floats split only if every part varies.
    if len(parts) < 2 or not alone or (monoid.rounds and any(not p.free >= set(term.over) for p in parts)):
        return None
    rest = combine_all(monoid.starting(False), [part for part in parts if part not in alone])
    return combine_all(monoid, [reduce_where(monoid, term.over, guard, part) for part in (*alone, rest)])


def _regrouped(monoid: Monoid, over: Sequence[Axis], body: Term) -> tuple[list[Axis], Term]:
    guard, value = guarded(monoid, body)
    domain = Domain(over, guard, [value])
    for _ in range(costs.MOST_CHANGES):
        indices = [i for found in reads_in([domain.guard, *domain.terms]) for i in found.args]
        if domain.guard is FALSE:
            break
        if not (domain.narrow() or domain.merge(indices, indices) or domain.reverse(indices)):
            break
    return domain.axes, select(domain.guard, domain.terms[0], monoid.identity)


def regroup(term: Reduce) -> Term | None:
    """Narrows axes to their guards, and merges those that only index together."""
    over, body = _regrouped(term.monoid, term.over, term.body)
    return (
        None
        if tuple(over) == term.over and not term.monoid.is_identity(body)
        else reduction(term.monoid, over, body)
    )


def trim_constant_ends(term: Reduce) -> Term | None:
    """Cuts an axis where the body turns constant, as it does on the zeros that pad a tile."""
    over = frozenset(term.over)
    for test in walk([term.body], lambda part: not over.isdisjoint(part.free)):
        if not is_op(test, "ge0"):
            continue
        offset, atoms = linear(test.args[0])
        axis = next(iter(atoms))
        if len(atoms) > 1 or not isinstance(axis, Axis) or axis not in over:
            continue
        cut = -offset if atoms[axis] > 0 else offset + 1
        below, above = Axis(cut), Axis(axis.extent - cut)
        pieces = [
            (below, substitute(term.body, {axis: below})),
            (above, substitute(term.body, {axis: add(above, cut)})),
        ]
        if any(isinstance(body, Const) for _, body in pieces):
            parts = [
                reduction(term.monoid, [new if a is axis else a for a in term.over], body)
                for new, body in pieces
                if not term.monoid.is_identity(body)
            ]
            return combine_all(term.monoid, parts)
    return None


def absorb_operands(term: Reduce) -> Term | None:
    """``sum(i) x[2*i] + x[2*i + 1]`` is one sum over all of x."""
    guard, value = guarded(term.monoid, term.body)
    parts = operands(term.monoid, value)
    step = Axis(len(parts))
    common = generalise(parts, step) if len(parts) > 1 else None
    if common is None:
        return None
    over, body = _regrouped(term.monoid, [*term.over, step], select(guard, common, term.monoid.identity))
    return None if step in over else reduction(term.monoid, over, body)


RULES = (
    Rule(
        "start a sum from zero just once",
        "Each partial sum started from 0.0, and one such zero does what they all do.",
        gather_zeros,
    ),
    Rule(
        "order the zeros of partial results as their minimum or maximum does",
        "The outer minimum or maximum decides between +0.0 and -0.0, so the inner ones need not.",
        ignore_signs_of_zeros,
    ),
    Rule(
        "stop reducing over an index that the values do not depend on",
        "Adding one value n times is a product, and the maximum of n equal values is that value.",
        drop_unused_axes,
    ),
    Rule(
        "merge a reduction of reductions into one",
        "A sum of partial sums is one sum over both ranges, and so for a minimum or a maximum.",
        merge_nested,
    ),
    Rule(
        "split a reduction into one for each of its operands",
        "The operands can be reduced apart, which lets each merge with what it is made of.",
        distribute,
    ),
    Rule(
        "merge or shorten the ranges of a reduction",
        "Two indices that only appear as n*outer + inner are one longer index, and a guard on an index is "
        "a shorter range.",
        regroup,
    ),
    Rule(
        "move a test out of a reduction",
        "A test that is the same for every element is made once.",
        hoist_guard,
    ),
    Rule(
        "leave the padding out of a reduction",
        "The elements past the edge of the data are constants, so the range can stop at the edge.",
        trim_constant_ends,
    ),
    Rule(
        "roll up a reduction that was unrolled by hand",
        "Operands that differ only by a step in their index are more elements of the same reduction.",
        absorb_operands,
    ),
)


def _with_dummies(term: Reduce) -> Term:
    dummies: dict[Axis, Axis] = {}
    for axis in term.over:
        number = len(dummies)
        while (dummy := _dummy(axis.extent, term.height, number)) in term.free or dummy in dummies.values():
            number += 1
        dummies[axis] = dummy
    result = reduction(term.monoid, list(dummies.values()), substitute(term.body, dummies))
    if isinstance(result, Reduce):
        current_record().tidy.add(result.serial)
    return result


def _dummy(extent: int, height: int, number: int) -> Dummy:
    return intern(("dummy", extent, height, number), lambda: Dummy(extent))
