"""From the addresses of the kernel IR to places in planes."""

from __future__ import annotations

import functools
from collections.abc import Callable

from kraise_lab.analysis.intervals import Interval
from kraise_lab.ir import Address, Space, Type, Value, ops
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import compare
from kraise_lab.raising.algebra.integers import multiply, wrap
from kraise_lab.raising.algebra.linear import add, linear, quotient, remainder, weighted
from kraise_lab.raising.algebra.logic import at_least_zero, both, bounds_given, equal, given, less, select
from kraise_lab.raising.algebra.terms import FALSE, TRUE, Const, Sum, Term, Wrap, integer, is_op
from kraise_lab.raising.symbolic.memory import Place
from kraise_lab.raising.symbolic.storage import Plane, Storage

_FAR = 1 << 56
"""No array is this long, and differences of such indices still fit in 64 bits."""


def places(
    op: ops.Access, storage: Storage, term_of: Callable[[Value], Term], guard: Term
) -> list[tuple[Term, Place]]:
    """For each buffer that the access may touch: when it does, and where."""
    found = []
    buffers = storage.referents[op.address.ref]
    for buffer in buffers:
        number = integer(storage.numbers[buffer])
        chosen = TRUE if len(buffers) == 1 else compare("eq", term_of(op.address.ref), number)
        if chosen is not FALSE:
            plane = storage.plane(buffer, op.element)
            is_short = plane.length * plane.type.size <= Type.I32.limits[1]
            offset, in_bounds = _byte_offset(op.address, term_of, guard, is_short)
            start = storage.views[buffer].offset if buffer in storage.views else 0
            index = quotient(add(offset, start), plane.type.size)
            if index.bounds.magnitude > _FAR:
                index = _near(index, is_short, guard)
            for case, element in _cases(index, plane) if plane.space is Space.LOCAL else [(TRUE, index)]:
                taken = both(chosen, case)
                found.append(
                    (taken, Place(plane, element, both(guard, taken, in_bounds), is_a_case=case is not TRUE))
                )
    return found


def _cases(index: Term, plane: Plane) -> list[tuple[Term, Term]]:
    """A choice among a few constants is an access to each, so that the elements can be variables."""

    @functools.cache
    def is_choice(term: Term) -> bool:
        parts = term.args[1:] if is_op(term, "select") else term.args
        return isinstance(term, Const) or (
            (isinstance(term, Sum) or is_op(term, "select")) and all(map(is_choice, parts))
        )

    if not (index.data and plane.length <= costs.LONGEST_WALK and (not index.axes or is_choice(index))):
        return [(TRUE, index)]
    low, high = index.bounds.meet(Interval(0, plane.length - 1))
    return [(equal(index, integer(n)), integer(n)) for n in range(low, high + 1)]


def _near(index: Term, is_short: bool, guard: Term) -> Term:
    """The same index wherever it is in bounds, in fewer bits."""
    if is_short:
        return wrap(index, Type.I32, guard)
    return add(remainder(wrap(add(index, _FAR // 2), Type.I64), _FAR), -_FAR // 2)


def _byte_offset(
    address: Address, term_of: Callable[[Value], Term], guard: Term, is_short: bool
) -> tuple[Term, Term]:
    def number(value: Value) -> Term:
        term = _unwrapped(term_of(value))
        return _near(term, is_short, guard) if term.bounds.magnitude > _FAR else term

    parts, in_bounds = [(1, number(address.offset))], []
    for subscript in address.subscripts:
        index = number(subscript.index)
        if subscript.extent is not None:
            extent = number(subscript.extent)
            index = _near(index, is_short, guard) if index.data and is_short else index
            if bounds_given(guard, index)[0] < 0:
                index = select(at_least_zero(index), index, add(index, extent))
            if isinstance(extent, Const):
                in_bounds += [given(guard, at_least_zero(index)), given(guard, less(index, extent))]
        parts.append((address.unit, multiply(index, number(subscript.stride))))
    return weighted(parts), both(*in_bounds)


def _unwrapped(index: Term) -> Term:
    """An index that overflowed a signed type of 32 bits or more is out of bounds, so assume that none did."""
    offset, atoms = linear(index)
    return weighted([(n, atom.args[0] if _is_ordinary(atom) else atom) for atom, n in atoms.items()], offset)


def _is_ordinary(atom: Term) -> bool:
    """A hash overflows on purpose, and may come back into range. Row and column arithmetic does not."""
    if not isinstance(atom, Wrap) or not atom.width.is_signed or atom.width.bits < 32:
        return False
    offset, inner = linear(atom.args[0])
    small = all(abs(n) < 1 << 24 and part.bounds.magnitude <= 1 << 31 for part, n in inner.items())
    return small and abs(offset) < 1 << 30
