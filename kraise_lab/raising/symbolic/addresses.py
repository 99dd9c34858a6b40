"""From the addresses of the kernel IR to places in planes."""

from __future__ import annotations

import functools
from collections.abc import Callable

from kraise_lab.ir import Address, Space, Type, Value, ops
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import compare
from kraise_lab.raising.algebra.integers import multiply, wrap
from kraise_lab.raising.algebra.linear import add, linear, quotient, remainder, weighted
from kraise_lab.raising.algebra.logic import at_least_zero, both, bounds_given, equal, given, less, select
from kraise_lab.raising.algebra.terms import FALSE, TRUE, Const, Sum, Term, Wrap, integer, is_op
from kraise_lab.raising.symbolic.memory import Memory, Place
from kraise_lab.raising.symbolic.storage import Plane, Storage

_FAR = 1 << 56
"""No array is this long, and differences of such indices still fit in 64 bits."""


def places(
    op: ops.Access, storage: Storage, memory: Memory, term_of: Callable[[Value], Term], guard: Term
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
            for case, element in _cases(op, index, plane, memory):
                taken = both(chosen, case)
                found.append(
                    (taken, Place(plane, element, both(guard, taken, in_bounds), is_a_case=case is not TRUE))
                )
    return found


def _cases(op: ops.Access, index: Term, plane: Plane, memory: Memory) -> list[tuple[Term, Term]]:
    """A choice among a few constants is an access to each, so that the elements can be variables."""

    @functools.cache
    def choices(term: Term) -> set[int]:
        """None at all, if they are many or unknown."""
        if is_op(term, "select"):
            a, b = map(choices, term.args[1:])
            return a | b if a and b else set()
        if not isinstance(term, Const | Sum):
            return set()
        offset, atoms = linear(term)
        found = {offset}
        for atom, weight in atoms.items():
            found = {total + weight * n for total in found for n in choices(atom)}
            if len(found) > costs.LONGEST_WALK**2:
                return set()
        return found

    if not (index.data and plane.space is Space.LOCAL and plane.length <= costs.LONGEST_WALK):
        return [(TRUE, index)]
    picks_a_register = isinstance(op, ops.Load) and not index.axes and memory.is_in_registers(plane)
    if not (numbers := choices(index) or (range(plane.length) if picks_a_register else ())):
        return [(TRUE, index)]
    inside = [n for n in sorted(numbers) if 0 <= n < plane.length and index.bounds.has(n)]
    return [(equal(index, integer(n)), integer(n)) for n in inside]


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
