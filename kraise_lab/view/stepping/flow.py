"""A shared array from barrier to barrier, as a textbook draws a reduction or a scan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kraise_lab.check.timeline import Step, Timeline
from kraise_lab.ir import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, Point
from kraise_lab.view.pictures.cells import READABLE, Grid, Shades
from kraise_lab.view.stepping.strips import Strip, Touches
from kraise_lab.view.stepping.titles import excerpt

_GUTTER = 70
_EDGES_A_STEP = 192
_NO_PAIRS = np.empty(0, np.int64), np.empty(0, np.int64)
_ROW = 19
_ENLARGED = 16
_BEAM = 26
_EXCERPT = 20
"""The height of the line of values under a row that is too narrow for them."""


def flow_picture(
    timeline: Timeline, strips: Mapping[int, Strip], touches: Mapping[int, Touches], offset: int
) -> tuple[Picture, dict[int, Grid]]:
    """A row for each step that has a strip. Also gives where each step's row is."""
    picture = Picture("timeline")
    rows: dict[int, Grid] = {}
    halves = [*dict.fromkeys(strips.values())]
    shades = Shades(strip.snapshot(timeline.steps[position]) for position, strip in strips.items())
    reach = {n: max(int(half.pairs(touches[n])[1].max(initial=0)) + 1 for half in halves) for n in strips}
    row = _row(min(halves[0].size, max(32, *reach.values())))
    _draw_indices(picture, row, 7)
    if len(halves) == 1:
        picture.labels([(0, 7, words.clip(halves[0].name, 10))], "text", 10, mono=True, bold=True)
    # Once the rest of a tree is small enough for its numbers, it is enlarged.
    last_wide = max((position for position in strips if reach[position] > _ENLARGED), default=-1)
    enlarges = row.cell_width < READABLE and sum(position > last_wide for position in strips) > 2
    top, thinned, spent = 16.0, False, _spent(timeline, strips, touches)
    keys = [
        Key("line", "read-edge", "read"),
        Key("dot", "node", "thread"),
        Key("box", "write-edge", "written"),
    ]
    for position, strip in strips.items():
        step, own, is_first = timeline.steps[position], touches[position], not rows
        is_roomy, is_enlarged = row.cell_width >= READABLE, enlarges and position == last_wide
        above, below = (36, 14) if is_roomy else (20, 6)  # the room for lines on each side of the threads
        with picture.layer("step", position):
            level = top + (10 if is_first else above)
            row = replace(row, y=level + below)
            copies = [row, replace(_row(_ENLARGED), y=row.y + row.height + _BEAM)][: 1 + is_enlarged]
            has_excerpt = not is_roomy and not is_enlarged
            bottom = copies[-1].y + copies[-1].height + _EXCERPT * has_excerpt
            picture.boxes("band", [(0, top, WIDTH, bottom - top + 2)], 4)
            reads = strips[max(rows)].pairs(own, "write") if rows else _NO_PAIRS
            writes = strip.pairs(own, "read")
            thinned |= _draw_threads(picture, row, reads, writes, len(timeline.exists), top, level)
            _draw_gutter(picture, step, position, not is_first, level)
            for copy in copies:
                keys += shades.draw(picture, copy, strip.snapshot(step))
                picture.boxes("veil", copy.cover(spent.get(position, [])))
                picture.boxes("write-edge", copy.cover(writes[1], 0.8))
            word = words.clip(strip.name, 12) if len(halves) > 1 else _ending(step, offset)
            picture.labels([(0, row.y + row.height / 2 + 3 * (not is_roomy), word)], size=9.5)
            if is_enlarged:
                _draw_beam(picture, *copies)
            elif has_excerpt:
                line = excerpt(strip.field, step, own[strip.field], 100)
                picture.labels([(row.x, bottom - _EXCERPT / 2, line)], "text", 10, mono=True)
            row = rows[position] = copies[-1]
            top = bottom
    names = " or ".join(f"`{half.name}`" for half in halves)
    which = ", whichever was last written" * (len(halves) > 1)
    picture.caption = (
        f"Each row is the shared array {names} after one step{which}. "
        "Lines run from the elements that a thread reads, through the thread, to those that it writes."
        + " Faded elements are not read again." * any(map(len, spent.values()))
        + " Only some lines of the busiest steps are drawn." * thinned
    )
    return picture.finish(top, dict.fromkeys(keys)), rows


def _ending(step: Step, offset: int) -> str:
    if step.barrier_line is None:
        return "end"
    if step.other_lines:
        return "sync: apart"
    return f"{'to' if step.ended_by == 'exchange' else 'sync:'} line {step.barrier_line + offset}"


