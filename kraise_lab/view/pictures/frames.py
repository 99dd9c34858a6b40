"""One step of a block: which threads work, and what they read and write."""

from __future__ import annotations

import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from kraise_lab.check.timeline import Step, Timeline, TracedAccess, TracedArray
from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, text_width
from kraise_lab.view.pictures.cells import WARP, Grid, Shades, number_threads, thread_grid
from kraise_lab.view.pictures.flow import GUTTER

_TILE = 208
_STRIP = WIDTH - GUTTER - 2
_MOST_ARRAYS = 8
_MOST_SHADED_CELLS = 128 * 128
_MOST_VALUES = 1024
_MOST_RUNS = 700


class Frames:
    """The same layout for every step, so that stepping changes only what the step changed."""

    def __init__(self, timeline: Timeline, drawn_elsewhere: TracedArray | None) -> None:
        self.timeline = timeline
        arrays = sorted(
            (a for a in timeline.arrays if a is not drawn_elsewhere), key=lambda a: a.space != "shared"
        )
        self.arrays = arrays[:_MOST_ARRAYS]
        self.left_out = len(arrays) - len(self.arrays)
        flat = words.used_axes(timeline.block_dim) == 1 and len(timeline.exists) <= 2 * WARP
        threads = thread_grid(timeline.block_dim, 0, 0, _STRIP if flat else _TILE, _TILE)
        self.threads, *self.grids = _shelves([threads, *map(self._window, self.arrays)])
        self.shades = {
            array.name: Shades(step.shared[array.name] for step in timeline.steps)
            for array in self.arrays
            if array.space == "shared"
        }

    def _window(self, array: TracedArray) -> Grid:
        size = math.prod(array.shape)
        if array.space == "shared":
            columns = array.shape[-1] if len(array.shape) > 1 else min(size, WARP if size <= 1024 else 128)
            columns = min(columns, _MOST_SHADED_CELLS)
            rows = min(-(-size // columns), _MOST_SHADED_CELLS // columns)
            room = _STRIP if rows <= 2 or columns > 2 * rows > 8 else _TILE + 14
            cell = min(26, room / columns, _TILE / rows)
            pitch = array.shape[-1] if len(array.shape) > 1 else columns
            return Grid(0, 0, max(cell, 4 / columns), cell, rows, columns, pitch)
        touched = [a.elements for step in self.timeline.steps for a in step.accesses if a.array == array.name]
        pitch = max(1, array.shape[-1] if array.shape else 1)
        rows_at, columns_at = np.divmod(np.concatenate([*touched, []]).astype(np.int64), pitch)
        first_row, rows = _span(rows_at, size // pitch)
        first_column, columns = _span(columns_at, pitch)
        if size <= pitch:
            return Grid(0, 0, min(_STRIP / WARP, _STRIP / columns), 14, 1, columns, pitch, 0, first_column)
        cell = min(13, _TILE / columns, 150 / rows)
        width, height = max(cell, 24 / columns), max(cell, 12 / rows)
        return Grid(0, 0, width, height, rows, columns, pitch, first_row, first_column)

    def picture(self, position: int) -> Picture:
        step = self.timeline.steps[position]
        picture = Picture(f"timeline-step-{position + 1}")
        keys = self._draw_threads(picture, step)
        for array, grid in zip(self.arrays, self.grids, strict=True):
            _title(picture, grid, array.name, _description(array, grid))
            reads, writes = _elements(step, array.name, "write"), _elements(step, array.name, "read")
            if array.space == "shared":
                self.shades[array.name].draw(picture, grid, step.shared[array.name])
            else:
                picture.boxes("cell", [grid.outline])
                picture.boxes("read-soft", grid.cover(reads))
                picture.boxes("write-soft", grid.cover(writes))
                grid.rule(picture)
            picture.boxes("write-bold", grid.cover(writes, 0.5))
            picture.boxes("read-dash", grid.cover(reads, 0.5))
        keys += [Key("box", "read-dash", "read"), Key("box", "write-bold", "written")]
        if self.shades:
            keys += [Key("box", "value1", "small value"), Key("box", "value7", "large value")]
            if not all(step.shared[name].written.all() for name in self.shades):
                keys.append(Key("box", "absent", "never written"))
        picture.caption = f"The threads of the block in step {position + 1}, and the memory that they touch."
        if self.left_out:
            picture.caption += f" {words.count(self.left_out, 'more array is', 'more arrays are')} not drawn."
        return picture.finish(max(grid.y + grid.height for grid in (self.threads, *self.grids)), keys)

    def _draw_threads(self, picture: Picture, step: Step) -> list[Key]:
        grid, exists = self.threads, self.timeline.exists
        layout = "a warp to a row" if grid.columns == WARP and grid.rows > 1 else ""
        _title(picture, grid, "threads", layout)
        groups = [
            ("muted", "touches memory", step.active),
            ("rule", "idle", step.alive & ~step.active),
            ("faint-line", "has returned", exists & ~step.alive),
            ("absent", "past the ndrange", ~exists),
        ]
        for ink, _, members in groups:
            picture.boxes(
                ink, grid.cover(np.flatnonzero(members), 1 if ink in ("faint-line", "absent") else 0)
            )
        grid.rule(picture)
        if words.used_axes(self.timeline.block_dim) == 1:
            number_threads(picture, grid, np.flatnonzero(step.active).tolist(), "paper")
            number_threads(picture, grid, np.flatnonzero(exists & ~step.active).tolist(), "muted")
        return [Key("box", ink, text) for ink, text, members in groups if members.any()]

    def layout(self) -> dict[str, Any]:
        """What the page's script needs to find a thread or an element under the pointer."""
        grids = {array.name: _plain(grid) for array, grid in zip(self.arrays, self.grids, strict=True)}
        return {
            "block": self.timeline.block_dim,
            "threads": _plain(self.threads),
            "arrays": [
                {"name": words.clip(array.name, 60), "shape": array.shape, "grid": grids.get(array.name)}
                for array in self.timeline.arrays
            ],
        }

    def details(self, position: int, offset: int) -> dict[str, Any]:
        """Each access as runs of (thread, element, stride, length), and the values that changed."""
        step, numbers = self.timeline.steps[position], {a.name: n for n, a in enumerate(self.timeline.arrays)}
        accesses, room = [], _MOST_RUNS
        for access in step.accesses:
            runs = _runs(access)
            room -= len(runs) // 4 + 2
            if room < 0:
                break
            accesses.append([numbers[access.array], access.kind, (access.line or 0) + offset, runs])
        values = {
            numbers[name]: ";".join(
                words.value(item) if written else ""
                for item, written in zip(shot.values.ravel(), shot.written.ravel(), strict=True)
            )
            for name, shot in step.shared.items()
            if name in self.shades and shot.values.size <= _MOST_VALUES and len(_elements(step, name, "read"))
        }
        return {"accesses": accesses, "complete": room >= 0 and not step.omitted, "values": values}


def _plain(grid: Grid) -> dict[str, float]:
    return {name: float(f"{number:.12g}") for name, number in asdict(grid).items()}


def _span(touched: Array, extent: int) -> tuple[int, int]:
    """The first index and the length of a window: all of a short axis, else what the block touches."""
    if extent <= 128 or not touched.size:
        return 0, max(1, extent)
    return int(touched.min()), int(touched.max() - touched.min()) + 1


def _is_strip(grid: Grid) -> bool:
    return grid.width > WIDTH * 0.6 or (grid.rows == 1 and grid.cell_height == 14)


def _shelves(grids: list[Grid]) -> list[Grid]:
    """Tiles stand side by side, and each strip has a shelf of its own."""
    placed: list[Grid] = []
    x, top, bottom = 2.0, 0.0, -10.0
    for grid in grids:
        if not placed or _is_strip(grid) or x + max(grid.width, 150) > WIDTH:
            x, top = 2, bottom + 10
        placed.append(
            replace(grid, x=GUTTER if _is_strip(grid) else x, y=top + (15 if _is_strip(grid) else 20))
        )
        x = WIDTH if _is_strip(grid) else x + max(grid.width, 150) + 20
        bottom = max(bottom, placed[-1].y + grid.height)
    return placed


def _title(picture: Picture, grid: Grid, name: str, description: str) -> None:
    name = words.clip(name, 10)
    if _is_strip(grid):
        picture.labels([(0, grid.y + min(10, grid.height / 2), name)], "text", mono=True, bold=True)
        picture.labels([(grid.x, grid.y - 8, description)], size=10)
    else:
        picture.labels([(grid.x, grid.y - 11, name)], "text", mono=True, bold=True)
        picture.labels([(grid.x + text_width(name, mono=True) + 6, grid.y - 11, description)], size=10)


def _description(array: TracedArray, grid: Grid) -> str:
    if grid.rows * grid.columns >= math.prod(array.shape):
        return f"{array.space}, {words.extents(array.shape or (1,))}"
    columns = f"{grid.first_column}:{grid.first_column + grid.columns}"
    rows = f"{grid.first_row}:{grid.first_row + grid.rows}, " * (len(array.shape) > 1)
    return f"{array.space}, [{rows}{columns}]" if array.space != "shared" else "shared, its start"


def _elements(step: Step, name: str, other_than: str) -> Array:
    found = [
        access.elements for access in step.accesses if access.array == name and access.kind != other_than
    ]
    return np.concatenate([*found, np.empty(0, np.int64)])


def _runs(access: TracedAccess) -> list[int]:
    runs: list[int] = []
    for thread, item in zip(access.threads.tolist(), access.elements.tolist(), strict=True):
        if runs:
            first_thread, first_item, stride, length = runs[-4:]
            stride = item - first_item if length == 1 else stride
            if thread == first_thread + length and item == first_item + stride * length:
                runs[-2:] = stride, length + 1
                continue
        runs += [thread, item, 0, 1]
    return runs
