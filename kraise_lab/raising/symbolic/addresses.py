"""From the addresses of the kernel IR to places in planes."""

from __future__ import annotations

from collections.abc import Callable

from kraise_lab.ir import Address, Type, Value, ops
from kraise_lab.raising.algebra.arithmetic import compare
from kraise_lab.raising.algebra.integers import multiply, wrap
from kraise_lab.raising.algebra.linear import add, linear, quotient, scale, weighted
from kraise_lab.raising.algebra.logic import at_least_zero, both, bounds_given, given, less, select
from kraise_lab.raising.algebra.terms import FALSE, TRUE, Const, Term, Wrap, integer
from kraise_lab.raising.symbolic.memory import Place
from kraise_lab.raising.symbolic.storage import Storage


def places(
    op: ops.Access,
    storage: Storage,
    numbers: dict[object, int],
    term_of: Callable[[Value], Term],
    guard: Term,
) -> list[tuple[Term, Place]]:
    """For each buffer that the access may touch: when it does, and where."""
    offset, in_bounds = _byte_offset(op.address, term_of, guard)
    found = []
    buffers = storage.referents[op.address.ref]
    for buffer in buffers:
        chosen = (
            TRUE if len(buffers) == 1 else compare("eq", term_of(op.address.ref), integer(numbers[buffer]))
        )
        if chosen is not FALSE:
            plane = storage.plane(buffer, op.element)
            start = storage.views[buffer].offset if buffer in storage.views else 0
            index = quotient(add(offset, start), plane.type.size)
            found.append((chosen, Place(plane, index, both(guard, chosen, in_bounds))))
    return found


def _byte_offset(address: Address, term_of: Callable[[Value], Term], guard: Term) -> tuple[Term, Term]:
    parts, in_bounds = [(1, _unwrapped(term_of(address.offset)))], []
    for subscript in address.subscripts:
        index = _unwrapped(term_of(subscript.index))
        if subscript.extent is not None:
            extent = term_of(subscript.extent)
            if index.data and extent.bounds[1] <= Type.I32.limits[1]:
                index = wrap(index, Type.I32, guard)
            if bounds_given(guard, index)[0] < 0:
                index = select(at_least_zero(index), index, add(index, extent))
            if isinstance(extent, Const):
                in_bounds += [given(guard, at_least_zero(index)), given(guard, less(index, extent))]
        parts.append((address.unit, multiply(index, term_of(subscript.stride))))
    return weighted(parts), both(*in_bounds)


def _unwrapped(index: Term) -> Term:
    """An index that overflowed a signed type of 32 bits or more is out of bounds, so assume that none did."""
    offset, atoms = linear(index)
    parts = [
        (weight, scale(atom.args[0], 1) if isinstance(atom, Wrap) and _is_ordinary(atom) else atom)
        for atom, weight in atoms.items()
    ]
    return weighted(parts, offset)


def _is_ordinary(wrapped: Wrap) -> bool:
    """A hash overflows on purpose, and may come back into range. Row and column arithmetic does not."""
    inner = linear(wrapped.args[0])[1]
    plain = all(
        abs(weight) < 1 << 24 and max(map(abs, atom.bounds)) <= 1 << 31 for atom, weight in inner.items()
    )
    return wrapped.width.is_signed and wrapped.width.bits >= 32 and plain
