"""An array with several axes as a sheet of planes, each under its own indices."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.ir.types import Array
from kraise_lab.view.drawing.axes import ticks
from kraise_lab.view.drawing.picture import Picture, Point, Rectangle, Region, text_width
from kraise_lab.view.drawing.shrinking import Index, any_in
from kraise_lab.view.series import Where, key_of

_SMALLEST_IMAGE = 8
_LONGEST_ASPECT = 20
_LARGEST_CELL = 22
_THINNEST = 48
_CLEAR_CELL = 7
"""A cell narrower than this is too small to find, so its outline stands off."""
_MOST_EDGES = 400
_GAP = 14


@dataclass(frozen=True)
class Layout:
    """The axes that run down and across a plane, and that of a pixel's colours. The rest number planes."""

    shape: tuple[int, ...]
    down: int
    across: int
    colour: int | None = None

    @staticmethod
    def of(shape: tuple[int, ...]) -> Layout:
        """For two axes or more. Planes lie in the last two, unless that would make many slivers."""
        longest = sorted(range(len(shape)), key=lambda axis: (shape[axis] > 1, axis))
        *others, down, across = longest
        if others and shape[across] <= 4 and min(shape[others[-1]], shape[down]) >= _SMALLEST_IMAGE:
            down, across = others[-1], down
        elif shape[down] * shape[across] < 25 and math.prod(shape[axis] for axis in others) > 64:
            down, across = sorted(longest, key=shape.__getitem__)[-2:]
        return Layout(shape, *sorted((down, across)))

    @staticmethod
    def of_image(shape: tuple[int, ...]) -> Layout | None:
        """Of (H, W, 3 or 4) or (3, H, W), or of a batch of those."""
        axes = [axis for axis, extent in enumerate(shape) if extent > 1][-3:]
        if len(axes) < 3:
            return None
        first, middle, last = axes
        options = [Layout(shape, first, middle, last)] * (shape[last] in (3, 4))
        options += [Layout(shape, middle, last, first)] * (shape[first] == 3)
        return next((layout for layout in options if layout.may_be_image), None)

    @property
    def may_be_image(self) -> bool:
        return min(self.plane) >= max(_SMALLEST_IMAGE, max(self.plane) / _LONGEST_ASPECT)

    @property
    def plane(self) -> tuple[int, int]:
        return self.shape[self.down], self.shape[self.across]

    @property
    def leading(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in (self.down, self.across, self.colour)]

    @property
    def count(self) -> int:
        return math.prod(self.shape[axis] for axis in self.leading)

    def where(self, number: int) -> Where:
        index = np.unravel_index(number, [self.shape[axis] for axis in self.leading]) if self.leading else ()
        fixed = dict(zip(self.leading, map(int, index), strict=True))
        return tuple(fixed.get(axis) for axis in range(len(self.shape)))

    def number(self, index: Sequence[Any]) -> Any:
        """Of the plane that holds an element, or an array of such numbers for arrays of indices."""
        number = 0
        for axis in self.leading:
            number = number * self.shape[axis] + index[axis]
        return number

    def stacked(self, array: Array) -> Array:
        """A view in whose C order one plane follows another."""
        return array.transpose(sorted(range(array.ndim), key=lambda axis: axis not in self.leading))

    def planes(self, array: Array, where: Where) -> list[Array]:
        """The one at ``where``, or one for each of its colours."""
        if (axis := self.colour) is None:
            return [array[key_of(where)]]
        return [array[key_of((*where[:axis], n, *where[axis + 1 :]))] for n in range(self.shape[axis])]

    def directions(self) -> str:
        return f"axis {self.down} runs down and axis {self.across} across"


@dataclass(frozen=True)
class Tile:
    """One plane on the canvas."""

    layout: Layout
    number: int
    rectangle: Rectangle

    @property
    def where(self) -> Where:
        return self.layout.where(self.number)

    @property
    def cell(self) -> Point:
        rows, columns = self.layout.plane
        return self.rectangle[2] / columns, self.rectangle[3] / rows

    def point(self, row: float, column: float) -> Point:
        """Whole numbers are the corners of cells."""
        return self.rectangle[0] + column * self.cell[0], self.rectangle[1] + row * self.cell[1]

    def patch(self, narrowest: float, most: float = math.inf) -> Index:
        """The fewest elements that are so wide and high on the canvas, and leave ``most`` patches in all."""
        rows, columns = self.layout.plane
        width, height = self.cell
        side = narrowest
        while True:
            down, across = (math.ceil(side / cell - 1e-9) for cell in (height, width))
            if -(-rows // down) * -(-columns // across) <= max(1, most):
                return min(down, rows), min(across, columns)
            side *= 1.05

    def outline(
        self, picture: Picture, masks: Mapping[str, Array], patch: Index, *, close: bool = False
    ) -> None:
        """Draws round the marked patches in each ink, so that even a lone one is seen."""
        lines = {ink: self._boundary(marked, patch, close) for ink, marked in masks.items() if marked.any()}
        picture.paths("halo", (line for boundary in lines.values() for line in boundary))
        for ink, boundary in lines.items():
            picture.paths(ink, boundary)

    def _boundary(self, marked: Array, patch: Index, close: bool) -> list[list[Point]]:
        width, height = self.cell[0] * patch[1], self.cell[1] * patch[0]
        down, across = (
            math.ceil(3 / side) if side < _CLEAR_CELL and not close else 0 for side in (height, width)
        )
        padded = np.pad(marked, [(2 * down,) * 2, (2 * across,) * 2])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * down + 1, 2 * across + 1))
        grown, (left, top) = np.asarray(windows.any((2, 3))), self.point(-down * patch[0], -across * patch[1])
        while len(edges := _edges(grown)) > _MOST_EDGES:
            grown, width, height = any_in(grown, (2, 2)), 2 * width, 2 * height
        # Close to the frame, clear of the ticks.
        least, most = np.subtract(self.point(0, 0), 2), np.add(self.point(*self.layout.plane), 2)
        corners = (np.array(edges)[..., ::-1] * (width, height) + (left, top)).clip(least, most)
        return [[(x, y) for x, y in edge] for edge in corners.tolist()]

    def point_at(self, picture: Picture, index: Sequence[int], *, up: bool) -> None:
        x, y = self.point(index[self.layout.down] + 0.5, index[self.layout.across] + 0.5)
        sign = 1 if up else -1
        triangle = [(x, y + 4 * sign), (x - 5, y + 13 * sign), (x + 5, y + 13 * sign)]
        picture.paths("pointer", [triangle], "polygon")


