"""A race: the threads on either side of the memory that they share, with the two accesses marked."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from kraise_lab.check.timeline import Timeline
from kraise_lab.check.witness import Element, RaceWitness, Touch
from kraise_lab.errors import Span
from kraise_lab.ir import Geometry
from kraise_lab.simulate.threads import unravel
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, Point, text_width
from kraise_lab.view.pictures.cells import Grid

_SLOTS = 16
_LEFT = 104
_PITCH = (WIDTH - _LEFT - 2) / _SLOTS
_UPPER, _MEMORY, _LOWER = 44, 92, 164
_CELL_HEIGHT = 24
_RADIUS = 11
_MOST_PAIRS = 96
_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}


@dataclass(frozen=True)
class _Side:
    touch: Touch
    pairs: list[tuple[int, int]]
    """The thread and the element of each access that the same line makes nearby, in the same step."""

    @property
    def colour(self) -> str:
        return "read" if self.touch.action == "read" else "write"


def flat_index(element: Element) -> int:
    if len(element.index) != len(element.shape) or len(element.index) < 2:
        return element.index[-1] if element.index else 0
    return sum(index * math.prod(element.shape[axis + 1 :]) for axis, index in enumerate(element.index))


def race_picture(
    witness: RaceWitness,
    geometry: Geometry,
    timelines: Mapping[Touch, Timeline | None],
    line_name: Callable[[Span], str],
) -> Picture:
    upper, lower = sorted((witness.first, witness.second), key=lambda touch: touch.action == "read")
    element = upper.element
    item, size = flat_index(element), math.prod(element.shape)
    count = max(1, min(_SLOTS, size))
    first = max(0, min(item - _SLOTS // 2, size - count))
    memory = Grid(
        _LEFT + (_SLOTS - count) * _PITCH / 2, _MEMORY, _PITCH, _CELL_HEIGHT, 1, count, 1 << 62, 0, first
    )
    window = range(first, first + count)
    sides = [_Side(touch, _neighbours(touch, timelines[touch], item, window)) for touch in (upper, lower)]
    picture = Picture("race")
    others = _contested(sides, witness.relation == "different-blocks") - {item}
    _draw_memory(picture, memory, element, item, others)
    for side, level in zip(sides, (_UPPER, _LOWER), strict=True):
        _draw_side(picture, side, memory, item, level, geometry, line_name)
    picture.caption = (
        f"Threads against `{element.array}`, from this launch. Nothing orders the two bold accesses."
    )
    keys = [
        Key("line", f"{colour}-bold" if colour == "write" else "read-dash", meaning)
        for colour, meaning in {side.colour: side.touch.action for side in sides}.items()
    ]
    keys.append(Key("box", "error-box", "the element that they race on"))
    if others:
        keys.append(Key("box", "error-ghost", "also touched from both sides"))
    if any(len(side.pairs) > 1 for side in sides):
        keys.append(Key("line", f"{sides[0].colour}-ghost", "the other threads"))
    return picture.finish(_LOWER + 34, keys)


def _neighbours(touch: Touch, timeline: Timeline | None, item: int, window: range) -> list[tuple[int, int]]:
    """``item`` is in the terms of the upper side's array, which this side may know by another name."""
    rank, own = touch.site.thread.rank, flat_index(touch.element)
    lines = {span.line for span in touch.site.span.chain()}
    loops = {name: value for iteration in touch.site.iterations for name, value in iteration.variables}
    found = [
        (not loops.items() <= step.variables.items(), access.array != touch.element.array, access)
        for step in (timeline.steps if timeline else ())
        for access in step.accesses
        if access.kind == touch.action
        and access.line in lines
        and ((access.threads == rank) & (access.elements == own)).any()
    ]
    pairs = {(rank, item)}
    if found:
        access = min(found, key=lambda entry: entry[:2])[2]
        elements = access.elements + (item - own)
        near = np.flatnonzero((elements >= window.start) & (elements < window.stop))
        pairs |= set(zip(access.threads[near].tolist(), elements[near].tolist(), strict=True))
    closest = sorted(
        sorted({thread for thread, _ in pairs}), key=lambda thread: abs(thread // _SLOTS - rank // _SLOTS)
    )[:_SLOTS]
    return sorted(
        sorted((p for p in pairs if p[0] in closest), key=lambda p: p != (rank, item))[:_MOST_PAIRS]
    )


def _contested(sides: list[_Side], apart: bool) -> set[int]:
    return {a for s, a in sides[0].pairs for t, b in sides[1].pairs if a == b and (apart or s != t)}


def _draw_memory(picture: Picture, memory: Grid, element: Element, item: int, others: set[int]) -> None:
    def box(cell: int) -> tuple[float, float, float, float]:
        return memory.centre(cell)[0] - _PITCH / 2 + 1.5, _MEMORY, _PITCH - 3, _CELL_HEIGHT

    def labels(cell: int) -> list[tuple[float, float, str]]:
        """An index of several axes takes two lines, with the last axis below."""
        x, y = memory.centre(cell)
        lead, _, last = words.element("", element.shape, cell)[1:-1].replace(" ", "").rpartition(",")
        return (
            [(x, y - 5, f"{lead},"), (x, y + 5.5, last)]
            if lead and is_long
            else [(x, y, f"{lead},{last}".lstrip(","))]
        )

    cells = memory.items().ravel().tolist()
    is_long = len(words.element("", element.shape, cells[-1]).replace(" ", "")) > len("[1,2,3]")
    picture.boxes("cell", (box(cell) for cell in cells if cell != item), 3)
    picture.boxes("error-ghost", map(box, sorted(others)), 3)
    picture.boxes("error-box", [box(item)], 3)
    picture.boxes("error-bold", [box(item)], 3)
    size = min(10.5, (_PITCH - 5) / (0.61 * max(len(text) for cell in cells for *_, text in labels(cell))))
    others_labels = (label for cell in cells if cell != item for label in labels(cell))
    picture.labels(others_labels, "muted", size, "middle", mono=True)
    picture.labels(labels(item), "text", size, "middle", mono=True, bold=True)
    picture.labels([(0, _MEMORY + 5, words.clip(element.array, 13))], "text", 12, mono=True, bold=True)
    picture.labels([(0, _MEMORY + 19, f"{element.space} memory")], size=10)


def _places(side: _Side, memory: Grid, item: int) -> dict[int, float]:
    """Thread n stands over element n where that is possible, as a reader would draw it."""
    threads, rank = sorted({thread for thread, _ in side.pairs}), side.touch.site.thread.rank
    for shift in (0, item - rank):
        places = {thread: memory.centre(thread + shift)[0] for thread in threads if thread + shift >= 0}
        places = {thread: x for thread, x in places.items() if _LEFT < x < WIDTH}
        if rank in places and len(places) >= 0.7 * len(threads):
            return places
    start = _LEFT + (_SLOTS - len(threads) + 1) * _PITCH / 2
    return {thread: start + slot * _PITCH for slot, thread in enumerate(threads)}


def _draw_side(
    picture: Picture,
    side: _Side,
    memory: Grid,
    item: int,
    level: float,
    geometry: Geometry,
    line_name: Callable[[Span], str],
) -> None:
    touch, places = side.touch, _places(side, memory, item)
    rank, above = touch.site.thread.rank, level < _MEMORY
    edge = _MEMORY - 1 if above else _MEMORY + _CELL_HEIGHT + 1

    def arrow(thread: int, cell: int) -> list[Point]:
        ends = [(places[thread], level + (_RADIUS if above else -_RADIUS)), (memory.centre(cell)[0], edge)]
        return ends[::-1] if touch.action == "read" else ends

    ghosts = [arrow(*pair) for pair in side.pairs if pair[0] in places and pair != (rank, item)]
    picture.paths(f"{side.colour}-ghost", ghosts)
    for start, end in ghosts:
        picture.arrowhead(f"{side.colour}-soft", start, end, 5)
    start, end = arrow(rank, item)
    picture.paths("read-dash" if side.colour == "read" else "write-bold", [[start, end]])
    picture.arrowhead(side.colour, start, end, 9)
    rest = {thread: x for thread, x in places.items() if thread != rank}
    picture.dots("cell", ((x, level) for x in rest.values()), _RADIUS)
    picture.dots(side.colour, [(places[rank], level)], _RADIUS + 1)
    names = {thread: words.coordinates(unravel(thread, geometry.block), geometry.block) for thread in places}
    names = {thread: name.strip("()").replace(" ", "") for thread, name in names.items()}
    size = min(10.5, 2 * _RADIUS / (0.63 * max(map(len, names.values()))))
    picture.labels(
        ((x, level, names[thread]) for thread, x in rest.items()), "muted", size, "middle", mono=True
    )
    picture.labels([(places[rank], level, names[rank])], "paper", size, "middle", mono=True, bold=True)
    picture.labels([(0, level - 7, "threads")], "text", 12, bold=True)
    block = words.coordinates(touch.site.thread.block, geometry.grid)
    picture.labels([(0, level + 7, words.clip(f"of block {block}", 18))], size=10)
    when = f", in {touch.site.iterations[-1]}" if touch.site.iterations else ""
    thread = words.coordinates(touch.site.thread.thread, geometry.block)
    text = words.clip(
        f"thread {thread} {_VERBS[touch.action]} {touch.element} on {line_name(touch.site.span)}{when}", 92
    )
    left = max(0, min(places[rank] - _RADIUS - 1, WIDTH - 1.1 * text_width(text, 11.5)))
    picture.labels([(left, level + (-26 if above else 26), text)], side.colour, 11.5, bold=True)
