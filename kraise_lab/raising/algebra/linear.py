"""Linear forms of integer terms, with division by constants."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from kraise_lab.analysis.intervals import Interval, weighted_sum
from kraise_lab.raising.algebra.terms import (
    Axis,
    Const,
    Quotient,
    Sum,
    Term,
    Undefined,
    in_order,
    integer,
    intern,
    serials,
)

Coefficients: TypeAlias = dict[Term, int]


class Digit(NamedTuple):
    """``weight * (offset + sum(coefficient * atom))``: a single atom, or a remainder by ``modulus``."""

    weight: int
    offset: int
    atoms: Coefficients
    bounds: Interval
    modulus: int | None = None

    @property
    def term(self) -> Term:
        return form(self.offset, self.atoms)


def linear(term: Term) -> tuple[int, Coefficients]:
    if isinstance(term, Sum):
        return term.offset, dict(zip(term.args, term.coefficients, strict=True))
    if isinstance(term, Const | Undefined):
        return term.bounds.low, {}
    return 0, {term: 1}


def form(offset: int, atoms: Mapping[Term, int]) -> Term:
    args = in_order([atom for atom, coefficient in atoms.items() if coefficient])
    coefficients = tuple([atoms[atom] for atom in args])
    if not args:
        return integer(offset)
    if offset == 0 and coefficients == (1,):
        return args[0]

    def make() -> Term:
        bounds = bounds_of(offset, atoms)
        return integer(bounds.low) if bounds.is_point else Sum(offset, args, coefficients, bounds)

    return intern(("sum", offset, serials(args), coefficients), make)


def _collect(parts: Iterable[tuple[int, Term]], offset: int) -> tuple[int, Coefficients]:
    atoms: Coefficients = {}
    for weight, term in parts:
        inner_offset, inner = linear(term)
        offset += weight * inner_offset
        for atom, coefficient in inner.items():
            atoms[atom] = atoms.get(atom, 0) + weight * coefficient
    return offset, atoms


def weighted(parts: Iterable[tuple[int, Term]], offset: int = 0) -> Term:
    return form(*_collect(parts, offset))


def weighted_bounds(parts: Iterable[tuple[int, Term]], offset: int = 0) -> Interval:
    return bounds_of(*_collect(parts, offset))


def add(a: Term, b: Term | int) -> Term:
    return weighted([(1, a)], b) if isinstance(b, int) else weighted([(1, a), (1, b)])


def subtract(a: Term, b: Term) -> Term:
    return weighted([(1, a), (-1, b)])


def scale(term: Term, weight: int, offset: int = 0) -> Term:
    return weighted([(weight, term)], offset)


def bounds_of(offset: int, atoms: Mapping[Term, int]) -> Interval:
    bounds = weighted_sum(offset, [(weight, atom.bounds) for atom, weight in atoms.items()])
    if len(atoms) > 1 and any(isinstance(atom, Quotient) for atom in atoms):
        offset, parts = digits(offset, atoms)
        return bounds.meet(weighted_sum(offset, [(part.weight, part.bounds) for part in parts]))
    return bounds


def digits(offset: int, atoms: Mapping[Term, int]) -> tuple[int, list[Digit]]:
    """The same form with its remainders picked out, so that the parts vary independently."""
    left = {atom: weight for atom, weight in atoms.items() if weight}
    by_numerator: dict[Term, list[Quotient]] = defaultdict(list)
    for atom in left:
        if isinstance(atom, Quotient):
            by_numerator[atom.args[0]].append(atom)
    found = []
    for numerator in reversed(in_order(by_numerator)):
        finer, finer_divisor = numerator, 1
        for coarser in sorted(by_numerator[numerator], key=lambda quotient: quotient.divisor):
            if coarser.divisor % finer_divisor:
                continue
            modulus = coarser.divisor // finer_divisor
            finer_offset, finer_atoms = linear(finer)
            if weight := _multiple(left, finer_atoms):
                for atom, coefficient in finer_atoms.items():
                    left[atom] = left.get(atom, 0) - weight * coefficient
                left[coarser] = left.get(coarser, 0) + weight * modulus
                offset -= weight * finer_offset
                found.append(
                    Digit(
                        weight,
                        finer_offset,
                        {**finer_atoms, coarser: -modulus},
                        Interval(0, modulus - 1),
                        modulus,
                    )
                )
            finer, finer_divisor = coarser, coarser.divisor
    return offset, found + [
        Digit(weight, 0, {atom: 1}, atom.bounds) for atom, weight in left.items() if weight
    ]


def _multiple(whole: Mapping[Term, int], part: Mapping[Term, int]) -> int:
    """How many times ``whole`` holds ``part``. Quotients in it may also serve other digits."""
    plain = [atom for atom in part if not isinstance(atom, Quotient)] or in_order(part)[:1]
    weight = whole.get(plain[0], 0) // part[plain[0]]
    return weight if all(whole.get(atom, 0) == weight * part[atom] for atom in plain) else 0


def _assemble(offset: int, parts: Iterable[Digit], divisor: int = 1) -> Term:
    return weighted([(part.weight // divisor, part.term) for part in parts], offset)


def quotient(numerator: Term, divisor: int) -> Term:
    """``numerator // divisor``, for a positive divisor."""
    if divisor == 1:
        return numerator
    if (bounds := numerator.bounds.divided(divisor)).is_point:
        return integer(bounds.low)
    offset, parts = digits(*linear(numerator))
    whole = _assemble(offset // divisor, [part for part in parts if part.weight % divisor == 0], divisor)
    rest = [part for part in parts if part.weight % divisor]
    return add(whole, _proper_quotient(offset % divisor, rest, divisor))


def _proper_quotient(offset: int, parts: list[Digit], divisor: int) -> Term:
    """No part is a multiple of the divisor."""
    for common in sorted({divisor, *(math.gcd(part.weight, divisor) for part in parts)} - {1}, reverse=True):
        carry = _assemble(offset, [part for part in parts if part.weight % common]).bounds.divided(common)
        if carry.is_point:
            coarse = _assemble(carry.low, [part for part in parts if part.weight % common == 0], common)
            return quotient(coarse, divisor // common)
    numerator = _assemble(offset, parts)
    if isinstance(numerator, Quotient):
        return quotient(numerator.args[0], numerator.divisor * divisor)
    offset, atoms = linear(numerator)
    kept = [atom for atom, weight in atoms.items() if weight % divisor]
    if offset == 0 and len(atoms) > 1 and [atoms[atom] for atom in kept] == [1]:
        # (x % 64) // 16 is x // 16 - 4 * (x // 64): all digits of x then share one numerator.
        whole = form(0, {atom: weight // divisor for atom, weight in atoms.items() if atom is not kept[0]})
        return add(whole, quotient(kept[0], divisor))
    return intern(("quotient", numerator.serial, divisor), lambda: Quotient(numerator, divisor))


def remainder(numerator: Term, divisor: int) -> Term:
    return weighted([(1, numerator), (-divisor, quotient(numerator, divisor))])


def as_digits(number: Term, axes: Sequence[Axis]) -> dict[Axis, Term]:
    """The point of the axes that has this number, with the last axis running fastest."""
    point = {}
    for axis in reversed(axes):
        point[axis] = number if axis is axes[0] else remainder(number, axis.extent)
        number = quotient(number, axis.extent)
    return point


def masked(term: Term, mask: int) -> Term:
    """``term & mask``, as a sum of its runs of bits."""
    if mask < 0:
        return subtract(term, masked(term, ~mask))
    runs = []
    while mask:
        lowest = mask & -mask
        above = (mask + lowest) & -(mask + lowest)
        runs.append((lowest, remainder(quotient(term, lowest), above // lowest)))
        mask &= -above
    return weighted(runs)
