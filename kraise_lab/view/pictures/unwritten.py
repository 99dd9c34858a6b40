"""A shared array as a thread finds it, when it reads an element that nobody wrote."""

from __future__ import annotations

import numpy as np

from kraise_lab.check.timeline import Snapshot
from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture
from kraise_lab.view.drawing.shrinking import any_in, widened
from kraise_lab.view.pictures.cells import WARP, Grid
from kraise_lab.view.pictures.planes import Layout, draw_sheet, extent_of
from kraise_lab.view.series import key_of, subscript

_MOST_PLANES = 4
_MOST_ROWS = 16
_NARROWEST_NUMBER = 19


def unwritten_picture(name: str, shot: Snapshot, item: int, element: str, reader: str) -> Picture:
    """``item`` is the flat index of ``element``."""
    picture = Picture("undefined", f"The shared array `{name}` as {reader} finds it.")
    draw = _draw_planes if sum(extent > 1 for extent in shot.values.shape) > 1 else _draw_folded
    bottom = draw(picture, words.clip(name, 30), shot, item)
    keys = [Key("box", "value1", "written"), Key("box", "absent", "not written")]
    return picture.finish(
        bottom, [*keys, Key("box", "error-bold", f"{words.clip(element, 40)}, which is read")]
    )


def _draw_planes(picture: Picture, name: str, shot: Snapshot, item: int) -> float:
    layout = Layout.of(shot.values.shape)
    index = [int(n) for n in np.unravel_index(item, layout.shape)]
    numbers = _window(layout.number(index), layout.count, _MOST_PLANES)
    titles = {n: name + subscript(layout.where(n)) * (len(index) > 2) for n in numbers}
    tiles = draw_sheet(picture, layout, titles, (0, 0, WIDTH - 16, 260))
    for tile in tiles:
        grid = Grid(*tile.point(0, 0), *tile.cell, *layout.plane, layout.plane[1])
        _draw_cells(
            picture, grid, shot.values[key_of(tile.where)].ravel(), shot.written[key_of(tile.where)].ravel()
        )
        if tile.number == layout.number(index):
            read = np.zeros(layout.plane, bool)
            read[index[layout.down], index[layout.across]] = True
            tile.outline(picture, {"error-bold": any_in(read, tile.patch(1))}, tile.patch(1))
    picture.caption += f" {words.sentence(layout.directions())}"
    picture.caption += f" {len(tiles)} of its {layout.count:,} planes are drawn." * (
        len(tiles) < layout.count
    )
    return extent_of(tiles)[1] + 16


def _draw_folded(picture: Picture, name: str, shot: Snapshot, item: int) -> float:
    """In rows, each beside the index of its first element."""
    size = shot.values.size
    columns = min(WARP, size)
    rows = _window(item // columns, -(-size // columns), _MOST_ROWS)
    cell = min(30, (WIDTH - 44) / columns)
    grid = Grid(40, 20, cell, 18, len(rows), columns, columns)
    part = slice(rows.start * columns, min(size, rows.stop * columns))
    picture.labels([(grid.x, 9, name)], "text", 10.5, mono=True, bold=True)
    _draw_cells(picture, grid, shot.values.ravel()[part], shot.written.ravel()[part])
    picture.boxes("error-bold", grid.cover([item - part.start]))
    bottom = grid.y + grid.height
    starts = ((36, grid.centre(n * columns)[1], f"{row * columns:,}") for n, row in enumerate(rows))
    picture.labels(starts if size > columns else (), size=10, anchor="end")
    steps = ((grid.centre(n)[0], bottom + 9, f"{'+' * (size > columns)}{n}") for n in range(0, columns, 4))
    picture.labels(steps, size=10, anchor="middle")
    if part.stop - part.start < size:
        picture.caption += f" Elements {part.start:,} to {part.stop - 1:,} of its {size:,} are drawn."
    return bottom + 12


def _window(centre: int, count: int, most: int) -> range:
    first = max(0, min(centre - most // 2, count - most))
    return range(first, min(first + most, count))


def _draw_cells(picture: Picture, grid: Grid, values: Array, written: Array) -> None:
    items = np.flatnonzero(written)
    picture.boxes("value1", grid.cover(items))
    picture.boxes("absent", grid.cover(np.flatnonzero(~written), 1))
    grid.rule(picture)
    if grid.cell_width >= _NARROWEST_NUMBER and grid.cell_height >= 12 and values.dtype.kind != "c":
        numbers = zip(items.tolist(), widened(values[items]).tolist(), strict=True)
        texts = ((*grid.centre(item), words.short_value(number)) for item, number in numbers)
        picture.labels(texts, "text", min(10.5, (grid.cell_width - 1) / 2.4), "middle", mono=True)
