"""What heat maps and images share: the choice of planes, their marks, and a plot of them all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.axes import LANE, draw_axes, scale
from kraise_lab.view.drawing.picture import Key, Picture, Raster
from kraise_lab.view.drawing.shrinking import Found, Index, Patches, any_in
from kraise_lab.view.names import LIVE
from kraise_lab.view.pictures.lines import draw_line, lanes_of
from kraise_lab.view.pictures.planes import Layout, Tile
from kraise_lab.view.series import ODD_NAMES, Series

_SAVED_PLANES = 12
_LIVE_PLANES = 24
_SURVEYED = 4096
_PLOTTED = 300


@dataclass(frozen=True)
class Survey:
    """The range and the marks of each stretch of planes, over all the series."""

    found: Patches
    wrong: Array
    stretch: int

    @staticmethod
    def of(series: Sequence[Series], layout: Layout, most: int) -> Survey:
        stretch = -(-layout.count // most)
        length = stretch * math.prod(layout.shape) // layout.count
        each = [Patches.of(layout.stacked(item.values), length) for item in series]
        found = Patches(
            np.min([item.low for item in each], 0),
            np.max([item.high for item in each], 0),
            np.bitwise_or.reduce([item.odd for item in each]),
        )
        wrong = [any_in(layout.stacked(item.wrong), length) for item in series if item.wrong is not None]
        return Survey(found, np.any([np.zeros(found.odd.shape, bool), *wrong], 0), stretch)


def choose_planes(series: Sequence[Series], layout: Layout, room: float) -> list[int]:
    """Those of the extremes and of the first of each fault, then others with faults, then any."""
    most = _LIVE_PLANES if room == LIVE else max(2, int(_SAVED_PLANES * room))
    if layout.count <= most:
        return list(range(layout.count))
    firsts = [Found.of(item.wrong) for item in series if item.wrong is not None]
    for item in series:
        firsts += [item.extremes.lowest, item.extremes.highest, *item.extremes.odd.values()]
    chosen = {layout.number(found.first) for found in firsts if found.count}
    survey = Survey.of(series, layout, _SURVEYED)
    faulty = (
        np.flatnonzero(survey.wrong | (survey.found.odd > 0)) if survey.stretch == 1 else np.empty(0, int)
    )
    for pool in (faulty.tolist(), range(layout.count)):
        for wanted in (most - len(chosen), most):
            spread = np.linspace(0, len(pool) - 1, max(0, min(wanted, len(pool)))).round().astype(int)
            chosen |= set([pool[n] for n in spread if pool[n] not in chosen][: max(0, most - len(chosen))])
    return sorted(chosen)


def draw_survey(picture: Picture, series: Sequence[Series], layout: Layout, drawn: int, top: float) -> float:
    """The planes that are left out still show their extremes and their faults here. Gives the bottom."""
    survey = Survey.of(series, layout, _PLOTTED)
    lanes = lanes_of(survey.found, survey.wrong, survey.stretch, layout.count)
    x = scale(f"index on {_axes(layout)}", 0, layout.count - 1, whole=True, margin=0.01)
    named = [(n, ", ".join(str(i) for i in layout.where(int(n)) if i is not None)) for n, _ in x.ticks]
    ends = [
        end
        for item in series
        if item.extremes.lowest.count
        for end in (item.extremes.low, item.extremes.high)
    ]
    y = scale("the range of every plane", min(ends, default=0), max(ends, default=0))
    height = 130 + LANE * len(lanes)
    place = draw_axes(picture, (0, top, picture.width, height), replace(x, ticks=named), y, lanes)
    draw_line(picture, place, survey.found, survey.stretch, layout.count)
    picture.caption += (
        f" {drawn} of {layout.count:,} planes are drawn, with those of the extremes and of the first faults "
        "among them, and the plot covers all."
    )
    return top + height - 4


def _axes(layout: Layout) -> str:
    return f"{'axis' if len(layout.leading) == 1 else 'axes'} {words.listed(layout.leading)}"


def draw_pixels(picture: Picture, tile: Tile, patch: Index, pixels: Array, palette: Array | None) -> None:
    """The last patch of a row may be short, and is drawn whole, so that the others lie under their ticks."""
    rows, columns = (-(-extent // size) * size for extent, size in zip(tile.layout.plane, patch, strict=True))
    x, y, *_ = tile.rectangle
    picture.shapes.append(Raster((x, y, columns * tile.cell[0], rows * tile.cell[1]), pixels, palette))


def with_gaps(pixels: Array, odd: Array, blank: object) -> Array:
    """Blanks the first half of each patch that holds a value that is not finite."""
    if not odd.any():
        return pixels
    pixels = pixels.repeat(2, 1) if pixels.shape[1] == odd.shape[1] else pixels
    pixels[:, ::2][odd > 0] = blank
    return pixels


def draw_faults(
    picture: Picture, tile: Tile, patch: Index, odd: Array, wrong: Array | None, strays: Array | None = None
) -> None:
    """The dashed outlines go on top, so that one that shares its place still shows."""
    masks = {"error-bold": wrong, "warning-dash": strays, "text-dash": odd > 0}
    tile.outline(picture, {ink: mask for ink, mask in masks.items() if mask is not None}, patch)


def fault_keys(series: Sequence[Series]) -> list[Key]:
    kinds = [name for kind, name in ODD_NAMES.items() if any(kind in item.extremes.odd for item in series)]
    keys = [Key("box", "error-bold", "wrong")] * any(item.is_wrong for item in series)
    return keys + [Key("box", "text-dash", f"{' or '.join(kinds)}, left blank")] * bool(kinds)
