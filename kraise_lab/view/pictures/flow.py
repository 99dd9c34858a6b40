"""One shared array from barrier to barrier, as a textbook draws a reduction or a scan."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from kraise_lab.check.timeline import Step, Timeline, TracedArray
from kraise_lab.ir import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, Point
from kraise_lab.view.pictures.cells import READABLE, Grid, Shades

GUTTER = 70
_LONGEST_ARRAY = 2048
_EDGES_A_STEP = 192
_ROW = 19


def flow_array(timeline: Timeline) -> TracedArray | None:
    """The busiest shared array, if it has one axis and lives across a barrier."""
    uses = Counter(access.array for step in timeline.steps for access in step.accesses)
    shared = [array for array in timeline.arrays if array.space == "shared" and uses[array.name]]
    busiest = max(shared, key=lambda array: uses[array.name], default=None)
    fits = busiest and len(busiest.shape) == 1 and 1 < busiest.shape[0] <= _LONGEST_ARRAY
    return busiest if fits and len(timeline.steps) > 1 else None


def flow_picture(timeline: Timeline, array: TracedArray, shown: range, offset: int) -> Picture:
    picture = Picture("timeline")
    touched = [a.elements for step in timeline.steps for a in step.accesses if a.array == array.name]
    length = array.shape[0]
    if length > 32:
        length = min(length, max(32, int(np.concatenate(touched).max(initial=0)) + 1))
    cell = min(40, (WIDTH - GUTTER - 2) / length)
    row = Grid(GUTTER, 0, cell, _ROW if cell >= READABLE else 12, 1, length, array.shape[0])
    shades = Shades(step.shared[array.name] for step in timeline.steps)
    every = 1 if cell >= READABLE else 2 ** int(np.ceil(np.log2(34 / cell)))
    indices = ((row.centre(item)[0], 7, str(item)) for item in range(0, length, every))
    picture.labels(indices, "muted", 9, "middle", mono=True)
    picture.labels([(0, 7, words.clip(array.name, 10))], "text", 10, mono=True, bold=True)
    above, below = (42, 15) if cell >= READABLE else (28, 7)  # the room for lines on each side of the threads
    top, thinned = 16.0, False
    for position, step in enumerate(timeline.steps[shown.start : shown.stop]):
        with picture.layer("step", position):
            level = top + (above if position else 10)
            row = replace(row, y=level + below)
            picture.boxes("band", [(0, top, WIDTH, row.y + row.height - top + 2)], 4)
            reads, writes = _touches(step, array.name, "write"), _touches(step, array.name, "read")
            threads = len(timeline.exists)
            thinned |= _draw_threads(picture, row, reads if position else {}, writes, threads, top, level)
            _draw_gutter(picture, step, shown[position], position > 0, level)
            top = level + 10
            if writes or step.ended_by != "end":
                shades.draw(picture, row, step.shared[array.name])
                picture.boxes("veil", row.cover(_spent(timeline, shown[position], array)))
                picture.boxes("write-edge", row.cover([e for group in writes.values() for e in group], 0.8))
                _draw_ending(picture, step, row, offset)
                top = row.y + row.height
    picture.caption = (
        f"Each row is the shared array `{array.name}` after one step. "
        "Lines run from the elements that a thread reads, through the thread, to those that it writes. "
        "Faded elements are not read again." + " Only some threads of the busiest steps are drawn." * thinned
    )
    keys = [
        Key("line", "read-edge", "read"),
        Key("dot", "node", "thread"),
        Key("box", "write-edge", "written"),
        Key("box", "value1", "small value"),
        Key("box", "value7", "large value"),
    ]
    if not all(timeline.steps[position].shared[array.name].written[:length].all() for position in shown):
        keys.append(Key("box", "absent", "never written"))
    return picture.finish(top, keys)


def _spent(timeline: Timeline, position: int, array: TracedArray) -> Array:
    """The elements that this step does not write and no later one reads. Fading them leaves the tree."""
    live = np.full(array.shape, bool(timeline.incomplete) or any(step.omitted for step in timeline.steps))
    for later, step in enumerate(timeline.steps[position:]):
        for access in step.accesses:
            if access.array == array.name and access.kind != ("write" if later else "read"):
                live[access.elements] = True
    return np.flatnonzero(~live)


def _touches(step: Step, name: str, other_than: str) -> dict[int, list[int]]:
    """The elements of each thread. An atomic both reads and writes."""
    found: dict[int, dict[int, None]] = defaultdict(dict)
    for access in step.accesses:
        if access.array == name and access.kind != other_than:
            for thread, item in zip(access.threads.tolist(), access.elements.tolist(), strict=True):
                found[thread][item] = None
    return {thread: list(items) for thread, items in found.items()}


def _draw_threads(
    picture: Picture,
    row: Grid,
    reads: dict[int, list[int]],
    writes: dict[int, list[int]],
    block_size: int,
    top: float,
    level: float,
) -> bool:
    """Gives whether threads were left out."""
    homes = {thread: row.centre(items[0])[0] for thread, items in sorted((reads | writes).items())}
    if len(set(homes.values())) < len(homes):
        homes = {thread: row.x + (thread + 0.5) * row.width / block_size for thread in homes}
    gap = float(np.diff(sorted(homes.values())).min(initial=WIDTH))
    radius = 7.5 if gap >= READABLE else min(3, gap / 2.4)
    edges = sum(map(len, [*reads.values(), *writes.values()]))
    every = -(-edges // _EDGES_A_STEP) | 1  # odd, so that it does not pick only the even threads
    homes = dict(list(homes.items())[::every])

    def edges_of(items: dict[int, list[int]], y: float) -> list[tuple[Point, Point]]:
        return [
            ((row.centre(item)[0], y), (x, level))
            for thread, x in homes.items()
            for item in items.get(thread, ())[:_EDGES_A_STEP]
        ]

    incoming = edges_of(reads, top)
    picture.paths(
        "read-edge" if len(incoming) <= 64 else "read-hair", ((a, (x, y - radius)) for a, (x, y) in incoming)
    )
    picture.paths("write-edge" if radius > 2.5 else "write-ghost", edges_of(writes, row.y))
    if radius >= 1.5:
        picture.dots("node", ((x, level) for x in homes.values()), radius)
    if gap >= READABLE:
        size = 9 if max(homes, default=0) < 100 else 7
        picture.labels(((x, level, str(t)) for t, x in homes.items()), "text", size, "middle", mono=True)
    return every > 1


def _draw_gutter(picture: Picture, step: Step, number: int, roomy: bool, level: float) -> None:
    counter = " ".join(f"{name}={value}" for name, value in list(step.variables.items())[-1:])
    lift = 13 if roomy and counter else 2
    picture.labels([(0, level - lift, f"step {number + 1}")], "text", bold=True)
    if roomy:
        picture.labels([(0, level, words.clip(counter, 10))], size=10, mono=True)


def _draw_ending(picture: Picture, step: Step, row: Grid, offset: int) -> None:
    word = "end" if step.barrier_line is None else f"sync: line {step.barrier_line + offset}"
    picture.labels([(0, row.y + row.height / 2, word)], size=9.5)
