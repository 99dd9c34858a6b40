"""Which elements of an array with several axes the first and the last block touch."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from kraise_lab.check.timeline import Timeline
from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import NARROW, WIDTH, Key, Picture
from kraise_lab.view.pictures.planes import Layout, draw_sheet, extent_of
from kraise_lab.view.pictures.sheets import draw_pixels
from kraise_lab.view.series import subscript

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]

_PLANES_EACH = 4
_INKS = ("value-bold", "text-dash")
_TOUCHED = np.array([(0, 0, 0, 0), (15, 157, 138, 110)], np.uint8)


def global_shapes(timelines: Sequence[Timeline], given: Shapes) -> dict[str, tuple[int, ...]]:
    """Written arrays first, then the busiest. ``given`` has the shapes that C++ sees as flat pointers."""
    traced = {a.name: a.shape for timeline in timelines for a in timeline.arrays if a.space == "global"}
    uses, written = Counter[str](), set()
    for access in (access for timeline in timelines for step in timeline.steps for access in step.accesses):
        uses[access.array] += len(access.threads)
        written |= {access.array} if access.kind != "read" else set()
    return {
        name: given[name]
        if name in given and math.prod(given[name]) == math.prod(traced[name])
        else traced[name]
        for name in sorted(traced, key=lambda name: (name not in written, -uses[name]))
    }


def touched(timeline: Timeline, name: str, size: int) -> Array:
    """Flat indices, without those that are out of bounds."""
    parts = [access.elements for step in timeline.steps for access in step.accesses if access.array == name]
    elements = np.unique(np.concatenate([*parts, np.empty(0, np.int64)]))
    return elements[(elements >= 0) & (elements < size)]


def is_cut_short(timeline: Timeline) -> bool:
    return bool(timeline.incomplete) or any(step.omitted for step in timeline.steps)


def footprint_picture(timelines: Sequence[Timeline], given: Shapes) -> Picture | None:
    shapes = global_shapes(timelines, given).items()
    name, shape = next(((name, shape) for name, shape in shapes if sum(n > 1 for n in shape) > 1), ("", ()))
    if not name or not math.prod(shape):
        return None
    layout, ends = Layout.of_image(shape) or Layout.of(shape), [timelines[0], *timelines[1:][-1:]]
    indices = [np.unravel_index(touched(timeline, name, math.prod(shape)), shape) for timeline in ends]
    planes = [np.broadcast_to(layout.number(index), index[0].shape) for index in indices]
    every = np.unique(np.concatenate(planes)).tolist()
    numbers = sorted({*every[:_PLANES_EACH], *every[-_PLANES_EACH:]}) or [0]
    label = words.clip(name, 30)
    titles = {n: label + subscript(layout.where(n)) * (len(shape) > 2) for n in numbers}
    picture = Picture("footprint", f"`{name}`, of shape {shape}: {layout.directions()}.")
    tiles = draw_sheet(picture, layout, titles, (0, 0, WIDTH - 16, 200 if len(titles) == 1 else 130))
    patch = tiles[0].patch(1.5)
    for tile in tiles:
        masks = np.zeros(
            [len(ends), *(-(-n // size) for n, size in zip(layout.plane, patch, strict=True))], bool
        )
        for mask, index, plane in zip(masks, indices, planes, strict=True):
            here = plane == tile.number
            mask[index[layout.down][here] // patch[0], index[layout.across][here] // patch[1]] = True
        picture.boxes("cell", [tile.rectangle])
        draw_pixels(picture, tile, patch, np.asarray(masks.any(0), np.uint8), _TOUCHED)
        tile.outline(picture, dict(zip(_INKS, masks, strict=False)), patch, close=min(tile.cell) > 1)
    blocks = [f"block {words.coordinates(timeline.block, timeline.grid)}" for timeline in ends]
    for block, timeline, index in zip(blocks, ends, indices, strict=True):
        verb = "starts with" if is_cut_short(timeline) else "touches"
        picture.caption += f" {words.sentence(f'{block} {verb} {_described(name, index)}')}"
    if len(every) > len(numbers):
        picture.caption += f" {len(numbers)} of the {len(every):,} planes that they touch are drawn."
    right, bottom = extent_of(tiles)
    picture.width = max(NARROW, right + 16) if len(tiles) == 1 else WIDTH
    return picture.finish(bottom + 16, [Key("box", *pair) for pair in zip(_INKS, blocks, strict=False)])


def _described(name: str, index: Sequence[Array]) -> str:
    if not (count := len(index[0])):
        return "none of it"
    bounds = [(int(axis.min()), int(axis.max()) + 1) for axis in index]
    box = words.indexed(name, [start if stop == start + 1 else f"{start}:{stop}" for start, stop in bounds])
    is_full = count == math.prod(stop - start for start, stop in bounds)
    return f"`{box}`" if is_full else f"{count:,} elements within `{box}`"