def _row(length: int) -> Grid:
    """For the first ``length`` elements."""
    cell = min(40, (WIDTH - _GUTTER - 2) / length)
    return Grid(_GUTTER, 0, cell, _ROW if cell >= READABLE else 10, 1, length, length)


def _draw_indices(picture: Picture, row: Grid, y: float) -> None:
    every = 1 if row.cell_width >= READABLE else 2 ** int(np.ceil(np.log2(34 / row.cell_width)))
    indices = ((row.centre(item)[0], y, str(item)) for item in range(0, row.columns - every // 3, every))
    picture.labels(indices, "muted", 9, "middle", mono=True)


def _draw_beam(picture: Picture, small: Grid, large: Grid) -> None:
    start, end = small.y + small.height, large.y - 13
    right, far_right = small.x + large.columns * small.cell_width, large.x + large.width
    corners = [(small.x, start), (right, start), (far_right, end), (far_right, large.y), (large.x, large.y)]
    picture.paths("beam", [corners], "polygon")
    _draw_indices(picture, large, large.y - 6)
    picture.labels([(0, large.y + large.height / 2, "enlarged")], size=9.5)


def _spent(
    timeline: Timeline, strips: Mapping[int, Strip], touches: Mapping[int, Touches]
) -> dict[int, Array]:
    """The elements that a step does not write and no later one reads. Fading them leaves the tree."""
    strip, *others = {*strips.values()}
    is_all_known = not timeline.incomplete and max(strips) == len(timeline.steps) - 1
    if others or not is_all_known or any(timeline.steps[position].omitted for position in strips):
        return {}
    spent, is_read = {}, np.zeros(strip.size, bool)
    for position in reversed([*strips]):
        live = is_read.copy()
        live[strip.pairs(touches[position], "read" if position < max(strips) else "")[1]] = True
        spent[position] = np.flatnonzero(~live)
        is_read[strip.pairs(touches[position], "write")[1]] = True
    return spent


def _draw_threads(
    picture: Picture,
    row: Grid,
    reads: tuple[Array, Array],
    writes: tuple[Array, Array],
    block_size: int,
    top: float,
    level: float,
) -> bool:
    """Gives whether lines were left out."""
    threads, firsts = np.unique(np.append(writes[0], reads[0]), return_index=True)
    homes = row.x + (np.append(writes[1], reads[1])[firsts] + 0.5) * row.cell_width
    if len(np.unique(homes)) < len(homes):
        homes = row.x + (threads + 0.5) * row.width / block_size
    gap = float(np.diff(np.sort(homes)).min(initial=WIDTH))
    radius = 7.5 if gap >= READABLE and row.cell_width >= READABLE else min(3, gap / 2.4)
    every = (
        -(-(len(reads[0]) + len(writes[0])) // _EDGES_A_STEP) | 1
    )  # odd, so as not to pick only even threads
    places = dict(zip(threads[::every].tolist(), homes[::every].tolist(), strict=True))

    def edges_of(pairs: tuple[Array, Array], y: float, end: float) -> list[tuple[Point, Point]]:
        drawn = np.flatnonzero(np.isin(pairs[0], threads[::every]))
        drawn = drawn[:: max(1, len(drawn) // _EDGES_A_STEP)]
        return [((row.centre(int(pairs[1][n]))[0], y), (places[int(pairs[0][n])], end)) for n in drawn]

    incoming = edges_of(reads, top, level - radius)
    picture.paths("read-edge" if len(incoming) <= 64 else "read-hair", incoming)
    outgoing = edges_of(writes, row.y, level)
    picture.paths("write-edge" if radius > 2.5 and len(outgoing) <= 64 else "write-ghost", outgoing)
    if radius >= 1.5:
        picture.dots("node", ((x, level) for x in places.values()), radius)
    if radius > 3:
        size = 9 if max(places, default=0) < 100 else 7
        picture.labels(((x, level, str(t)) for t, x in places.items()), "text", size, "middle", mono=True)
    return every > 1


def _draw_gutter(picture: Picture, step: Step, position: int, roomy: bool, level: float) -> None:
    counter = " ".join(f"{name}={value}" for name, value in list(step.variables.items())[-1:])
    lift = 12 if roomy and counter else 2
    picture.labels([(0, level - lift, f"step {position + 1}")], "text", bold=True)
    if roomy:
        picture.labels([(0, level, words.clip(counter, 11))], size=10, mono=True)
