"""Choosing axes that make indices strided: flat positions become rows and columns, and guards ranges."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import combine, is_fused_product
from kraise_lab.raising.algebra.domain import Domain
from kraise_lab.raising.algebra.linear import linear
from kraise_lab.raising.algebra.logic import constraints
from kraise_lab.raising.algebra.patterns import guarded, unfused
from kraise_lab.raising.algebra.record import Origin, current_record, inherit, joined, origin_of
from kraise_lab.raising.algebra.reductions import reduce_where, tidy, written_out
from kraise_lab.raising.algebra.rewrite import Rewriter, map_tensors, substitute
from kraise_lab.raising.algebra.rules import Rule, apply_first
from kraise_lab.raising.algebra.tensors import Loop, Tensor, Update, define, reachable, read
from kraise_lab.raising.algebra.terms import (
    FALSE,
    TRUE,
    ZERO,
    Axis,
    Const,
    Quotient,
    Read,
    Reduce,
    Term,
    Undefined,
    is_op,
    reads_in,
    size_of,
    walk,
)
from kraise_lab.raising.passes import pieces, tiles
from kraise_lab.raising.passes.borders import absorb_borders
from kraise_lab.raising.passes.inverse import Inverse
from kraise_lab.raising.passes.scans import as_scan
from kraise_lab.raising.passes.strides import placement
from kraise_lab.raising.passes.windows import name_windowed


def lay_out(roots: Sequence[Tensor]) -> list[Tensor]:
    parts: dict[Tensor, Inverse] = {}  # The tiles that are parts of one array, which their readers now read.

    def from_whole(term: Term) -> Term | None:
        if not isinstance(term, Read) or term.tensor not in parts:
            return None
        position, _, value = parts[term.tensor]
        return substitute(value, dict(zip(position, term.args, strict=True)))

    def one(tensor: Tensor) -> Tensor:
        if parts:
            tensor = tensor.with_terms(Rewriter(from_whole, lambda term: term.data).visit)
        laid = _lay_out(tensor)
        if isinstance(laid, Update) and (inverse := apply_first(tiles.RULES, laid, _lay_out)):
            parts[laid] = inverse
        return laid

    return map_tensors(roots, reachable(roots), one)


def _lay_out(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Update):
        return tensor.with_terms(lambda term: _reductions(term, tensor))
    if not tensor.is_definition:
        return _fused_again(_regrouped(tensor, tensor.base, tensor.guard, tensor.value))
    laid = apply_first(DEFINITION_RULES, tensor) or _regrouped(tensor, tensor.base, TRUE, tensor.value)
    return (apply_first(pieces.RULES, laid, _lay_out) if isinstance(laid, Update) else None) or laid


def _fused_again(update: Tensor) -> Tensor:
    """An ``fma`` into memory that was not summed with others after all."""
    if not (isinstance(update, Update) and update.combine and is_fused_product(update.value)):
        return update
    if placement(update) is None:
        return update
    value = combine(update.combine, read(update.base, update.index), update.value)
    return Update(update.base, update.axes, update.index, update.guard, value, origin=update.origin)


def _unchanged(definition: Update) -> Tensor | None:
    value = definition.value
    if isinstance(value, Undefined):
        return definition.base
    if (source := _whole_read(definition, value)) and (origin := joined(definition.origin, origin_of(value))):
        current_record().copies[definition.name] = origin
    return source


def _boxed(tensor: Update) -> Tensor | None:
    if not is_op(tensor.value, "select"):
        return None
    condition, written, rest = tensor.value.args
    base = _whole_read(tensor, rest)
    box = _regrouped(tensor, base or tensor.base, condition, written)
    covered = size_of(box.axes) if isinstance(box, Update) else 0
    if base is not None:
        return box
    interleaved = any(isinstance(part, Quotient) for part in walk([condition]))
    if (
        (costs.is_small_part(covered, tensor.size) or isinstance(rest, Const))
        and written.data
        and not interleaved
    ):
        under = _lay_out(define(tensor.name, tensor.axes, rest, tensor, _origin_of_rest(rest, tensor)))
        return box.made_of(box.terms, [under]) if isinstance(box, Update) else under
    return None


def _origin_of_rest(rest: Term, definition: Update) -> Origin | None:
    """What lies under a guarded store may come from an earlier store, on another line."""
    own, whole = origin_of(rest), definition.origin
    return whole if not own or (whole and own.own & whole.own) else own


DEFINITION_RULES = (
    Rule(
        "treat a copy of a whole array as that array",
        "A definition that repeats an array element for element computes nothing.",
        _unchanged,
    ),
    Rule(
        "compute only the elements that pass the guard",
        "A choice between the new value and the old is a store to just the range where the guard holds.",
        _boxed,
    ),
)


def _whole_read(definition: Update, term: Term) -> Tensor | None:
    own = tuple(axis if axis.extent > 1 else ZERO for axis in definition.axes)
    if isinstance(term, Read) and term.args in (definition.axes, own):
        alike = term.tensor.shape == definition.shape and term.tensor.type is definition.type
        return term.tensor if alike else None
    return None


def _regrouped(update: Update, base: Tensor, guard: Term, value: Term) -> Tensor:
    domain = Domain(update.axes, guard, [value, *update.index])
    unused = [axis for axis in update.axes if not any(axis in term.free for term in (guard, *domain.terms))]
    if unused and not (update.combine and not update.combine.idempotent):
        domain.change(dict.fromkeys(unused, ZERO), [])
    scattered = any(i.data for i in update.index)
    for _ in range(costs.MOST_CHANGES if scattered else 0):
        indices = _indices([domain.guard, *domain.terms])
        if not (domain.narrow() or domain.merge(indices, [*indices, *domain.terms[1:]])):
            break
    _straighten(domain, domain.terms[1:] if scattered else ())
    guard, value, *index = (_reductions(tidy(term), update) for term in (domain.guard, *domain.terms))
    domain = Domain(domain.axes, guard, [value, *index])
    while _rejoin(domain):
        domain.guard, *domain.terms = map(absorb_borders, (domain.guard, *domain.terms))
    if domain.guard is FALSE:
        return base
    guard, value, *index = domain.guard, *domain.terms
    return Update(base, domain.axes, index, guard, value, update.combine, update.origin or origin_of(value))


def _rejoin(domain: Domain) -> bool:
    """Makes one axis of a tile's number and the place in it, if no index still tells them apart."""
    indices = [*_indices([domain.guard, *domain.terms]), *domain.terms[1:]]
    ranges = [test for test in constraints(domain.guard) if len(test.free) == 2]
    if not (domain.merge(ranges, indices) or domain.merge(indices, [domain.guard, *domain.terms])):
        return False
    while domain.narrow():
        pass
    return True


