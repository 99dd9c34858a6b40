"""The grid of blocks over the data, with the threads that touch none of it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kraise_lab.check.timeline import Timeline
from kraise_lab.ir import Geometry
from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture
from kraise_lab.view.pictures.cells import Grid, thread_grid
from kraise_lab.view.pictures.footprint import Shapes, global_shapes, is_cut_short, touched

_BUSY, _IDLE, _ABSENT = (
    Key("box", "read-soft", "thread that touches global memory"),
    Key("box", "hatched", "idle thread"),
    Key("box", "absent", "past the ndrange"),
)


def _is_flat(geometry: Geometry) -> bool:
    return words.used_axes(geometry.grid) == words.used_axes(geometry.block) == 1


def blocks_to_trace(geometry: Geometry) -> list[int]:
    last = geometry.blocks - 1
    if not _is_flat(geometry):
        return sorted({0, last})
    return list(range(last + 1)) if last < 5 else [0, 1, last - 1, last]


def coverage_picture(geometry: Geometry, timelines: Sequence[Timeline], given: Shapes) -> Picture:
    """``timelines`` are those of ``blocks_to_trace``, and ``given`` has the shapes of the arguments."""
    picture, shapes = Picture("grid"), global_shapes(timelines, given)
    bottom = (
        _draw_row(picture, geometry, timelines, shapes)
        if _is_flat(geometry)
        else _draw_plane(picture, geometry, timelines[-1], shapes)
    )
    last = timelines[-1]
    idle, absent = int((last.exists & ~_busy(last)).sum()), int((~last.exists).sum())
    if any(map(is_cut_short, timelines)):
        picture.caption += " The blocks run for long, and only their start is drawn."
    elif idle:
        picture.caption += (
            f" In the last block {idle:,} of {len(last.exists):,} threads touch no global memory."
        )
    if absent:
        picture.caption += f" {words.count(absent, 'thread')} of the last block would be past the ndrange."
    drawn = timelines if _is_flat(geometry) else [last]
    any_idle = any((timeline.exists & ~_busy(timeline)).any() for timeline in drawn)
    return picture.finish(bottom, [_BUSY, *[_IDLE] * any_idle, *[_ABSENT] * bool(absent), *picture.keys])


def _global_names(timeline: Timeline) -> dict[str, tuple[int, ...]]:
    return {array.name: array.shape for array in timeline.arrays if array.space == "global"}


def _busy(timeline: Timeline, only: str | None = None) -> Array:
    busy, names = np.zeros(len(timeline.exists), bool), [only] if only else _global_names(timeline)
    for step in timeline.steps:
        for access in step.accesses:
            if access.array in names:
                busy[access.threads] = True
    return busy


def _draw_block(picture: Picture, grid: Grid, timeline: Timeline) -> None:
    busy = _busy(timeline)
    picture.boxes(_BUSY.ink, grid.cover(np.flatnonzero(busy)))
    grid.rule(picture)
    picture.boxes(_IDLE.ink, grid.cover(np.flatnonzero(timeline.exists & ~busy), 0.5))
    picture.boxes(_ABSENT.ink, grid.cover(np.flatnonzero(~timeline.exists), 0.5))


def _draw_row(picture: Picture, geometry: Geometry, timelines: Sequence[Timeline], shapes: Shapes) -> float:
    skipped = geometry.blocks - len(timelines)
    gap = 80 if skipped else 0
    room = (WIDTH - 4 - gap + 10) / len(timelines) - 10
    template = thread_grid(geometry.block, 0, 20, room, 130)
    template = replace(template, cell_height=max(template.cell_height, 18 / template.rows))
    # The threads lie over the array that they cover, which for a reduction is not its output.
    spans = {
        name: sum(len(touched(t, name, math.prod(shape))) for t in timelines)
        for name, shape in shapes.items()
    }
    name = max(spans, key=spans.__getitem__, default="")
    shape = shapes.get(name, (1,))
    size, under = max(1, math.prod(shape)), template.y + template.height
    data = Grid(2, under + 40, (WIDTH - 4) / size, 18, 1, size, size)
    if name:
        picture.boxes("cell", [data.outline])
    for position, timeline in enumerate(timelines):
        left = 2 + position * (room + 10) + (gap if position >= 2 else 0)
        grid = replace(template, x=left)
        picture.labels([(left, 9, f"block {timeline.block[0]:,}")], "text", bold=True)
        _draw_block(picture, grid, timeline)
        if patches := data.cover(touched(timeline, name, size)):
            start, end = patches[0][0], patches[-1][0] + patches[-1][2]
            picture.paths(
                "beam",
                [[(left, under), (left + grid.width, under), (end, data.y), (start, data.y)]],
                "polygon",
            )
            picture.boxes("read-box", patches)
    if skipped:
        picture.labels(
            [(2 * (room + 10) + gap / 2 - 3, 20 + template.height / 2, f"+ {skipped:,}")], anchor="middle"
        )
    picture.caption = (
        f"{words.count(geometry.blocks, 'block')} of {words.count(geometry.threads_per_block, 'thread')}"
    )
    if not name:
        picture.caption += "."
        return under
    data.rule(picture)
    foot = data.y + data.height + 10
    first, last = (words.element("", shape, n) if len(shape) > 1 else f"{n:,}" for n in (0, size - 1))
    picture.labels([(2, foot, first)], size=10)
    picture.labels([(WIDTH - 2, foot, last)] * bool(math.prod(shape)), size=10, anchor="end")
    extent = f"shape {shape}, row after row" if len(shape) > 1 else words.count(math.prod(shape), "element")
    title = f"{words.clip(name, 40)}, {extent}"
    picture.labels([(WIDTH / 2, foot, title)], "text", anchor="middle", bold=True)
    picture.caption += f", over the elements of `{name}` that each block touches."
    picture.keys.append(Key("box", "read-box", "elements of one block"))
    return foot + 4


def _draw_plane(picture: Picture, geometry: Geometry, last: Timeline, shapes: Shapes) -> float:
    (blocks_x, blocks_y, layers), (block_x, block_y, _) = geometry.grid, geometry.block
    across, down = blocks_x * block_x, blocks_y * block_y
    unit = min(380 / across, 220 / down, 16)
    unit_x, unit_y = max(unit, 30 / across), max(unit, 16 / down)
    blocks = Grid(2, 22, unit_x * block_x, unit_y * block_y, blocks_y, blocks_x, blocks_x)
    title = "1 block" if geometry.blocks == 1 else f"{words.extents(geometry.grid)} blocks, x to the right"
    picture.labels([(2, 9, title)], "text", bold=True)
    picture.caption = f"Blocks of {words.extents(geometry.block)} threads"
    picture.boxes("cell", [blocks.outline])
    if found := _data_under(geometry, last, shapes):
        name, used_x, used_y = found
        data = (blocks.x, blocks.y, used_x * unit_x, used_y * unit_y)
        # Only the last block was traced, so nothing is said of what the others do.
        picture.boxes("value-box", [data])
        picture.keys.append(Key("box", "value-box", f"the extent of {words.clip(name, 40)}"))
        picture.caption += (
            f" over `{name}`, of shape {shapes[name]}, which is {words.sides((used_x, used_y))} in x and y"
        )
    picture.caption += f"; one of {layers:,} layers in z is drawn." if layers > 1 else "."
    blocks.rule(picture, "muted-line")
    picture.boxes("muted-line", [blocks.outline])
    zoom = thread_grid(geometry.block, max(blocks.x + blocks.width + 70, 260), 22, 220, 220)
    right, bottom = blocks.x + blocks.width, blocks.y + blocks.height
    corner = (right - max(blocks.cell_width, 2), bottom - max(blocks.cell_height, 2))
    picture.boxes("read-bold", [(*corner, right - corner[0], bottom - corner[1])])
    rays = [[(right, corner[1]), (zoom.x, zoom.y)], [(right, bottom), (zoom.x, zoom.y + zoom.height)]]
    picture.paths("guide", rays)
    title = f"the last block, {words.coordinates(last.block, geometry.grid)}"
    picture.labels([(zoom.x, 9, title)], "text", bold=True)
    _draw_block(picture, zoom, last)
    picture.caption += " The last block's layers in z lie one under another." * (geometry.block[2] > 1)
    return max(bottom, zoom.y + zoom.height)


def _data_under(geometry: Geometry, last: Timeline, shapes: Shapes) -> tuple[str, int, int] | None:
    """An array and its extents in threads. The last block speaks for the edges if it leaves that shape."""
    (blocks_x, blocks_y, _), (block_x, block_y, _) = geometry.grid, geometry.block
    # Threads are laid over their output. An input, such as a factor of a product, may fit by chance.
    for name, shape in shapes.items():
        busy = np.asarray(_busy(last, name).reshape(geometry.block[::-1]).any(axis=0))
        used_x = (blocks_x - 1) * block_x + int(busy.any(axis=0).sum())
        used_y = (blocks_y - 1) * block_y + int(busy.any(axis=1).sum())
        if busy.any() and (
            (used_x, used_y) in itertools.permutations(shape, 2) or shape == (used_x * used_y,)
        ):
            return name, used_x, used_y
    return None
