"""Threads and array elements as grids of cells, and memory's values as shades."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kraise_lab.check.timeline import Snapshot, State
from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing import shrinking
from kraise_lab.view.drawing.inks import COLOURS, INKS, VALUE_LEVELS
from kraise_lab.view.drawing.picture import Key, Picture, Point, Raster, Rectangle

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
        row, column = divmod(int(item), self.pitch)
        return (
            self.x + (column - self.first_column + 0.5) * self.cell_width,
            self.y + (row - self.first_row + 0.5) * self.cell_height,
        )

    def cover(self, items: Array | Sequence[int], inset: float = 0) -> list[Rectangle]:
        """Few rectangles that cover the items. Cells too small to see are pooled."""
        if not len(items):
            return []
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
    for number, row in enumerate(np.diff(marked, axis=1, prepend=False, append=False)):
        edges = row.nonzero()[0].tolist()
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
    """Maps the values that an array ever holds to levels. Level 0 is for an element with no finite value."""

    def __init__(self, snapshots: Iterable[Snapshot]) -> None:
        values = np.concatenate([_floats(shot.values)[shot.state == State.DEFINED] for shot in snapshots])
        # By rank, not by size: a sum that doubles at each step would leave the early steps blank.
        distinct = np.unique(values[np.isfinite(values)])
        ranks = np.linspace(0, len(distinct), VALUE_LEVELS + 1)[1:-1].round().astype(int)
        self._edges = np.append(distinct, np.inf)[ranks]

    def draw(self, picture: Picture, grid: Grid, snapshot: Snapshot) -> list[Key]:
        """Gives the legend."""
        items = grid.items()
        real = items < snapshot.values.size
        items = np.where(real, items, 0)
        held, states = snapshot.values.reshape(-1)[items], snapshot.state.reshape(-1)[items]
        values, defined = _floats(held), real & (states == State.DEFINED)
        levels = np.where(defined & np.isfinite(values), np.searchsorted(self._edges, values, "right") + 1, 0)
        picture.shapes.append(Raster(grid.outline, _shrunk(levels.astype(np.uint8), grid), _PALETTE))
        grid.rule(picture)
        keys = [Key("box", "value1", "small value"), Key("box", "value7", "large value")]
        is_readable = grid.cell_width >= READABLE and grid.cell_height >= 12
        for ink, meaning, flags in (
            ("absent", "never written", real & (states == State.UNWRITTEN)),
            ("cell", "used as another type", real & (states == State.FOREIGN)),
            ("hatched", "undefined", real & (states == State.UNDEFINED)),
            ("error-ghost" if is_readable else "text", "infinite", defined & np.isinf(values)),
            ("error-box" if is_readable else "error", "NaN", defined & np.isnan(values)),
        ):
            if flags.any():
                picture.boxes(ink, grid.cover(items[flags], 1 if grid.cell_width > 6 else 0))
                keys.append(Key("box", ink, meaning))
        if is_readable:
            write_numbers(picture, grid, items[defined], held[defined])
            picture.labels(
                ((*grid.centre(n), "?") for n in items[real & (states == State.UNDEFINED)]),
                "text",
                10,
                "middle",
            )
        return keys


def write_numbers(picture: Picture, grid: Grid, items: Array, values: Array) -> None:
    """A number that no short form is true to, such as a complex one, is an ellipsis."""
    room = 4 if grid.cell_width < 28 else 5 if grid.cell_width < 36 else 6
    is_plain = values.dtype.kind != "c" and not values.dtype.names
    texts = [(is_plain and words.short_value(value.item(), room)) or "…" for value in values]
    longest = max(map(len, texts), default=1)
    size = min(10.5, (grid.cell_width - (4 if longest < 4 else 2)) / (0.6 * longest))
    placed = ((*grid.centre(item), text) for item, text in zip(items.tolist(), texts, strict=True))
    picture.labels(placed, "text", size, "middle", mono=True)


def _floats(values: Array) -> Array:
    """A complex number's magnitude, or a struct's first field."""
    first = shrinking.fields(values)[0][1]
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(first) if first.dtype.kind == "c" else first, np.float64)


def _shrunk(levels: Array, grid: Grid) -> Array:
    """Where cells are smaller than pixels, each patch of them shows its highest level beside its lowest."""
    if min(grid.cell_width, grid.cell_height) >= 1:
        return levels
    patch = shrinking.patch_for(levels.shape, (int(grid.height), int(grid.width / 2)))
    high = shrinking.pooled(levels, patch, np.maximum, np.uint8(0))
    # Level 0 wraps round, so that it is the lowest only of a patch that has no other.
    low = shrinking.pooled(levels - np.uint8(1), patch, np.minimum, np.uint8(255)) + np.uint8(1)
    return np.stack([high, low], 2).reshape(len(high), -1)


_PALETTE = np.array(
    [
        [*bytes.fromhex(COLOURS["value"][0][1:]), round(255 * tint)]
        for tint in (0, *(INKS[f"value{level}"].tint for level in range(VALUE_LEVELS)))
    ],
    np.uint8,
)
