"""An array with one long axis, as a line."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kraise_lab.ir.types import Array
from kraise_lab.view.drawing.axes import LANE, Lane, Place, draw_axes, scale
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, Point, Region
from kraise_lab.view.drawing.shrinking import Extremes, Patches, any_in
from kraise_lab.view.names import LIVE
from kraise_lab.view.series import ODD_NAMES, Series

_SAVED_POINTS = 440
_LIVE_POINTS = 1300
_DOTTED = 64


def line_picture(series: Series, room: float) -> Picture:
    size, most = series.values.size, _LIVE_POINTS if room == LIVE else max(100, int(_SAVED_POINTS * room))
    stretch = 1 if size <= most else -(-2 * size // most)
    found, wanted = Patches.of(series.values, stretch), None
    ends = [series.extremes]
    if series.expected is not None:
        wanted = Patches.of(series.expected, stretch)
        ends.append(Extremes.of(series.expected))
    limits = [limit for end in ends if end.lowest.count for limit in (end.low, end.high)] or [0]
    lanes = lanes_of(found, None if series.wrong is None else any_in(series.wrong, stretch), stretch, size)
    where = series.within or (None,)
    x = scale(
        "index" + f" on axis {where.index(None)}" * (len(where) > 1), 0, size - 1, whole=True, margin=0.01
    )
    is_whole = all(isinstance(limit, int) for limit in limits)
    y = scale(series.label(), min(limits), max(limits), whole=is_whole)
    picture, height = Picture(f"result-{series.name}"), 180 + LANE * len(lanes)
    place = draw_axes(picture, (0, 0, WIDTH, height), x, y if limits != [0] else replace(y, ticks=()), lanes)
    (left, bottom), (right, top) = place(-0.5, y.low), place(size - 0.5, y.high)
    picture.regions.append(Region((left, top, right - left, bottom - top), where, None, where.index(None)))
    outlines = draw_line(picture, place, found, stretch, size)
    keys = []
    if wanted:
        expected = list(_outlines(place, wanted, stretch, size))
        if series.wrong is None and _coincide(outlines, expected):
            keys = [Key("line", "value-bold", "result, with the expected line under it")]
        else:
            picture.paths("guide", expected)
            picture.dots("muted", (line[0] for line in expected if len(set(line)) == 1), 1.5)
            keys = [Key("line", "value-bold", "result"), Key("line", "guide", "expected")]
    how = f" The band goes from the lowest to the highest of each {stretch:,} elements." * (stretch > 1)
    picture.caption = f"`{series.label()}` by index.{how} {series.facts()}"
    return picture.finish(height - 4, keys)


def lanes_of(found: Patches, wrong: Array | None, stretch: int, size: int) -> list[Lane]:
    """Where elements are wrong or not finite, given which stretches hold any."""
    masks = {Key("box", "warning", name): found.odd & kind for kind, name in ODD_NAMES.items()}
    masks |= {} if wrong is None else {Key("box", "error", "wrong"): wrong}
    return [
        Lane(key, [(n * stretch - 0.5, min((n + 1) * stretch, size) - 0.5) for n in marked])
        for key, mask in masks.items()
        if (marked := np.flatnonzero(mask).tolist())
    ]


def draw_line(picture: Picture, place: Place, found: Patches, stretch: int, size: int) -> list[list[Point]]:
    outlines = list(_outlines(place, found, stretch, size))
    is_band = bool((found.low < found.high).any())
    if is_band:
        picture.paths("value-band", outlines, "polygon")
    else:
        picture.paths("value-bold" if size <= 4 * _DOTTED else "value-thin", outlines)
    dotted = (line for line in outlines if len(set(line)) == 1 or (size <= _DOTTED and not is_band))
    picture.dots("value", (point for line in dotted for point in dict.fromkeys(line)), 2.5)
    return outlines


def _outlines(place: Place, found: Patches, stretch: int, size: int) -> Iterator[list[Point]]:
    """Along the highest values and back along the lowest. They break where nothing is finite."""
    edges = np.flatnonzero(np.diff(found.has_finite, prepend=False, append=False)).tolist()
    middles = [(start + min(start + stretch, size) - 1) / 2 for start in range(0, size, stretch)]
    is_band = (found.low < found.high).any()
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        high, low = (
            list(map(place, middles[start:end], side[start:end].tolist())) for side in (found.high, found.low)
        )
        yield high + low[::-1] if is_band else high


def _coincide(first: list[list[Point]], second: list[list[Point]]) -> bool:
    return list(map(len, first)) == list(map(len, second)) and all(
        math.dist(a, b) < 0.5
        for one, other in zip(first, second, strict=True)
        for a, b in zip(one, other, strict=True)
    )
