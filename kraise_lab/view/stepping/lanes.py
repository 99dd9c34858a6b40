"""Rounds of shuffles and votes in one warp, from lane to lane."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kraise_lab.check.timeline import Timeline, TracedExchange
from kraise_lab.ir import Array
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, text_width
from kraise_lab.view.pictures.cells import WARP, Grid, write_numbers
from kraise_lab.view.stepping.fields import texts_of
from kraise_lab.view.stepping.titles import tally

_GUTTER = 34
_ROW = 17
_LINES = 26
_AMOUNTS = {"shfl": "from lane", "shfl_up": "by", "shfl_down": "by", "shfl_xor": "with"}


@dataclass(frozen=True)
class Lane:
    """What one lane does in a round."""

    number: int
    gives: str
    gets: str
    source: int | None
    """The lane that its value comes from, if it is a shuffle's and comes from any."""
    remark: str
    mask: int | None
    """A vote of the whole block has none."""

    @property
    def sentence(self) -> str:
        source = "" if self.source is None else f" from lane {self.source}"
        remark = f", as {self.remark}" * bool(self.remark)
        deed = f"gives {self.gives} and gets {self.gets}{source}{remark}"
        return f"(lane {self.number}) {deed}" + ("" if self.mask is None else f"; mask {self.mask:#010x}")


