"""Classifying an index: strided, strided in pieces between borders, or irregular."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import add, form, linear, subtract
from kraise_lab.raising.algebra.rewrite import substitute_all
from kraise_lab.raising.algebra.tensors import Update
from kraise_lab.raising.algebra.terms import ZERO, Axis, Op, Quotient, Term, size_of, walk


class Step(NamedTuple):
    axis: Axis
    stride: int
    backwards: bool


class Strided(NamedTuple):
    """``offset + shift + sum(stride * axis)``, with the largest stride first."""

    offset: int
    steps: tuple[Step, ...]
    shift: Term
    """The part that is one number at run time, from 0 up."""

    @property
    def span(self) -> int:
        return span_of(self.steps)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(step.axis for step in self.steps)

    @property
    def copies(self) -> int:
        """How many pieces a view is stacked from. It is 1 when no two points meet."""
        total = 1
        for place, step in enumerate(self.steps):
            total *= min(-(-span_of(self.steps[place + 1 :]) // step.stride), step.axis.extent)
        return total


def span_of(steps: Sequence[Step]) -> int:
    return 1 + sum(step.stride * (step.axis.extent - 1) for step in steps)


def as_strided(index: Term, counters: frozenset[object]) -> Strided | None:
    offset, atoms = linear(index)
    steps, uniform = [], {}
    for atom, weight in atoms.items():
        if counters.issuperset(atom.axes):
            uniform[atom] = weight
        elif isinstance(atom, Axis):
            steps.append(Step(atom, abs(weight), weight < 0))
            offset += min(weight, 0) * (atom.extent - 1)
        else:
            return None
    least = form(0, uniform).bounds.low
    steps.sort(key=lambda step: (-step.stride, -step.axis.extent))
    return Strided(offset + least, tuple(steps), form(-least, uniform))


def strided_read(
    index: Sequence[Term], shape: Sequence[int], counters: frozenset[object]
) -> list[Strided] | None:
    found = [strided for i in index if (strided := as_strided(i, counters))]
    axes = [axis for strided in found for axis in strided.axes]
    if len(found) < len(index) or len(set(axes)) < len(axes):
        return None
    for strided, extent in zip(found, shape, strict=True):
        if strided.copies > costs.MOST_COPIES or strided.shift.bounds.high > costs.furthest_shift(extent):
            return None
    return found


class Rows(NamedTuple):
    """An irregular choice among rows of ``width`` elements, and a strided index within the row."""

    width: int
    row: Term
    column: Strided


def as_rows(flat: Term, size: int, counters: frozenset[object]) -> Rows | None:
    offset, atoms = linear(flat)
    tangled = counters.union(*[atom.axes for atom in atoms if not isinstance(atom, Axis)])
    row = {atom: weight for atom, weight in atoms.items() if not isinstance(atom, Axis) or atom in tangled}
    width = math.gcd(*row.values())
    if width < 2 or size % width or len(row) == len(atoms):
        return None
    column = form(offset % width, {atom: weight for atom, weight in atoms.items() if atom not in row})
    strided = as_strided(column, counters)
    if (
        strided is None
        or strided.copies > costs.MOST_COPIES
        or column.bounds.low < 0
        or column.bounds.high >= width
    ):
        return None
    return Rows(
        width, form(offset // width, {atom: weight // width for atom, weight in row.items()}), strided
    )


def cut_of(index: Sequence[Term], counters: frozenset[object]) -> tuple[Axis, int] | None:
    """Where an axis meets a border: on either side of it, a clamp or a wrap-around is linear."""
    for term in walk(index, lambda term: not term.data):
        if isinstance(term, Quotient) and term.bounds.high - term.bounds.low < costs.MOST_PIECES:
            test = add(term.args[0], -term.bounds.high * term.divisor)
        elif isinstance(term, Op) and term.name in ("ge0", "abs", "min", "max"):
            test = subtract(*term.args) if len(term.args) == 2 else term.args[0]
        else:
            continue
        offset, atoms = linear(test)
        (axis, weight), *others = atoms.items()
        if not others and isinstance(axis, Axis) and axis not in counters:
            cut = -(offset // weight) if weight > 0 else offset // -weight + 1
            if 0 < cut < axis.extent:
                return axis, cut
    return None


def pieces_of(index: Sequence[Term], axis: Axis, cut: int) -> list[tuple[Axis, list[Term]]]:
    parts = [(Axis(cut), 0), (Axis(axis.extent - cut), cut)]
    return [
        (part, substitute_all(index, {axis: add(part if part.extent > 1 else ZERO, start)}))
        for part, start in parts
    ]


def needs_gather(
    index: Sequence[Term], shape: Sequence[int], counters: frozenset[object], cuts: int = costs.MOST_CUTS
) -> bool:
    if strided_read(index, shape, counters) is not None:
        return False
    found = cut_of(index, counters) if cuts else None
    return found is None or any(
        needs_gather(piece, shape, counters, cuts - 1) for _, piece in pieces_of(index, *found)
    )


def placement(update: Update) -> list[Strided] | None:
    """The index of each dimension, if the points fill a strided region without meeting."""
    found = strided_read(update.index, update.shape, update.free)
    if found is None or any(index.copies > 1 for index in found):
        return None
    if {axis for index in found for axis in index.axes} != {
        axis for axis in update.axes if axis.extent > 1 or axis in update.index
    }:
        return None
    if any(index.shift is not ZERO for index in found):
        inside = all(
            i.offset >= 0 and i.offset + i.shift.bounds.high + i.span <= n
            for i, n in zip(found, update.shape, strict=True)
        )
        dense = costs.is_dense(math.prod(index.span for index in found), size_of(update.axes))
        return found if inside and dense else None
    return found
