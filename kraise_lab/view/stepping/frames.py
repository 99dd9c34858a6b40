"""One step of a block: which threads work, and what they read and write. Each array has a card."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from kraise_lab.check.timeline import Refusal, Snapshot, Step, Timeline
from kraise_lab.ir.types import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, text_width
from kraise_lab.view.pictures.cells import WARP, Grid, Shades, number_threads
from kraise_lab.view.pictures.planes import Layout
from kraise_lab.view.stepping.fields import Field, Touch, elements_of

Kind: TypeAlias = Literal["whole", "part", "block"]

_WIDEST = 470
_TILE = 176
_MOST_PLANES = 64
_MOST_GLOBAL_PLANES = 12
_SHORT_AXIS = 64
_ABOVE = 12
_LARGEST_IMAGE = 256
_COLOUR_LABEL = 100


@dataclass(frozen=True)
class Planes:
    """How an array lies on the page. One with a single axis is wrapped, in rows of ``columns``."""

    shape: tuple[int, ...]
    rows: int
    columns: int
    channels: int = 1
    """The length of a short last axis, as of an image's colours, which goes across the planes."""

    @classmethod
    def of(cls, shape: tuple[int, ...], touched: Sequence[Array] = ()) -> Planes:
        """``touched`` has the elements of each access, if only those are to be shown."""
        if len(shape) < 2:
            size = max(math.prod(shape), 1)
            span = max(map(np.max, touched)) - min(map(np.min, touched)) + 1 if touched else size
            squarish = max(WARP, 1 << math.ceil(math.log2(span) / 2 + 0.5))
            columns = min(size, (touched and _pitch(touched)) or squarish)
            return cls(shape, -(-size // columns), columns)
        if len(shape) > 2 and shape[-1] <= 4 < min(shape[-3:-1]):
            return cls(shape, *shape[-3:])
        return cls(shape, *shape[-2:])

    @property
    def axes(self) -> tuple[int, int]:
        """Those that run down and across."""
        across = len(self.shape) - 1 - (self.channels > 1)
        return across - 1, across

    @property
    def count(self) -> int:
        return -(-math.prod(self.shape) // (self.rows * self.columns))

    def split(self, flat: Array) -> tuple[Array, Array]:
        """The plane of each element, and its number there."""
        if self.count == 1:
            return np.zeros_like(flat), flat
        rest, channel = np.divmod(flat, self.channels)
        outer, item = np.divmod(rest, self.rows * self.columns)
        return outer * self.channels + channel, item

    def origin(self, plane: int) -> int:
        outer, channel = divmod(plane, self.channels)
        return outer * self.rows * self.columns * self.channels + channel

    def where(self, plane: int) -> tuple[int | slice, ...]:
        index = np.unravel_index(self.origin(plane), self.shape)
        return tuple(slice(None) if axis in self.axes else int(n) for axis, n in enumerate(index))


@dataclass(frozen=True)
class Card:
    """Windows on some planes of an array. They stay put from step to step."""

    planes: Planes
    grids: Mapping[int, Grid]
    width: float
    height: float
    is_block: bool = False
    colours: Grid | None = None
    """Where the first three planes are drawn as one picture, if the array may be an image."""

    @classmethod
    def of(cls, shape: tuple[int, ...], used: Sequence[Array] = (), kind: Kind = "whole") -> Card:
        """``used`` has the elements of each access. A large array's ``part`` is what those are in."""
        is_block, touched = kind == "block", used if kind == "part" else ()
        planes = Planes(shape, *shape[-2:]) if is_block else Planes.of(shape, touched)
        shown = [*range(min(planes.count, _MOST_PLANES))]
        if used and planes.count > (4 if touched else _MOST_PLANES):
            most = _MOST_GLOBAL_PLANES if touched else _MOST_PLANES
            shown = np.unique(planes.split(np.concatenate(used))[0])[:most].tolist()
        rows, columns = range(planes.rows), range(planes.columns)
        if touched:
            items = planes.split(np.concatenate(touched))[1]
            rows = _span(items // planes.columns, planes.rows, _SHORT_AXIS if len(shape) > 1 else 4)
            columns = _span(items % planes.columns, planes.columns, _SHORT_AXIS)
        last = rows[-1] * (planes.columns if len(shape) < 2 else 1)
        left = text_width(str(last), 9, mono=True) + 6
        heading = _ABOVE * (1 + (len(shape) > 2))
        label = text_width("[:, :]" + ", 00" * (len(shape) - 2), 9, mono=True) * (len(shape) > 2)
        is_image = not is_block and len(shape) == 3 and max(len(rows), len(columns)) <= _LARGEST_IMAGE
        is_image = is_image and len(shown) in (3, 4) and Layout.of_image(shape) is not None
        across = len(shown) + 1 if is_image else min(len(shown), max(math.ceil(math.sqrt(2 * len(shown))), 4))
        room, tile = _WIDEST / across - left - 8, _TILE * (0.7 if touched else 1)
        is_wide = len(columns) > 3 * len(rows) or (len(shape) < 2 and not touched)
        cell = min(
            11 if is_block else 9 if touched else 10 if len(shape) < 2 else 22,
            (room if is_wide else min(room, tile)) / len(columns),
            tile / math.sqrt(-(-len(shown) // across)) / len(rows),
        )
        size = max(cell, 12 / len(columns)), max(cell, 8 / len(rows))
        grid = Grid(0, 0, *size, len(rows), len(columns), planes.columns, rows[0], columns[0])
        pitch_x, pitch_y = left + max(grid.width, label) + 8, heading + grid.height + 4
        grids = {
            plane: replace(grid, x=left + n % across * pitch_x, y=heading + n // across * pitch_y)
            for n, plane in enumerate(shown)
        }
        width, height = across * pitch_x, -(-len(shown) // across) * pitch_y
        if not is_image:
            return cls(planes, grids, width, height, is_block)
        colours = replace(grid, x=left + len(shown) * pitch_x, y=heading)
        return cls(planes, grids, max(width, colours.x + _COLOUR_LABEL), height, colours=colours)

    def moved(self, x: float, y: float) -> Card:
        def move(grid: Grid) -> Grid:
            return replace(grid, x=grid.x + x, y=grid.y + y)

        grids = {plane: move(grid) for plane, grid in self.grids.items()}
        return replace(self, grids=grids, colours=self.colours and move(self.colours))

    def regions(self) -> Iterator[list[float]]:
        """For the page's script: each grid's outline, rows and columns, first element, and two strides."""
        down, across = self.planes.columns * self.planes.channels, self.planes.channels
        for plane, grid in self.grids.items():
            first = self.planes.origin(plane) + grid.first_row * down + grid.first_column * across
            yield [*(round(n, 2) for n in grid.outline), grid.rows, grid.columns, first, down, across]

    def mark(self, picture: Picture, ink: str, elements: Array, inset: float = 0) -> None:
        planes, items = self.planes.split(elements)
        picture.boxes(ink, (box for n, g in self.grids.items() for box in g.cover(items[planes == n], inset)))

    def cross(self, picture: Picture, elements: Array) -> None:
        planes, items = self.planes.split(elements)
        for plane, grid in self.grids.items():
            arm, centres = (
                min(grid.cell_width, grid.cell_height) / 4,
                map(grid.centre, items[planes == plane]),
            )
            strokes = ([(x - arm, y - up), (x + arm, y + up)] for x, y in centres for up in (arm, -arm))
            picture.paths("error-bold", strokes)

    def rule(self, picture: Picture) -> None:
        for grid in self.grids.values():
            grid.rule(picture)

    def label(self, picture: Picture) -> None:
        """The array's own indices. Beside a row of a wrapped array is the index at which it starts."""
        is_wrapped = len(self.planes.shape) < 2
        sides, tops, names = [], [], []
        for plane, grid in self.grids.items():
            unit = self.planes.columns if is_wrapped else 1
            has_rows = not is_wrapped or self.planes.rows > 1
            for row in _ticks(grid.first_row, grid.rows * has_rows, 12 / grid.cell_height):
                sides.append((grid.x - 4, grid.centre(row * grid.pitch)[1], str(row * unit)))
            plus = "+" * (is_wrapped and has_rows)
            needed = text_width(f"{plus}{grid.first_column + grid.columns} ", 9, mono=True) / grid.cell_width
            for column in _ticks(grid.first_column, grid.columns, needed):
                tops.append((grid.centre(column)[0], grid.y - 6, f"{plus}{column}"))
            if len(self.planes.shape) > 2:
                index = [":" if isinstance(n, slice) else n for n in self.planes.where(plane)]
                name = f"z = {plane}" if self.is_block else words.indexed("", index)
                names.append((grid.x, grid.y - 6 - _ABOVE, name))
        picture.labels(sides, size=9, anchor="end", mono=True)
        picture.labels(tops, size=9, anchor="middle", mono=True)
        picture.labels(names, "text", 9, mono=True)


def _pitch(touched: Sequence[Array]) -> int | None:
    """The length of the rows of a matrix that a kernel indexes as one axis, if its accesses show it."""
    for some in (max(touched, key=len), np.concatenate(touched[:8])):
        elements = np.unique(some)
        gaps = np.diff(elements[np.diff(elements, prepend=-2) > 1])
        if len(gaps) > 1 and gaps[0] >= 16 and (gaps == gaps[0]).all():
            return int(gaps[0])
    return None


def _span(touched: Array, extent: int, short: int) -> range:
    return range(extent) if extent <= short else range(int(touched.min()), int(touched.max()) + 1)


def _ticks(first: int, count: int, apart: float) -> range:
    return range(first, first + count, 1 << max(0, math.ceil(math.log2(apart))))


def thread_card(timeline: Timeline) -> Card:
    shape = timeline.block_dim[: words.used_axes(timeline.block_dim)][::-1]
    if len(shape) == 1:
        planes = Planes(shape, -(-shape[0] // WARP), min(shape[0], WARP))
        cell = min(18, 288 / planes.columns)
        grid = Grid(
            24,
            _ABOVE,
            cell,
            min(max(cell, _ABOVE), _TILE / planes.rows),
            planes.rows,
            planes.columns,
            planes.columns,
        )
        return Card(planes, {0: grid}, grid.width + 30, grid.height + _ABOVE + 4, is_block=True)
    return Card.of(shape, kind="block")


def draw_threads(picture: Picture, card: Card, timeline: Timeline, step: Step) -> list[Key]:
    exists, busy, others = timeline.exists, step.active, []

    def flags(*threads: Array) -> Array:
        return np.isin(np.arange(len(exists)), np.concatenate([*threads, []]))

    doing = "takes part" if step.exchange else "uses memory"
    if (vote := step.exchange) and vote.is_vote:
        busy, doing = flags(vote.voters(True)), "votes true"
        others = [
            ("read-box", "votes false", flags(vote.voters(False))),
            ("hatched", "its vote is undefined", flags(vote.threads[vote.undefined_before])),
        ]
    failing = flags(*(event.threads for event in step.events if isinstance(event, Refusal)))
    busy = busy & ~failing
    groups = [
        ("muted", doing, busy),
        *others,
        ("error-box", "an access fails", failing),
        ("rule", "idle", step.alive & ~step.active),
        ("faint-line", "has returned", exists & ~step.alive),
        ("absent", "past the ndrange", ~exists),
    ]
    for ink, _, members in groups:
        card.mark(picture, ink, np.flatnonzero(members), int(ink not in ("muted", "rule")))
    card.rule(picture)
    card.cross(picture, np.flatnonzero(failing))
    card.label(picture)
    if len(card.planes.shape) == 1:
        number_threads(picture, card.grids[0], np.flatnonzero(busy).tolist(), "paper")
    return [Key("box", ink, text) for ink, text, members in groups if members.any()]


def draw_field(
    picture: Picture, card: Card, touches: Sequence[Touch], shown: tuple[Shades, Snapshot] | None
) -> list[Key]:
    """Only a shared array has values to be ``shown``."""
    reads, writes, keys = elements_of(touches, "write"), elements_of(touches, "read"), []
    if shown:
        shades, whole = shown
        for plane, grid in card.grids.items():
            where = card.planes.where(plane) if len(card.planes.shape) > 2 else ...
            keys += shades.draw(picture, grid, Snapshot(whole.values[where], whole.states[where]))
    else:
        size = math.prod(card.planes.shape)
        picture.boxes("cell", (grid.outline for grid in card.grids.values()))
        # The last row of a wrapped array may be short.
        card.mark(picture, "paper", np.arange(size, size + -size % card.planes.columns), -0.6)
        card.mark(picture, "read-soft", reads)
        card.mark(picture, "write-soft", writes)
        card.rule(picture)
    card.mark(picture, "write-edge", writes, 0.5)
    card.mark(picture, "read-thin", reads, 0.5)
    card.label(picture)
    marks = [Key("box", "read-thin", "read")] * bool(len(reads))
    return marks + [Key("box", "write-edge", "written")] * bool(len(writes)) + keys


def description(field: Field, card: Card | None) -> str:
    shape = " \N{MULTIPLICATION SIGN} ".join(f"{extent:,}" for extent in field.shape)
    text = ", ".join(filter(None, [field.array.space, field.dtype.name, shape]))
    if card and len(card.grids) < card.planes.count:
        text += f"; {len(card.grids)} of {card.planes.count:,} planes"
    return text


def shelve(picture: Picture, cards: Sequence[Card], titles: Sequence[str]) -> tuple[list[Card], float]:
    """Puts the cards side by side as far as they fit, under their titles. Also gives where they end."""
    placed: list[Card] = []
    x = top = bottom = 0.0
    for card, title in zip(cards, titles, strict=True):
        width = max(card.width, text_width(title))
        if x and x + width > WIDTH:
            x, top = 0, bottom + 8
        picture.labels([(x, top + 8, title)], "text", bold=True)
        placed.append(card.moved(x, top + 18))
        x, bottom = x + width + 16, max(bottom, top + 18 + card.height)
    return placed, bottom
