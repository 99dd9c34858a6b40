"""Neighbours that are read across a border, as in ``x[max(i - 1, 0)] + x[i] + x[min(i + 1, n - 1)]``.

Each such read would be a copy of the array. One copy with an apron round it serves them all, as slices.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import add, form, linear, subtract, weighted
from kraise_lab.raising.algebra.logic import less, select
from kraise_lab.raising.algebra.record import inherit, origin_of
from kraise_lab.raising.algebra.rewrite import Rewriter, substitute
from kraise_lab.raising.algebra.rules import Rule
from kraise_lab.raising.algebra.tensors import Blank, Update, define, read
from kraise_lab.raising.algebra.terms import Axis, Read, Term, integer, reads_in, size_of
from kraise_lab.raising.passes.strides import needs_gather, strided_read


class _Course(NamedTuple):
    """How one axis moves one index of a read. It is zero in the middle of the axis."""

    dim: int
    path: Term
    stride: int


class _Neighbour(NamedTuple):
    found: Read
    source: Read
    """The same, but through any copy that was named earlier."""
    middle: tuple[int, ...]
    courses: dict[Axis, _Course]

    @staticmethod
    def of(found: Read, axes: Sequence[Axis]) -> _Neighbour | None:
        """If each axis moves the index by itself, and evenly in the middle."""
        source = _through_copy(found)
        if any(index.data or not index.free.issubset(axes) for index in source.args):
            return None
        courses: dict[Axis, _Course] = {}
        middle = {axis: integer(axis.extent // 2) for axis in axes}
        for dim, index in enumerate(source.args):
            atoms = linear(index)[1]
            for axis in index.axes:
                path = form(0, {atom: weight for atom, weight in atoms.items() if axis in atom.free})
                if axis in courses or len(path.free) > 1:
                    return None
                path = subtract(path, substitute(path, middle))
                courses[axis] = _Course(dim, path, substitute(path, {axis: add(middle[axis], 1)}).bounds.low)
        places = tuple(substitute(index, middle).bounds.low for index in source.args)
        return _Neighbour(found, source, places, courses) if all(c.stride for c in courses.values()) else None

    def shifts_from(self, other: _Neighbour) -> dict[Axis, int] | None:
        """How far along each axis it is, judged by the middles alone."""
        if self.source.tensor is not other.source.tensor or self._steps() != other._steps():
            return None
        gaps, shifts = [a - b for a, b in zip(self.middle, other.middle, strict=True)], {}
        for axis, (dim, _, stride) in sorted(self.courses.items(), key=lambda item: -abs(item[1].stride)):
            shifts[axis] = round(gaps[dim] / stride)
            gaps[dim] -= shifts[axis] * stride
        is_near = all(8 * abs(shift) <= axis.extent for axis, shift in shifts.items())
        return shifts if is_near and not any(gaps) else None

    def _steps(self) -> dict[Axis, tuple[int, int]]:
        return {axis: (course.dim, course.stride) for axis, course in self.courses.items()}

    def at(self, axis: Axis, shift: int, place: Term) -> Term:
        """Its course at a place of the apron's axis, on which its own starts at ``shift``."""
        _, path, stride = self.courses[axis]
        return add(substitute(path, {axis: add(place, -shift)}), stride * shift)


def _through_copy(found: Read) -> Read:
    copy = found.tensor
    if not (isinstance(copy, Update) and copy.is_definition and isinstance(copy.value, Read)):
        return found
    source = substitute(copy.value, dict(zip(copy.axes, found.args, strict=True)))
    is_inside = all(
        i.bounds.low >= 0 and i.bounds.high < n for i, n in zip(found.args, copy.shape, strict=True)
    )
    return source if is_inside and isinstance(source, Read) and copy.type is source.tensor.type else found


def _with_aprons(update: Update) -> Update | None:
    large = [found for found in reads_in(update.terms) if size_of(found.axes) >= costs.LARGE_ARRAY]
    neighbours = [near for found in large if (near := _Neighbour.of(found, update.axes))]
    slices: dict[Term, Term] = {
        found: new for group in _groups(neighbours) for found, new in _slices(group, update.axes)
    }
    if not slices:
        return None
    return update.with_terms(Rewriter(slices.get, lambda term: term.data).visit)


def _groups(neighbours: Sequence[_Neighbour]) -> Iterator[list[tuple[_Neighbour, dict[Axis, int]]]]:
    """Of those near each other, if they would make several copies."""
    while neighbours:
        shifts = [near.shifts_from(neighbours[0]) for near in neighbours]
        group = [(near, own) for near, own in zip(neighbours, shifts, strict=True) if own is not None]
        neighbours = [near for near, own in zip(neighbours, shifts, strict=True) if own is None]
        copies = {
            near.found if near.found is near.source else near.found.tensor
            for near, _ in group
            if strided_read(near.source.args, near.source.tensor.shape, frozenset()) is None
        }
        if len(copies) > 1:
            yield group


def _slices(
    group: Sequence[tuple[_Neighbour, dict[Axis, int]]], order: Sequence[Axis]
) -> list[tuple[Read, Term]]:
    """Each read as a slice of one array, or none if they cross a border in different ways."""
    first = group[0][0]
    tensor, axes = first.source.tensor, [axis for axis in order if axis in first.courses]
    least = {axis: min(shifts[axis] for _, shifts in group) for axis in axes}
    index: list[Term] = [integer(place) for place in first.middle]
    places = []
    for axis in axes:
        members = [(near, shifts[axis] - least[axis]) for near, shifts in group]
        (low, _), (high, reach) = (end(members, key=lambda member: member[1]) for end in (min, max))
        # The lowest covers the start of the apron's axis, and the highest its end.
        for near, shift in members:
            before, after = Axis(axis.extent - shift), Axis(axis.extent + shift - reach)
            before_at, after_at = add(before, shift), add(after, reach)
            if near.at(axis, shift, before_at) is not low.at(axis, 0, before_at):
                return []
            if near.at(axis, shift, after_at) is not high.at(axis, reach, after_at):
                return []
        place, (dim, _, stride) = Axis(axis.extent + reach), first.courses[axis]
        course = select(
            less(place, integer(axis.extent)), low.at(axis, 0, place), high.at(axis, reach, place)
        )
        index[dim] = weighted([(1, index[dim]), (1, course)], stride * least[axis])
        places.append(place)
    if needs_gather(index, tensor.shape, frozenset()):
        return []
    like = Blank(f"{tensor.name}_apron", tensor.type, [place.extent for place in places], tensor.bounds)
    apron = define(like.name, places, read(tensor, index), like, origin_of(first.found))
    return [
        (
            near.found,
            inherit(read(apron, [add(a, shifts[a] - least[a]) for a in axes]), origin_of(near.found)),
        )
        for near, shifts in group
    ]


RULES = (
    Rule(
        "read neighbours across a border from one padded copy",
        "They cross the border in the same way, so each is a slice of one array with an apron round it.",
        _with_aprons,
    ),
)
