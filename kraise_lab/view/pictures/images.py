"""Arrays of pixels, in their colours."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import NARROW, WIDTH, Key, Picture, Raster, Rectangle
from kraise_lab.view.drawing.shrinking import (
    Found,
    Index,
    Patches,
    any_in,
    halves,
    neighbours,
    pooled,
    shares,
    widened,
)
from kraise_lab.view.names import LIVE
from kraise_lab.view.pictures import sheets
from kraise_lab.view.pictures.heat import error_maps, patch_of
from kraise_lab.view.pictures.planes import Layout, Tile, draw_sheet, extent_of
from kraise_lab.view.series import Series

_SAVED_BYTES = 23_000
"""Of PNG, which grows by a third in an SVG and again in a notebook."""
_FIELDS = (("x", "y", "z", "w"), ("r", "g", "b", "a"), ("red", "green", "blue", "alpha"))
_MOST_STRAYS = 0.4
_STANDS_OUT = 0.3
"""Of the range of a colour. A photograph's grain stays under this."""


@dataclass(frozen=True)
class Image:
    """One array with an axis of colours, or the fields of its structs from red to blue."""

    series: Sequence[Series]
    layout: Layout

    @staticmethod
    def of(series: Sequence[Series]) -> Image | None:
        shape, dtypes = series[0].values.shape, {item.values.dtype for item in series}
        if len(dtypes) > 1 or dtypes == {np.dtype(bool)} or sum(extent > 1 for extent in shape) < 2:
            return None
        if len(series) == 1:
            layout = Layout.of_image(shape)
            return Image(series, layout) if layout else None
        by_name = {item.suffix[1:].lower(): item for item in series}
        names = next((names[: len(series)] for names in _FIELDS if {*names[: len(series)]} == {*by_name}), ())
        is_colour = len(names) >= 3 and (dtypes == {np.dtype(np.uint8)} or dtypes.pop().kind not in "iu")
        layout = Layout.of(shape)
        return Image([by_name[name] for name in names], layout) if is_colour and layout.may_be_image else None

    @cached_property
    def channels(self) -> list[Series]:
        if (axis := self.layout.colour) is None:
            return list(self.series)
        axes = range(len(self.layout.shape))
        return [
            self.series[0].part(tuple(n if a == axis else None for a in axes))
            for n in range(self.layout.shape[axis])
        ]

    @cached_property
    def extremes(self) -> tuple[float, float]:
        found = [item.extremes for item in self.channels[:3] if item.extremes.lowest.count]
        return min((item.low for item in found), default=0), max((item.high for item in found), default=0)

    @cached_property
    def white(self) -> int | None:
        """1 or 255, if most values lie between 0 and that. Zeros say nothing, as they may be unwritten."""
        if self.series[0].values.dtype == np.uint8:
            return 255
        colours = [item.values for item in self.channels[:3]]
        lit = sum(Found.of(values, lambda piece: np.abs(widened(piece)) > 0).count for values in colours)
        for white in (1, 255) if self.extremes[1] > 32 else (1,):
            strays = sum(Found.of(values, partial(_is_outside, white)).count for values in colours)
            if strays <= _MOST_STRAYS * lit:
                return white
        return None

    @property
    def limits(self) -> tuple[float, float]:
        return (0, self.white) if self.white else self.extremes

    @property
    def has_strays(self) -> bool:
        return self.extremes[0] < self.limits[0] or self.extremes[1] > self.limits[1]


def _is_outside(white: int, piece: Array) -> Array:
    values = piece.astype(np.float64)
    return np.asarray((values < 0) | (values > white))


@dataclass(frozen=True)
class _Pixels:
    colours: Array
    odd: Array
    strays: Array


