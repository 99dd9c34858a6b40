"""Private copies of an accumulator that are only ever combined, as a block's histogram is, are one copy."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kraise_lab.raising.algebra.logic import both, within
from kraise_lab.raising.algebra.rewrite import reduction
from kraise_lab.raising.algebra.tensors import Update, define, read
from kraise_lab.raising.algebra.terms import Axis, Read, Reduce, Sum, Term, Wrap


def merged_copies(update: Update, terms: Iterable[Term]) -> dict[Term, Term] | None:
    """``terms`` are all that reach the update. If each read combines the copies, gives their replacements."""
    monoid, copies = update.combine, update.shape[:-1]
    terms = list(terms)
    totals = [term for term in terms if isinstance(term, Reduce) and _combines_copies(term, update)]
    reads = {term for term in terms if isinstance(term, Read) and term.tensor is update}
    if not monoid or not copies or not totals:
        return None
    if any(not reads.isdisjoint(term.args) and term not in totals for term in terms):
        return None
    if monoid.name == "add" and update.type.is_integer and not _only_wrapped(totals, terms, update.type.bits):
        return None
    owners, place = [Axis(extent) for extent in copies], Axis(update.shape[-1])
    start = define(
        update.name, [place], reduction(monoid, owners, read(update.base, [*owners, place])), update
    )
    guard = both(update.guard, *map(within, update.index[:-1], copies))
    merged = Update(start, update.axes, update.index[-1:], guard, update.value, monoid, update.origin)
    return {total: read(merged, total.body.args[-1:]) for total in totals}


def _only_wrapped(values: Sequence[Term], terms: Sequence[Term], bits: int) -> bool:
    """Whether only their low bits are used. One copy overflows at a different point from many."""
    users = [term for term in terms if any(value in term.args for value in values)]
    sums = [user for user in users if isinstance(user, Sum)]
    wrapped = all(isinstance(user, Wrap) and user.width.bits <= bits for user in users if user not in sums)
    return bool(users) and wrapped and (not sums or _only_wrapped(sums, terms, bits))


def _combines_copies(total: Reduce, update: Update) -> bool:
    body = total.body
    if not isinstance(body, Read) or body.tensor is not update or total.monoid != update.combine:
        return False
    *owners, place = body.args
    whole = [owner.bounds.high + 1 for owner in owners] == list(update.shape[:-1])
    return (
        whole
        and set(owners) == set(total.over)
        and len(owners) == len(total.over)
        and place.free.isdisjoint(total.over)
    )