def _edges(marked: Array) -> list[list[list[int]]]:
    """The straight pieces of the boundary, between corners given as row and column."""
    found = []
    for turned, mask in enumerate((marked, marked.T)):
        crossings = np.diff(mask, axis=0, prepend=False, append=False)
        ends = np.argwhere(np.diff(crossings, axis=1, prepend=False, append=False))
        found += (ends[:, ::-1] if turned else ends).reshape(-1, 2, 2).tolist()
    return found


def draw_sheet(
    picture: Picture, layout: Layout, titles: dict[int, str], area: Rectangle, *, keep_aspect: bool = False
) -> list[Tile]:
    """Lays out the planes that have titles, with their ticks. The height of ``area`` bounds each plane."""
    rows, columns = layout.plane
    gutter = max(20, text_width(f"{rows - 1:,}", 10, mono=True) + 8)
    left, room = area[0] + gutter, area[2] - gutter + _GAP
    title = max(text_width(text, 10.5, mono=True) for text in titles.values())
    each_row = len(titles) if len(titles) <= 4 else 3 if len(titles) in (5, 6, 9) else 4
    each_row = max(1, min(6 if len(titles) > 12 else each_row, int(room // (title + _GAP))))
    widest = room / each_row - _GAP
    cell = min(widest / columns, area[3] / rows, _LARGEST_CELL)
    width, height = cell * columns, cell * rows
    if not keep_aspect:
        width = max(width, min(_THINNEST, widest, _LARGEST_CELL * columns))
        height = max(height, min(_THINNEST, _LARGEST_CELL * rows))
    pitch = max(width, min(title, widest)) + _GAP
    each_row = max(each_row, int(room // pitch)) if len(titles) > 4 else each_row
    tiles = [
        Tile(
            layout,
            number,
            (left + n % each_row * pitch, area[1] + 20 + n // each_row * (height + 28), width, height),
        )
        for n, number in enumerate(titles)
    ]
    heads = ((tile.rectangle[0], tile.rectangle[1] - 11, titles[tile.number]) for tile in tiles)
    picture.labels(heads, "text", 10.5, mono=True, bold=True)
    _draw_ticks(picture, tiles[::each_row], tiles[(len(tiles) - 1) // each_row * each_row :])
    picture.regions += [Region(tile.rectangle, tile.where, layout.down, layout.across) for tile in tiles]
    return tiles


def _draw_ticks(picture: Picture, leftmost: list[Tile], lowest: list[Tile]) -> None:
    (rows, columns), (*_, width, height) = lowest[0].layout.plane, lowest[0].rectangle
    downs = _index_ticks(rows, height, 16)
    acrosses = _index_ticks(columns, width, text_width(f"{columns - 1:,}", 10, mono=True) + 8)
    at_left = [(*tile.point(n + 0.5, 0), f"{n:,}") for tile in leftmost for n in downs]
    below = [(*tile.point(rows, n + 0.5), f"{n:,}") for tile in lowest for n in acrosses]
    stubs = [[(x - 3, y), (x, y)] for x, y, _ in at_left] + [[(x, y), (x, y + 3)] for x, y, _ in below]
    picture.paths("faint-line", stubs)
    picture.labels(((x - 5, y, text) for x, y, text in at_left), size=10, anchor="end")
    picture.labels(((x, y + 11, text) for x, y, text in below), size=10, anchor="middle")


def _index_ticks(extent: int, length: float, apart: float) -> list[int]:
    """Round indices, and the last."""
    found = ticks(0, extent - 1, max(1, min(6, int(length / apart / 1.6))), whole=True)
    clear = (int(n) for n, _ in found if not n or (extent - 1 - int(n)) * length / extent >= apart)
    return sorted({*clear, extent - 1})


def extent_of(tiles: Sequence[Tile]) -> Point:
    """The right and the bottom of a sheet, without its ticks."""
    boxes = [tile.rectangle for tile in tiles]
    return max(x + width for x, _, width, _ in boxes), max(y + height for _, y, _, height in boxes)
