"""Turning a store around: from "each point writes an element" to "each element has this value"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kraise_lab.ir import Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import combine
from kraise_lab.raising.algebra.domain import Domain
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import add, form, linear, quotient, remainder, scale, subtract
from kraise_lab.raising.algebra.logic import both, conjuncts, constraints, equal, select, within
from kraise_lab.raising.algebra.record import inherit
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import reduction, substitute, substitute_all
from kraise_lab.raising.algebra.tensors import Update, read
from kraise_lab.raising.algebra.terms import FALSE, ZERO, Axis, Monoid, Quotient, Term, size_of, walk


class Inverse(NamedTuple):
    """The element at ``position`` is ``value`` if ``written``, and otherwise that of the base."""

    position: tuple[Axis, ...]
    written: Term
    value: Term


def invert(update: Update) -> Inverse | None:
    position = tuple(Axis(extent) for extent in update.shape)
    domain = _straightened(update)
    rank = len(position)
    if domain.guard is FALSE or not update.size:
        return Inverse(position, FALSE, read(update.base, position))
    solved: dict[Axis, Term] = {}
    conditions = []
    for place, index in zip(position, domain.terms[:rank], strict=True):
        index = substitute(index, solved)
        condition = _solve(index, place, [axis for axis in domain.axes if axis in index.free], solved, update)
        if condition is None:
            return None
        conditions.append(condition)
    guard, *origin = substitute_all([domain.guard, *domain.terms[rank:]], solved)
    written = both(guard, *conditions)
    value = substitute(update.value, dict(zip(update.axes, origin, strict=True)))
    spare = [axis for axis in domain.axes if axis not in solved]
    certain = both(*[part for part in conjuncts(written) if part.free.isdisjoint(spare)])
    varying = both(*[part for part in conjuncts(written) if not part.free.isdisjoint(spare)])
    if update.combine:
        if size_of(spare) > 1 and not update.combine.regroups:
            return None
        total = inherit(reduce_where(update.combine, spare, varying, value), update.origin)
        value = combine(update.combine, read(update.base, position), total)
    elif varying.free.isdisjoint(spare):
        value = substitute(value, dict.fromkeys(spare, ZERO))
    elif value.free.isdisjoint(spare):
        certain = both(certain, reduction(Monoid("any", Type.BOOL), spare, varying))
    else:
        return None
    return Inverse(
        position,
        certain,
        inherit(wrap(value, update.type) if update.type.is_integer else value, update.origin),
    )


def element(update: Update, inverse: Inverse) -> Term:
    """The value at ``inverse.position``, written or not."""
    return inherit(select(inverse.written, inverse.value, read(update.base, inverse.position)), update.origin)


def may_hit(update: Update, inverse: Inverse, index: Sequence[Term]) -> bool:
    """False only if it never writes that element. A ring of buffers is tried at each turn of its counter."""
    written = substitute(inverse.written, dict(zip(inverse.position, index, strict=True)))
    for part in walk([written], lambda part: not part.data and not update.free.isdisjoint(part.free)):
        if isinstance(part, Quotient) and part.divisor <= costs.LONGEST_PERIOD and len(part.free) == 1:
            (counter,) = part.axes
            rounds = Axis(-(-counter.extent // part.divisor))
            turns = (scale(rounds, part.divisor, turn) for turn in range(part.divisor))
            return any(substitute(written, {counter: turn}) is not FALSE for turn in turns)
    return written is not FALSE


def _straightened(update: Update) -> Domain:
    """Axes in which the index is as linear, and the guard as simple, as they can be made."""
    rank = len(update.index)
    # Fresh axes, since those of the update may also be free where it is read.
    fresh = {axis: Axis(axis.extent) for axis in update.axes}
    guard, *terms = substitute_all([update.guard, *update.index, *update.axes], fresh)
    domain = Domain(fresh.values(), guard, terms)
    for _ in range(costs.MOST_CHANGES):
        index = domain.terms[:rank]
        divided = domain.quotients(index)
        hidden = [q for q in domain.quotients([domain.guard]) if not any(q.free & i.free for i in index)]
        if not (
            domain.narrow()
            or domain.merge(divided, index)
            or domain.split(divided + hidden, costs.MOST_PADDING_TO_INVERT)
            or domain.merge(constraints(domain.guard), index)
        ):
            break
    return domain


def _solve(
    index: Term, place: Axis, unknown: Sequence[Axis], solved: dict[Axis, Term], update: Update
) -> Term | None:
    """Adds to ``solved`` the axes that ``index == place`` decides, and gives the condition for a solution."""
    offset, atoms = linear(index)
    if not unknown:
        return equal(index, place)
    if any(atom not in unknown and not atom.free.isdisjoint(unknown) for atom in atoms):
        return equal(index, place) if update.combine and place.extent <= costs.SMALL_AXIS else None
    chosen: list[Axis] = []
    for axis in sorted(unknown, key=lambda axis: -axis.extent):
        if nested([(abs(atoms[a]), a.extent) for a in (*chosen, axis)]):
            chosen.append(axis)
    overlap = size_of(unknown) // size_of(chosen)
    if overlap > (costs.MOST_OVERLAP if update.combine else 1):
        return None

    # The chosen axes are the digits of what remains of the place. A negative stride counts down.
    rest = subtract(place, form(0, {atom: weight for atom, weight in atoms.items() if atom not in chosen}))
    offset += sum(atoms[axis] * (axis.extent - 1) for axis in chosen if atoms[axis] < 0)
    span = sum(abs(atoms[axis]) * (axis.extent - 1) for axis in chosen)
    conditions = []
    for axis in sorted(chosen, key=lambda axis: -abs(atoms[axis])):
        stride = abs(atoms[axis])
        span -= stride * (axis.extent - 1)
        # Dividing the place itself keeps the rows of a tile aligned with those that its readers use.
        if offset % stride + span >= stride:
            rest, offset = add(rest, -offset), 0
        digit = add(quotient(rest, stride), -(offset // stride))
        rest, offset = remainder(rest, stride), offset % stride
        conditions.append(within(digit, axis.extent))
        solved[axis] = digit if atoms[axis] > 0 else scale(digit, -1, axis.extent - 1)
    return both(*conditions, within(add(rest, -offset), 1))


def nested(digits: Sequence[tuple[int, int]]) -> bool:
    """Whether each (stride, extent) steps past all that the smaller strides reach, so no two points meet."""
    reach = 0
    for stride, extent in sorted(digits):
        if stride <= reach and extent > 1:
            return False
        reach += stride * (extent - 1)
    return True
