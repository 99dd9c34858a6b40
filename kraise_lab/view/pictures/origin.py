"""The elements that flow into a result, drawn on the part of each input that holds them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from kraise_lab.ir import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, Raster, text_width
from kraise_lab.view.pictures.cells import Grid
from kraise_lab.view.pictures.planes import Layout
from kraise_lab.view.series import key_of, subscript

if TYPE_CHECKING:
    from kraise_lab.check.provenance import Flow, Origin

_CELL_WIDTH, _CELL_HEIGHT = 42, 24
_READABLE = 30
_DISTINCT = 8
"""A smaller cell has no outline of its own, and what is unusual about it gets a ring."""
_ROOM = WIDTH - 64
_TALLEST = 260
_ONE_ROW = 17
_MOST_ROWS = 12
_MOST_PLANES = 4
_MOST_RINGS = 48
_MARGIN = 2

_KEYS = {
    "flows": Key("box", "read-box", "flows in"),
    "more": Key("box", "write-heavy", "flows in more often"),
    "steers": Key("box", "guide", "chose an address or a branch"),
    "gap": Key("box", "node", "does not flow in"),
    "lacking": Key("box", "error-hatched", "left out"),
}
_UNUSUAL = ("more", "gap", "lacking")
_PIXELS = np.array([(0, 0, 0, 0), (140, 150, 165, 90), (46, 125, 225, 170), (235, 125, 20, 255)], np.uint8)
"""For nothing, and then for what steers, flows in and does so more often. They suit both themes."""


@dataclass(frozen=True)
class _Window:
    """A part of a plane, or some rows of a folded vector. Its items are numbered within that."""

    title: str
    grid: Grid
    size: int
    marks: dict[str, Array]
    counts: dict[int, str]
    values: Array | None
    is_folded: bool = False


def origin_picture(
    origin: Origin,
    inputs: Mapping[str, Array | None],
    gaps: Mapping[str, Array],
    lacking: Mapping[str, Array],
    room: float,
) -> Picture:
    """``inputs`` have their values from before the launch, where those are known."""
    element = words.clip(words.element(origin.of, origin.shape, origin.index), 60)
    picture = Picture(
        "origin", f"What flows into `{element}` from the arrays as they were before the launch."
    )
    used: set[str] = set()
    x = top = bottom = 0.0
    for name, values in inputs.items():
        flow = origin.flows[name]
        marks = {"steers": flow.steering, "flows": flow.indices, "more": flow.indices[flow.unusual]}
        marks |= {"gap": gaps[name], "lacking": lacking.get(name, flow.indices[:0])}
        marks["own"] = np.array(
            [origin.index] * (flow.shape == origin.shape and math.prod(flow.shape) > 1), int
        )
        is_vector = sum(extent > 1 for extent in flow.shape) < 2
        windows = (_of_vector if is_vector else _of_planes)(words.clip(name, 40), flow, marks, values)
        for window in itertools.islice(windows, max(2, int(_MOST_ROWS * min(room, 1)))):
            left = text_width(_row_label(window, window.grid.rows - 1), 10, mono=True) + 8
            width = max(left + window.grid.width, text_width(window.title, 11, mono=True))
            if x and (x + width > WIDTH or window.is_folded):
                x, top = 0, bottom + (12 if window.title else 5)
            grid = replace(window.grid, x=x + left, y=top + 36 * bool(window.title))
            used |= _draw(picture, replace(window, grid=grid), x)
            x, bottom = x + (WIDTH if window.is_folded else width + 24), max(bottom, grid.y + grid.height)
        if rest := sum(1 for _ in windows) + _planes_left_out(flow, is_vector):
            parts = words.count(rest, "more part" if is_vector else "more plane")
            picture.caption += f" Not drawn: {parts} of `{words.clip(name, 40)}`."
    keys = [key for kind, key in _KEYS.items() if kind in used]
    if "counted" in used:
        picture.caption += " \N{MULTIPLICATION SIGN}2 is twice as often as the least used."
    return picture.finish(bottom, keys + [Key("dot", "pointer", f"the place of {element}")] * ("own" in used))


def _counts(flow: Flow, chosen: Array, items: Array) -> dict[int, str]:
    """For those that flow in more often than the least used, if they are few enough to be read."""
    if not 0 < len(items) <= 1024:
        return {}
    with np.errstate(all="ignore"):
        ratios = flow.times[chosen] / flow.times.min()
    pairs = zip(items.tolist(), ratios.tolist(), strict=True)
    # Any less would read as 1.0.
    return {item: f"\N{MULTIPLICATION SIGN}{words.short_value(n, 3) or '…'}" for item, n in pairs if n > 1.05}


def _span(items: Array, extent: int, least: int = 0) -> range:
    """With a margin, in which a neighbour that is missing shows."""
    length = min(extent, max(least, int(items.max() - items.min()) + 1 + 2 * _MARGIN))
    first = max(0, min((int(items.min() + items.max()) + 1 - length) // 2, extent - length))
    return range(first, first + length)


def _grid(rows: range, columns: range, pitch: int, width: float = _ROOM, height: float = _TALLEST) -> Grid:
    cell_width, cell_height = min(_CELL_WIDTH, width / len(columns)), min(_CELL_HEIGHT, height / len(rows))
    if cell_width < _READABLE or cell_height < 16:  # With no numbers, as square as leaves it in sight.
        side = min(cell_width, cell_height)
        cell_width = min(cell_width, max(side, 60 / len(columns)))
        cell_height = min(cell_height, max(side, 40 / len(rows)))
    return Grid(0, 0, cell_width, cell_height, len(rows), len(columns), pitch, rows.start, columns.start)


def _of_vector(name: str, flow: Flow, marks: dict[str, Array], values: Array | None) -> Iterator[_Window]:
    size, items = math.prod(flow.shape), np.concatenate([marks[kind] for kind in _KEYS])
    flat = None if values is None else np.atleast_1d(values.squeeze())
    counts = _counts(flow, np.arange(len(flow.indices)), flow.indices)
    title = f"{name}  {words.count(size, 'element')}"
    if len(span := _span(items, size, 9)) <= _ONE_ROW:
        yield _Window(title, _grid(range(1), span, size), size, marks, counts, flat)
        return
    items = np.append(items, [span[0], span[-1]])  # The margin, in which a dropped tail shows.
    for pitch in (16, 32, 64):
        is_hit = np.zeros(span.stop // pitch - span.start // pitch + 1, bool)
        is_hit[items // pitch - span.start // pitch] = True
        if is_hit.sum() <= _MOST_ROWS:
            edges = np.diff(is_hit, prepend=False, append=False).nonzero()[0] + span.start // pitch
            for first, stop in edges.reshape(-1, 2).tolist():
                grid = _grid(range(first, stop), range(pitch), pitch, height=math.inf)
                grid = replace(grid, cell_height=min(grid.cell_height, max(grid.cell_width, 12)))
                yield _Window(title, grid, size, marks, counts, flat, is_folded=True)
                title = ""
            return
    pitch = max(64, 1 << math.ceil(math.log2(2 * len(span)) / 2))
    rows = range(span.start // pitch, -(-span.stop // pitch))
    yield _Window(title, _grid(rows, range(pitch), pitch), size, marks, counts, flat, is_folded=True)


def _planes_left_out(flow: Flow, is_vector: bool) -> int:
    if is_vector:
        return 0
    index = np.unravel_index(np.concatenate([flow.indices, flow.steering]), flow.shape)
    return max(0, len(np.unique(Layout.of(flow.shape).number(index))) - _MOST_PLANES)


def _of_planes(name: str, flow: Flow, marks: dict[str, Array], values: Array | None) -> Iterator[_Window]:
    """The same rows and columns of each plane."""
    layout, planes, items = Layout.of(flow.shape), {}, {}
    height, pitch = layout.plane
    for kind, flat in marks.items():
        index = np.unravel_index(flat, flow.shape)
        planes[kind] = np.broadcast_to(layout.number(index), flat.shape)
        items[kind] = index[layout.down] * pitch + index[layout.across]
    every = np.concatenate([items[kind] for kind in _KEYS])
    rows, columns = _span(every // pitch, height), _span(every % pitch, pitch)
    touched = np.unique(np.concatenate([planes["flows"], planes["steers"]])).tolist()
    odd = np.unique(np.concatenate([planes[kind] for kind in _UNUSUAL])).tolist()
    numbers = sorted([*dict.fromkeys([*odd, *touched])][:_MOST_PLANES])
    grid = _grid(rows, columns, pitch, WIDTH / len(numbers) - 64)
    for number in numbers:
        where, chosen = layout.where(number), (planes["flows"] == number).nonzero()[0]
        yield _Window(
            f"{name}{subscript(where) if layout.count > 1 else ''}  {words.sides(layout.plane)}",
            grid,
            height * pitch,
            {kind: items[kind][planes[kind] == number] for kind in marks},
            _counts(flow, chosen, items["flows"][chosen]),
            None if values is None else values[key_of(where)],
        )


def _row_label(window: _Window, row: int) -> str:
    grid = window.grid
    if window.is_folded:
        return f"{(grid.first_row + row) * grid.pitch:,}".rjust(len(f"{window.size:,}"))
    return f"{grid.first_row + row:,}" * (window.size > grid.pitch)


def _draw(picture: Picture, window: _Window, left: float) -> set[str]:
    """Gives the kinds of mark that it has."""
    grid, marks = window.grid, {}
    for kind, items in window.marks.items():
        rows, columns = items // grid.pitch - grid.first_row, items % grid.pitch - grid.first_column
        marks[kind] = items[(rows >= 0) & (rows < grid.rows) & (columns >= 0) & (columns < grid.columns)]
    used = {kind for kind, items in marks.items() if len(items)}
    _draw_labels(picture, window, left)
    picture.boxes("cell", [grid.outline])
    if min(grid.cell_width, grid.cell_height) >= _DISTINCT:
        grid.rule(picture, "rule-line")
        for kind, key in _KEYS.items():
            items = np.setdiff1d(marks[kind], marks["more"]) if kind == "flows" else marks[kind]
            picture.boxes(key.ink, grid.cover(items, 1))
    else:
        _draw_pixels(picture, grid, marks)
    end = (grid.first_row + grid.rows) * grid.pitch
    if window.is_folded and (excess := end - window.size) > 0:
        width, bottom = excess * grid.cell_width, grid.y + grid.height
        box = (
            grid.x + grid.width - width + 0.5,
            bottom - grid.cell_height + 0.5,
            width + 1,
            grid.cell_height + 1,
        )
        picture.boxes("paper", [box])
    is_readable = grid.cell_width >= _READABLE and grid.cell_height >= 16
    shift = (5 - grid.cell_width / 2, 5 - grid.cell_height / 2) if is_readable else (0, 0)
    picture.dots("pointer", ((x + shift[0], y + shift[1]) for x, y in map(grid.centre, marks["own"])), 3.5)
    if is_readable:
        # What is left out is often the whole error, so its number must be legible.
        centres, width = map(grid.centre, marks["lacking"]), grid.cell_width - 9
        picture.boxes(
            "paper", ((x - width / 2, y - 6 + 3 * bool(window.counts), width, 12) for x, y in centres)
        )
        _draw_values(picture, window, {*marks["flows"].tolist()})
    if grid.cell_width >= 18 and grid.cell_height >= 16:
        shift = (grid.cell_width / 2 - 3, 6 - grid.cell_height / 2) if is_readable else (7, 0)
        counted = [(grid.centre(n), window.counts[n]) for n in marks["flows"].tolist() if n in window.counts]
        texts = ((x + shift[0], y + shift[1], text) for (x, y), text in counted)
        picture.labels(texts, "write", 9 if is_readable else 10, "end", bold=True)
        used |= {"counted"} if counted else set()
    return used


def _draw_values(picture: Picture, window: _Window, flowing: set[int]) -> None:
    grid, values = window.grid, window.values
    if values is None or values.dtype.kind in "cSU" or values.dtype.names:
        return
    items = [item for item in grid.items().ravel().tolist() if item < window.size]
    room, lower = int((grid.cell_width - 8) / 6), 3 * bool(window.counts)
    for ink, chosen in (("text", True), ("muted", False)):
        texts = (
            (x, y + lower, words.short_value(values.flat[item].item(), room) or "…")
            for item in items
            if (item in flowing) == chosen
            for x, y in [grid.centre(item)]
        )
        picture.labels(texts, ink, 10, "middle", mono=True, bold=chosen)


def _draw_pixels(picture: Picture, grid: Grid, marks: dict[str, Array]) -> None:
    """A patch shows the most that any of its elements does."""
    shape = min(grid.rows, max(1, int(grid.height / 2))), min(grid.columns, max(1, int(grid.width / 2)))
    levels, patches = np.zeros(shape, np.uint8), {}
    for kind in _KEYS:
        rows, columns = (
            marks[kind] // grid.pitch - grid.first_row,
            marks[kind] % grid.pitch - grid.first_column,
        )
        patches[kind] = rows * shape[0] // grid.rows * shape[1] + columns * shape[1] // grid.columns
    for level, kind in enumerate(("steers", "flows", "more"), 1):
        levels.flat[patches[kind]] = level
    picture.shapes.append(Raster(grid.outline, levels, _PIXELS))
    for kind in _UNUSUAL:
        firsts = np.unique(patches[kind], return_index=True)[1]
        centres = [*map(grid.centre, marks[kind][firsts[:: -(-len(firsts) // _MOST_RINGS) or 1]])]
        picture.boxes("paper", ((x - 5, y - 5, 10, 10) for x, y in centres))
        picture.boxes(_KEYS[kind].ink, ((x - 4, y - 4, 8, 8) for x, y in centres))


def _draw_labels(picture: Picture, window: _Window, left: float) -> None:
    grid = window.grid
    name, _, size = window.title.partition("  ")
    picture.labels([(left, grid.y - 27, name)], "text", 11.5, mono=True, bold=True)
    picture.labels([(left + text_width(name, 11.5, mono=True) + 8, grid.y - 27, size)], size=10.5)

    def every(count: int, cell: float, apart: float) -> range:
        return range(0, count, 1 << max(0, math.ceil(math.log2(apart / cell))))

    downs = every(grid.rows, grid.cell_height, 12)
    rows = ((grid.x - 5, grid.y + (n + 0.5) * grid.cell_height, _row_label(window, n).strip()) for n in downs)
    picture.labels(rows, size=10, anchor="end", mono=True)
    sign, last = "+" * window.is_folded, grid.first_column + grid.columns - 1
    acrosses = every(grid.columns, grid.cell_width, text_width(f"{sign}{last}", 10, mono=True) + 4)
    columns = (
        (grid.x + (n + 0.5) * grid.cell_width, grid.y - 8, f"{sign}{grid.first_column + n}") for n in acrosses
    )
    picture.labels(columns if window.title else (), size=10, anchor="middle", mono=True)