def image_picture(image: Image, room: float, only: int | None = None) -> Picture:
    """``only`` is the number of one image of a batch, to draw alone."""
    series, layout = image.series, image.layout
    numbers = sheets.choose_planes(series, layout, room) if only is None else [only]
    whole = Series(series[0].name, "", series[0].values)
    titles = {number: whole.label(layout.where(number)) for number in numbers}
    is_wrong, is_single = any(item.wrong is not None for item in series), len(numbers) == 1
    picture = Picture(
        f"result-{whole.name}", f"`{whole.name}` in colour: {layout.directions()}. {_mapping(image)}"
    )
    area: Rectangle
    if is_single:
        area = (
            (0, 0, WIDTH / 2 - 48, 300)
            if is_wrong
            else (0, 0, NARROW + 40, min(440, max(300, 1.5 * layout.plane[0])))
        )
    else:
        area = (0, 0, WIDTH - 76 * is_wrong - 8, 170)
    tiles = draw_sheet(picture, layout, titles, area, keep_aspect=True)
    patch, drawn = _fitted(image, tiles, room)
    for tile, pixels in zip(tiles, drawn, strict=True):
        picture.boxes("absent", [tile.rectangle] * bool(pixels.odd.any()))
        sheets.draw_pixels(picture, tile, patch, pixels.colours, None)
        masks = [item.wrong for item in series if item.wrong is not None]
        wrong = [any_in(plane, patch) for mask in masks for plane in layout.planes(mask, tile.where)]
        sheets.draw_faults(
            picture, tile, patch, pixels.odd, np.any(wrong, 0) if wrong else None, pixels.strays
        )
    if max(patch) > 1:
        picture.caption += (
            f" Each patch of {words.sides(patch)} pixels shows their mean, "
            "and also any value that stands out from those round it."
        )
    right, bottom = extent_of(tiles)
    bottom += 18
    if is_wrong:
        area = (right + 20, 0, area[2], area[3]) if is_single else (0, bottom + 8, area[2], area[3])
        bottom = max(bottom, error_maps(picture, series, layout, numbers, area, room))
    elif is_single:
        picture.width = max(NARROW, right + 12)
    if only is None and len(numbers) < layout.count:
        bottom = sheets.draw_survey(picture, series, layout, len(numbers), bottom + 8)
    picture.caption += "".join(f" {item.facts()}" for item in series if only is None)
    stray = Key("box", "warning-dash", f"outside 0 to {image.white}, drawn as the nearest colour")
    return picture.finish(bottom, [*sheets.fault_keys(series), *[stray] * image.has_strays])


def _mapping(image: Image) -> str:
    low, high = words.ends(*image.limits)
    if image.layout.colour is None:
        source = words.listed(f"`{item.suffix}`" for item in image.channels[:3]) + " are"
    else:
        source = f"Indices 0, 1 and 2 of axis {image.layout.colour} are"
    text = f"{source} red, green and blue, from {low} for none to {high} for full."
    if len(image.channels) == 4:
        fourth = image.channels[3]
        constant = f" {fourth.facts()}" * (image.layout.colour is not None and fourth.is_constant)
        text += f" `{fourth.label()}` is not taken as opacity.{constant}"
    return text


def _fitted(image: Image, tiles: Sequence[Tile], room: float) -> tuple[Index, list[_Pixels]]:
    """As fine as the canvas shows, and in a saved view no finer than its share of bytes holds."""
    most = math.inf
    while True:
        patch = patch_of(tiles, most)
        drawn = [_pixels(image, tile, patch) for tile in tiles]
        count = sum(pixels.odd.size for pixels in drawn)
        size = (
            0
            if room == LIVE
            else sum(len(Raster((0, 0, 0, 0), pixels.colours, None).png()) for pixels in drawn)
        )
        if size <= _SAVED_BYTES * room or count <= 64 * len(tiles):
            return patch, drawn
        most = min(count - 1, count * _SAVED_BYTES * room / size)


def _outliers(means: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Noise reaches as far down as up, and as far in every patch. Its ends give way to its mean."""
    up, down = high - means, means - low
    is_low = (down > 2 * up) | (low < np.median(neighbours(low), -1) - _STANDS_OUT)
    is_high = (up > 2 * down) | (high > np.median(neighbours(high), -1) + _STANDS_OUT)
    return np.where(is_low, low, means), np.where(is_high, high, means)


def _pixels(image: Image, tile: Tile, patch: Index) -> _Pixels:
    planes = [plane for item in image.series for plane in image.layout.planes(item.values, tile.where)]
    found = [Patches.of(plane, patch) for plane in planes]
    odd = np.bitwise_or.reduce([item.odd for item in found])

    def share(values: Array) -> Array:
        return shares(values, *image.limits)

    def lit(piece: Array) -> Array:
        return np.asarray(np.nan_to_num(share(piece)).clip(0, 1))

    low = np.dstack([np.where(item.has_finite, share(item.low), np.nan) for item in found[:3]])
    high = np.dstack([np.where(item.has_finite, share(item.high), np.nan) for item in found[:3]])
    shown = high
    if max(patch) > 1:
        sizes = (
            np.diff(np.r_[0:extent:size, extent])
            for extent, size in zip(tile.layout.plane, patch, strict=True)
        )
        means = np.dstack([pooled(plane, patch, np.add, np.float64(0), lit) for plane in planes[:3]])
        means /= np.outer(*sizes)[..., None]
        shown, _ = halves(means, *_outliers(means, low.clip(0, 1), high.clip(0, 1)), _STANDS_OUT)
    colours = (255 * np.nan_to_num(shown).clip(0, 1)).round().astype(np.uint8)
    if odd.any():
        has_all = np.all([item.has_finite for item in found], 0)
        opacity = (255 * has_all).astype(np.uint8).repeat(colours.shape[1] // odd.shape[1], 1)
        colours = sheets.with_gaps(np.dstack([colours, opacity]), odd, 0)
    return _Pixels(colours, odd, np.asarray(((low < 0) | (high > 1)).any(2)))