def _indices(terms: Sequence[Term]) -> list[Term]:
    return [index for found in reads_in(terms) for index in found.args]


def _straighten(domain: Domain, also: Sequence[Term] = ()) -> None:
    for _ in range(costs.MOST_CHANGES):
        terms = [domain.guard, *domain.terms]
        totals = [term for term in walk(terms, lambda term: term.height) if isinstance(term, Reduce)]
        indexing = [q for q in domain.quotients([*_indices(terms), *totals, *also]) if not _wraps_around(q)]
        even = [q for q in domain.quotients(terms) if _divides_evenly(q)]
        if domain.guard is FALSE or not (domain.split(even) or domain.narrow() or domain.split(indexing)):
            return


def _wraps_around(term: Quotient) -> bool:
    offset, atoms = linear(term.args[0])
    return term.bounds.high - term.bounds.low < costs.MOST_PIECES and (offset != 0 or len(atoms) > 1)


def _divides_evenly(term: Quotient) -> bool:
    numerator = term.args[0]
    return isinstance(numerator, Axis) and numerator.extent % term.divisor == 0


def _reductions(term: Term, owner: Tensor) -> Term:
    counters = owner.free.union(owner.bound) if isinstance(owner, Loop) else owner.free
    return absorb_borders(
        Rewriter(lambda part: _reduction(part, counters), lambda part: part.height).visit(term)
    )


def _reduction(term: Term, counters: frozenset[object]) -> Term | None:
    if not isinstance(term, Reduce):
        return None
    guard, value = guarded(term.monoid, term.body)
    if (products := unfused(term.monoid, value)) is not value:
        value = inherit(products, origin_of(term))
    domain = Domain(term.over, guard, [value])
    _straighten(domain)
    result = inherit(reduce_where(term.monoid, domain.axes, domain.guard, domain.terms[0]), origin_of(term))
    if not isinstance(result, Reduce):
        return result
    return apply_first(REDUCTION_RULES, result, counters) or result


def _unpaired(term: Reduce, counters: frozenset[object]) -> Term | None:
    """Two neighbours that never joined a longer reduction are best left as they were written."""
    return None if size_of(term.over) > 2 or is_op(term.body, "mul") else written_out(term)


def _by_cases(term: Reduce, counters: frozenset[object]) -> Term | None:
    """As one over the elements of a local array does, if each was given its own value."""
    if len(term.over) > 1 or size_of(term.over) > costs.MOST_CASES:
        return None
    choices = [part for part in walk([term.body], lambda part: part.data) if is_op(part, "select")]
    cases = [c for c in choices if c.args[0].free == {*term.over} and c.args[1].data and c.args[2].data]
    return written_out(term) if 2 * len(cases) >= size_of(term.over) else None


def _windowed(term: Reduce, counters: frozenset[object]) -> Term:
    return name_windowed(term, counters, _lay_out)


REDUCTION_RULES: tuple[Rule[Reduce, [frozenset[object]], Term], ...] = (
    Rule(
        "turn a reduction over a growing range into a scan",
        "Each result reduces one more element than the one before, so a running reduction gives them all.",
        as_scan,
    ),
    Rule(
        "write out a reduction of two values",
        "A pair that joined no longer reduction is best left as it was written.",
        _unpaired,
    ),
    Rule(
        "write out a reduction that chooses each of its values",
        "Written out, each term knows its own value, and nothing is left to choose.",
        _by_cases,
    ),
    Rule(
        "compute once what a sliding window reads many times",
        "Neighbouring windows overlap, so what they read gets a name and is computed once.",
        _windowed,
    ),
)