def _in_warp(exchange: TracedExchange, warp: int) -> Array:
    return np.flatnonzero(exchange.threads // WARP == warp)


def lanes_of(exchange: TracedExchange, warp: int) -> list[Lane]:
    """Those that take part."""
    ours = _in_warp(exchange, warp)
    before = exchange.before[ours]
    gives = texts_of(before.astype(np.uint8) if exchange.is_vote else before, exchange.undefined_before[ours])
    gets = texts_of(exchange.after[ours], exchange.undefined_after[ours])
    if _gives_masks(exchange):
        gets = [
            f"{int(exchange.after[n]):#010x}" + " (undefined)" * bool(exchange.undefined_after[n])
            for n in ours
        ]
    lanes = []
    for position, given, got in zip(ours, gives, gets, strict=True):
        own, mask = int(exchange.threads[position]) % WARP, int(exchange.masks[position])
        source = int(exchange.sources[position])
        remark = _remark(exchange, position, own, source, mask)
        if not int(exchange.present[position]) >> source & 1:
            got = "undefined"
        origin = source if exchange.is_shuffle and not remark else None
        lanes.append(Lane(own, given, got, origin, remark, None if exchange.is_of_block else mask))
    return lanes


def _gives_masks(exchange: TracedExchange) -> bool:
    return exchange.operation.startswith(("ballot", "match"))


def _remark(exchange: TracedExchange, position: int, own: int, source: int, mask: int) -> str:
    amount, width = int(exchange.amounts[position]) % WARP, int(exchange.widths[position])
    wanted = {"shfl_up": own - amount, "shfl_down": own + amount, "shfl_xor": own ^ amount}
    if not mask >> own & 1:
        return "its own mask leaves it out"
    if (lane := wanted.get(exchange.operation, source)) != source:
        return f"lane {lane} is outside its {'warp' if width == WARP else f'group of {width}'}"
    if not int(exchange.present[position]) >> source & 1:
        return f"lane {source} {'takes no part' if mask >> source & 1 else 'is not in the mask'}"
    return ""


def lanes_picture(
    timeline: Timeline, positions: Sequence[int], warp: int, offset: int
) -> tuple[Picture, dict[int, Grid]]:
    """Also gives where each round is."""
    picture, places = Picture("timeline"), {}
    row = Grid(_GUTTER, 0, (WIDTH - _GUTTER - 2) / WARP, _ROW, 1, WARP, WARP)
    picture.labels(
        ((row.centre(lane)[0], 7, str(lane)) for lane in range(WARP)), "muted", 9, "middle", mono=True
    )
    picture.labels([(0, 7, "lane")], "text", 10, bold=True)
    top, keys = 15.0, []
    for position in positions:
        step = timeline.steps[position]
        assert step.exchange is not None
        exchange, lanes = step.exchange, lanes_of(step.exchange, warp)
        upper, lower = replace(row, y=top + 18), replace(row, y=top + 18 + _ROW + _LINES)
        bottom = lower.y + _ROW + 4 if lanes else upper.y
        with picture.layer("step", position):
            picture.boxes("band", [(0, top, WIDTH, bottom - top)], 4)
            name = f"step {position + 1}"
            picture.labels([(2, top + 9, name)], "text", bold=True)
            line = f" on line {step.barrier_line + offset}" if step.barrier_line else ""
            picture.labels(
                [(text_width(name) + 10, top + 9, _heading(exchange, lanes, warp, line))], size=10.5
            )
            if lanes:
                keys += _draw_round(picture, exchange, lanes, _in_warp(exchange, warp), upper, lower)
                places[position] = replace(upper, cell_height=lower.y + _ROW - upper.y)
        top = bottom
    first = warp * WARP
    picture.caption = (
        f"Warp {warp}, threads {first} to {min(first + WARP, len(timeline.exists)) - 1}. "
        "In each round the upper row is what the lanes give, and the lower is what they get."
    )
    return picture.finish(top, dict.fromkeys(keys)), places


def _heading(exchange: TracedExchange, lanes: Sequence[Lane], warp: int, line: str) -> str:
    if not lanes:
        return f"{exchange.operation}{line}: this warp takes no part"
    if exchange.is_of_block:
        return f"{exchange.operation}{line}, a vote of the whole block: {tally(exchange)}"
    ours = _in_warp(exchange, warp)
    amounts, widths = np.unique(exchange.amounts[ours]), np.unique(exchange.widths[ours])
    masks = [*dict.fromkeys(f"{lane.mask:#010x}" for lane in lanes)]
    text = exchange.operation
    if exchange.is_shuffle and len(amounts) == 1:
        text += f" {_AMOUNTS[exchange.operation]} {amounts[0]}"
    text += line + f", in groups of {words.listed(widths)}" * bool((widths != WARP).any())
    return f"{text}, mask {' or '.join(masks)}" if len(masks) <= 2 else f"{text}, with {len(masks)} masks"


def _draw_round(
    picture: Picture, exchange: TracedExchange, lanes: Sequence[Lane], ours: Array, upper: Grid, lower: Grid
) -> list[Key]:
    numbers = np.array([lane.number for lane in lanes])
    absent, start = np.setdiff1d(np.arange(WARP), numbers), upper.y + _ROW
    for row, word, ink in ((upper, "gives", "value1"), (lower, "gets", "value4")):
        picture.labels([(2, row.y + _ROW / 2, word)], size=10)
        picture.boxes(ink, row.cover(numbers))
        picture.boxes("absent", row.cover(absent, 1))
    upper.rule(picture)
    keys = [Key("box", "absent", "takes no part")] * bool(len(absent))
    _write(picture, upper, numbers, exchange.before[ours], exchange.undefined_before[ours])
    if exchange.is_shuffle:
        lower.rule(picture)
        _write(picture, lower, numbers, exchange.after[ours], exchange.undefined_after[ours])
        moved = [lane for lane in lanes if lane.source is not None]
        kept = [lane for lane in lanes if lane.source is None and lane.gets != "undefined"]
        failed = [lane for lane in lanes if lane.source is None and lane.gets == "undefined"]
        sources = dict(zip(numbers.tolist(), exchange.sources[ours].tolist(), strict=True))
        for ink, meaning, group in (
            ("guide", "out of range, so keeps its own", kept),
            ("read-edge", "from lane to lane", moved),
            ("error-bold", "from a lane that is not there", failed),
        ):
            ends = ((upper.centre(sources[lane.number])[0], lower.centre(lane.number)[0]) for lane in group)
            picture.paths(ink, ([(a, start), (b, lower.y)] for a, b in ends))
            keys += [Key("line", ink, meaning)] * bool(group)
        return keys
    _draw_results(picture, exchange, lanes, ours, upper, lower)
    return [*keys, Key("dot", "read", "joins lanes that get one answer")]


def _write(picture: Picture, row: Grid, lanes: Array, values: Array, undefined: Array) -> None:
    write_numbers(picture, row, lanes[~undefined], values[~undefined])
    picture.labels(((*row.centre(lane), "?") for lane in lanes[undefined]), "error", 10, "middle", bold=True)


def _draw_results(
    picture: Picture, exchange: TracedExchange, lanes: Sequence[Lane], ours: Array, upper: Grid, lower: Grid
) -> None:
    """Lines meet for the lanes that get one answer. It is written once across those that are neighbours."""
    start, middle = upper.y + _ROW, upper.y + _ROW + _LINES / 2
    groups: dict[tuple[str, int | None], list[float]] = {}
    for lane in lanes:
        groups.setdefault((lane.gets, lane.mask), []).append(upper.centre(lane.number)[0])
    for xs in groups.values():
        hub = sum(xs) / len(xs), middle
        picture.paths(
            "read-edge" if len(xs) < 9 else "read-hair", ([(x, start), hub, (x, lower.y)] for x in xs)
        )
    picture.dots("read", ((sum(xs) / len(xs), middle) for xs in groups.values()), 2.5)
    for _, run in itertools.groupby(enumerate(lanes), lambda p: (p[1].number - p[0], p[1].gets, p[1].mask)):
        positions, members = zip(*run, strict=True)
        ((x, y, width, height),) = box = lower.cover([lane.number for lane in members])
        picture.boxes("paper-line", box)
        text, first = members[0].gets, ours[positions[0]]
        if text_width(text, 10, mono=True) > width - 2:
            is_plain = not _gives_masks(exchange) and not exchange.undefined_after[first]
            text = (is_plain and words.short_value(exchange.after[first].item(), int(width / 6.3))) or "…"
        picture.labels([(x + width / 2, y + height / 2, text)], "text", 10, "middle", mono=True)
