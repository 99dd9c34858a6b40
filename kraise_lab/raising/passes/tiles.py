"""Tiles with halos that are parts of one array, as those of the first of two fused stencils are."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from kraise_lab.raising.algebra.linear import linear, weighted
from kraise_lab.raising.algebra.record import inherit
from kraise_lab.raising.algebra.rewrite import substitute
from kraise_lab.raising.algebra.rules import Rule
from kraise_lab.raising.algebra.tensors import Blank, Tensor, Update, define, read
from kraise_lab.raising.algebra.terms import TRUE, Axis, Sum, Term, walk
from kraise_lab.raising.passes.inverse import Inverse, invert


def _as_parts(tiles: Update, finish: Callable[[Tensor], Tensor]) -> Inverse | None:
    """Each element of the tiles as one of the whole, which ``finish`` lays out."""
    if not (isinstance(tiles.base, Blank) and tiles.guard is TRUE and tiles.value.data and not tiles.combine):
        return None
    value, overlaps = tiles.value, False
    places: dict[Axis, Term] = {axis: axis for axis in tiles.axes}
    for tile, within in itertools.permutations(tiles.axes, 2):
        pitch = (
            _pitch(value, tile, within) if tile in tiles.index and tile in places and within in places else 0
        )
        if 1 < pitch <= within.extent:
            whole = Axis(pitch * (tile.extent - 1) + within.extent)
            joined = substitute(value, {within: weighted([(1, whole), (-pitch, tile)])})
            if tile not in joined.free:
                value, overlaps = joined, overlaps or pitch < within.extent
                places = {
                    whole if axis is within else axis: place
                    for axis, place in places.items()
                    if axis is not tile
                }
                places[whole] = weighted([(pitch, tile), (1, within)])
    if not overlaps:
        return None
    array = finish(define(tiles.name, [*places], inherit(value, tiles.origin), tiles, tiles.origin))
    return invert(tiles.made_of([TRUE, read(array, [*places.values()]), *tiles.index], tiles.tensors))


def _pitch(value: Term, tile: Axis, within: Axis) -> int:
    """How far apart tiles start, by the first index that has both axes."""
    sums = (
        linear(term)[1] for term in walk([value], lambda term: tile in term.free) if isinstance(term, Sum)
    )
    return next((atoms[tile] // atoms[within] for atoms in sums if tile in atoms and within in atoms), 0)


RULES = (
    Rule(
        "make one array of tiles that overlap",
        "An element depends only on its place in the grid, so the halos need not be computed twice.",
        _as_parts,
    ),
)
