"""Threads and array elements as grids of cells, and memory's values as shades."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kraise_lab.check.timeline import Snapshot
from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.inks import COLOURS, INKS, VALUE_LEVELS
from kraise_lab.view.drawing.picture import Picture, Point, Raster, Rectangle

WARP = 32
READABLE = 17
"""The narrowest cell that holds a number."""
_SMALLEST_MARK = 1.5


@dataclass(frozen=True)
class Grid:
    """A window on items that are numbered in rows of ``pitch``."""

    x: float
    y: float
    cell_width: float
    cell_height: float
    rows: int
    columns: int
    pitch: int
    first_row: int = 0
    first_column: int = 0

    @property
    def width(self) -> float:
        return self.columns * self.cell_width

    @property
    def height(self) -> float:
        return self.rows * self.cell_height

    @property
    def outline(self) -> Rectangle:
        return self.x, self.y, self.width, self.height

    def items(self) -> Array:
        """The number of the item in each cell."""
        rows, columns = np.ogrid[: self.rows, : self.columns]
        return np.asarray((rows + self.first_row) * self.pitch + columns + self.first_column)

    def centre(self, item: int) -> Point:
        row, column = divmod(item, self.pitch)
        return (
            self.x + (column - self.first_column + 0.5) * self.cell_width,
            self.y + (row - self.first_row + 0.5) * self.cell_height,
        )

    def cover(self, items: Array | Sequence[int], inset: float = 0) -> list[Rectangle]:
        """Few rectangles that cover the items. Cells too small to see are pooled."""
        rows, columns = np.divmod(np.asarray(items, np.int64), self.pitch)
        rows, columns = rows - self.first_row, columns - self.first_column
        inside = (rows >= 0) & (rows < self.rows) & (columns >= 0) & (columns < self.columns)
        width, height = max(self.cell_width, _SMALLEST_MARK), max(self.cell_height, _SMALLEST_MARK)
        rows = (rows[inside] * (self.cell_height / height)).astype(int)
        columns = (columns[inside] * (self.cell_width / width)).astype(int)
        marked = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1), bool)
        marked[rows, columns] = True
        inset = min(inset, width / 4, height / 4)
        return [
            (
                self.x + left * width + inset,
                self.y + top * height + inset,
                (right - left) * width - 2 * inset,
                (bottom - top) * height - 2 * inset,
            )
            for left, right, top, bottom in _rectangles(marked)
        ]

    def rule(self, picture: Picture, ink: str = "paper-line") -> None:
        """Draw the lines between cells, where there is room for them."""
        if self.cell_width >= 5:
            xs = (self.x + self.cell_width * n for n in range(1, self.columns))
            picture.paths(ink, ([(x, self.y), (x, self.y + self.height)] for x in xs))
        if self.cell_height >= 5:
            ys = (self.y + self.cell_height * n for n in range(1, self.rows))
            picture.paths(ink, ([(self.x, y), (self.x + self.width, y)] for y in ys))


def _rectangles(marked: Array) -> list[list[int]]:
    found: list[list[int]] = []
    above: dict[tuple[int, int], list[int]] = {}
    for number, row in enumerate(marked):
        edges = np.flatnonzero(np.diff(row, prepend=False, append=False)).tolist()
        here = {}
        for run in zip(edges[::2], edges[1::2], strict=True):
            if run not in above:
                found.append([*run, number, number])
            here[run] = above.get(run) or found[-1]
            here[run][3] = number + 1
        above = here
    return found


def thread_grid(block_dim: Sequence[int], x: float, y: float, width: float, height: float) -> Grid:
    """A warp to a row, or the block's own shape if it has more than one axis."""
    threads = block_dim[0] * block_dim[1] * block_dim[2]
    columns = block_dim[0] if 1 < block_dim[0] < threads else min(threads, WARP)
    rows = -(-threads // columns)
    cell = min(20, width / columns, height / rows)
    return Grid(x, y, cell, cell, rows, columns, columns)


def number_threads(picture: Picture, grid: Grid, threads: Iterable[int], ink: str = "text") -> None:
    if grid.cell_width >= READABLE:
        texts = ((*grid.centre(thread), str(thread)) for thread in threads)
        picture.labels(texts, ink, 9, "middle", mono=True)


class Shades:
    """Maps the values that an array ever holds to levels. Level 0 is for an element never written."""

    def __init__(self, snapshots: Iterable[Snapshot]) -> None:
        values = np.concatenate([words.as_floats(shot.values)[shot.written] for shot in snapshots])
        # By rank, not by size: a sum that doubles at each step would leave the early steps blank.
        distinct = np.unique(values[np.isfinite(values)])
        ranks = np.linspace(0, len(distinct), VALUE_LEVELS + 1)[1:-1].round().astype(int)
        self._edges = np.append(distinct, np.inf)[ranks]

    def draw(self, picture: Picture, grid: Grid, snapshot: Snapshot) -> None:
        items = grid.items()
        real = items < snapshot.values.size
        items = np.where(real, items, 0)
        values = words.as_floats(snapshot.values).ravel()[items]
        written = snapshot.written.ravel()[items] & real
        levels = np.where(written, np.searchsorted(self._edges, values, "right") + 1, 0)
        picture.shapes.append(Raster(grid.outline, levels.astype(np.uint8), _PALETTE))
        picture.boxes("absent", grid.cover(items[real & ~written], 1))
        grid.rule(picture)
        if grid.cell_width >= READABLE and grid.cell_height >= 12:
            room = 4 if grid.cell_width < 30 else 5
            texts = [
                (*grid.centre(item), words.short_value(number, room))
                for item, number in zip(items[written].tolist(), values[written].tolist(), strict=True)
            ]
            longest = max((len(text) for *_, text in texts), default=1)
            size = min(10.5, (grid.cell_width - 2) / (0.6 * longest))
            picture.labels(texts, "text", size, "middle", mono=True)


_PALETTE = np.array(
    [
        [*bytes.fromhex(COLOURS["value"][0][1:]), round(255 * tint)]
        for tint in (0, *(INKS[f"value{level}"].tint for level in range(VALUE_LEVELS)))
    ],
    np.uint8,
)
