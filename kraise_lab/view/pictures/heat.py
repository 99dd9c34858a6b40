"""Planes of numbers as heat maps, with a map of their errors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.axes import Scale, ticks
from kraise_lab.view.drawing.picture import NARROW, WIDTH, Key, Picture, Raster, Rectangle, text_width
from kraise_lab.view.drawing.shrinking import Extremes, Index, Patches, any_in, halves, shares
from kraise_lab.view.names import LIVE
from kraise_lab.view.pictures import sheets
from kraise_lab.view.pictures.planes import Layout, Tile, draw_sheet, extent_of
from kraise_lab.view.series import Series, key_of, subscript

_LEVELS = 32
_BLANK = _LEVELS
_SAVED_PATCHES = 128 * 128
_FINEST = 1.4
_NARROWEST_PATCH = 2.6
"""In CSS pixels. Half of one must survive a narrow page."""


def _palette(*stops: tuple[int, int, int]) -> Array:
    places = np.linspace(0, len(stops) - 1, _LEVELS)
    colours = [np.interp(places, range(len(stops)), channel) for channel in zip(*stops, strict=True)]
    return np.array([*zip(*colours, [255] * _LEVELS, strict=True), (0, 0, 0, 0)], np.uint8)


_HEAT = _palette((38, 26, 92), (48, 92, 160), (31, 158, 137), (145, 208, 88), (253, 231, 70))
_ERRORS = _palette((255, 170, 60), (235, 60, 50), (215, 10, 130))


def heat_picture(series: Series, layout: Layout, room: float, only: int | None = None) -> Picture:
    """``only`` is the number of a plane to draw alone."""
    numbers = sheets.choose_planes([series], layout, room) if only is None else [only]
    titles = {number: series.label(layout.where(number)) for number in numbers}
    found, is_single = series.extremes, len(numbers) == 1
    beside = is_single and series.wrong is not None
    picture = Picture(f"result-{series.name}", f"`{series.label()}`: {layout.directions()}.")
    ends = words.ends(found.low, found.high)
    bar = 36 + max(text_width(text, 10, mono=True) for text in ends)
    tallest = 250 if beside else min(384, max(250, 1.5 * layout.plane[0])) if is_single else 170
    widest = WIDTH / 2 + 10 if beside else WIDTH
    tiles = draw_sheet(picture, layout, titles, (0, 0, max(widest - bar, 160), tallest))
    patch = patch_of(tiles, math.inf if room == LIVE else _SAVED_PATCHES * room)
    split = [_draw_values(picture, tile, patch, series) for tile in tiles]
    right, bottom = extent_of(tiles)
    if found.lowest.count:
        _draw_bar(picture, (right + 14, 20, 10, max(tiles[0].rectangle[3], 48)), found.low, found.high, _HEAT)
    keys = [*_point_at_extremes(picture, tiles, found), *sheets.fault_keys([series])]
    if max(patch) > 1:
        picture.caption += (
            f" Each patch of {words.sides(patch)} elements "
            "shows its lowest or its highest, "
            f"whichever stands out{', or is split to show both' * any(split)}."
        )
    right, bottom = right + bar, max(bottom, 68) + 18
    if series.wrong is not None:
        area = (
            (right, 0, WIDTH - right - 76, tallest)
            if beside
            else (0, bottom + 8, widest - max(bar, 76), tallest)
        )
        bottom = max(bottom, error_maps(picture, [series], layout, numbers, area, room))
    else:
        picture.width = max(NARROW, right) if layout.count == 1 or only is not None else WIDTH
    if only is None and len(numbers) < layout.count:
        bottom = sheets.draw_survey(picture, [series], layout, len(numbers), bottom + 8)
    picture.caption += f" {series.facts()}" * (only is None)
    picture.regions = [replace(region, where=series.in_whole(region.where)) for region in picture.regions]
    return picture.finish(bottom, keys)


def patch_of(tiles: Sequence[Tile], most: float) -> Index:
    """``most`` patches are shared among the tiles."""
    each = most / len(tiles)
    return (1, 1) if tiles[0].patch(_FINEST, each) == (1, 1) else tiles[0].patch(_NARROWEST_PATCH, each)


def _draw_values(picture: Picture, tile: Tile, patch: Index, series: Series) -> bool:
    """Says whether any patch was split."""
    plane, limits = series.part(tile.where), (series.extremes.low, series.extremes.high)
    found = Patches.of(plane.values, patch)
    low, high = (
        np.where(found.has_finite, shares(side, *limits), np.nan) for side in (found.low, found.high)
    )
    shown, is_split = high, False
    if max(patch) > 1 and found.has_finite.any():
        usual = np.nanmedian(np.concatenate([low, high]))
        shown, is_split = halves(np.where(high - usual >= usual - low, high, low), low, high, 1 / _LEVELS)
    levels = np.where(np.isnan(shown), _BLANK, (shown * (_LEVELS - 1)).round()).astype(np.uint8)
    picture.boxes("absent", [tile.rectangle] * bool(found.odd.any()))
    sheets.draw_pixels(picture, tile, patch, sheets.with_gaps(levels, found.odd, _BLANK), _HEAT)
    sheets.draw_faults(
        picture, tile, patch, found.odd, None if plane.wrong is None else any_in(plane.wrong, patch)
    )
    return is_split


def _point_at_extremes(picture: Picture, tiles: Sequence[Tile], found: Extremes) -> list[Key]:
    """Only at one that is alone, and too small to be found by its colour."""
    keys = []
    by_number = {tile.number: tile for tile in tiles if min(tile.cell) < 2 and found.low < found.high}
    for end, key in (
        (found.highest, Key("up", "pointer", "the highest")),
        (found.lowest, Key("down", "pointer", "the lowest")),
    ):
        if end.count == 1 and (tile := by_number.get(tiles[0].layout.number(end.first))):
            tile.point_at(picture, end.first, up=key.mark == "up")
            keys.append(key)
    return keys


def _draw_bar(picture: Picture, box: Rectangle, low: float, high: float, palette: Array) -> None:
    x, y, width, height = box
    levels = np.arange(_LEVELS)[::-1] if low < high else np.array([_LEVELS // 2])
    picture.shapes.append(
        Raster(box if low < high else (x, y, width, width), levels.astype(np.uint8)[:, None], palette)
    )
    bottom, top = words.ends(low, high)
    texts = [(y + 4, top), *[(y + height - 4, bottom)] * (low < high)]
    for value, text in (
        ticks(low, high, min(5, int(height // 24)), whole=isinstance(low, int)) if low < high else ()
    ):
        level = y + height * (1 - Scale("", low, high, ()).fraction(value))
        if y + 18 < level < y + height - 18 and len(text) <= max(len(top), len(bottom)) + 2:
            texts.append((level, text))
    picture.labels(((x + width + 4, level, text) for level, text in texts), size=10)


def error_maps(
    picture: Picture,
    series: Sequence[Series],
    layout: Layout,
    numbers: Sequence[int],
    area: Rectangle,
    room: float,
) -> float:
    """Only wrong elements are coloured, so a small error shows beside a large one. Gives the bottom."""
    wrongs = [item.wrong for item in series if item.wrong is not None]
    errors = [item.error for item in series if item.error is not None]
    numbers = [n for n in numbers if any(wrong[key_of(layout.where(n))].any() for wrong in wrongs)]
    if not numbers:
        return area[1]
    largest = max((Extremes.of(error).high for error in errors), default=0)
    alone = "distance from expected" if largest else "where it is wrong"
    titles = {n: alone if layout.count == 1 else f"errors in {subscript(layout.where(n))}" for n in numbers}
    tiles = draw_sheet(
        picture, layout, titles, area, keep_aspect=layout.colour is not None or len(series) > 1
    )
    patch = patch_of(tiles, math.inf if room == LIVE else _SAVED_PATCHES * room)
    has_odd = False
    for tile in tiles:
        wrong = np.any(
            [any_in(plane, patch) for array in wrongs for plane in layout.planes(array, tile.where)], 0
        )
        found = [Patches.of(plane, patch) for array in errors for plane in layout.planes(array, tile.where)]
        has_odd |= any(item.odd.any() for item in found)
        worst = (
            np.max([np.where(item.odd, 1, shares(item.high, 0, largest)) for item in found], 0)
            if largest
            else 0.5
        )
        picture.boxes("cell", [tile.rectangle])
        levels = np.where(wrong, np.round(worst * (_LEVELS - 1)), _BLANK).astype(np.uint8)
        sheets.draw_pixels(picture, tile, patch, levels, _ERRORS)
        if min(tile.cell) < 7 and wrong.mean() < 0.05:
            tile.outline(picture, {"error-bold": wrong}, patch)
    right, bottom = extent_of(tiles)
    if largest:
        _draw_bar(
            picture, (right + 14, area[1] + 20, 10, max(tiles[0].rectangle[3], 48)), 0.0, largest, _ERRORS
        )
    picture.caption += " The map of errors colours only what is wrong"
    picture.caption += ", by the worst of each patch" * bool(largest and max(patch) > 1)
    picture.caption += ", and a NaN or an infinity as the largest" * bool(largest and has_odd) + "."
    return max(bottom, area[1] + 68) + 18
