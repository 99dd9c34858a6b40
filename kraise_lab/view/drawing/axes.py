"""The frame of a plot: scales, ticks and titles."""

from __future__ import annotations

import decimal
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

from kraise_lab.view.drawing.picture import Key, Picture, Point, Rectangle, text_width

Number: TypeAlias = float | Decimal
"""Arithmetic on these is decimal, so that neither 1e308 nor an integer past 2**53 comes to harm."""
Place: TypeAlias = Callable[[Number, Number], Point]

LANE = 14
_NARROWEST_MARK = 3


@dataclass(frozen=True)
class Scale:
    title: str
    low: Number
    high: Number
    ticks: Sequence[tuple[Number, str]]

    def fraction(self, value: Number) -> float:
        low, high = Decimal(self.low), Decimal(self.high)
        return min(max(float((Decimal(value) - low) / (high - low)), 0), 1)


@dataclass(frozen=True)
class Lane:
    """A labelled row of marks along the x axis. Each span has a first and a last x."""

    key: Key
    spans: Sequence[tuple[Number, Number]]


def scale(title: str, low: Number, high: Number, *, whole: bool = False, margin: float = 0.06) -> Scale:
    """A scale that holds both limits, with ticks at round numbers."""
    start, end = Decimal(low), Decimal(high)
    if start == end:
        spread = 1 if whole or not start else abs(start) / 10
        start, end = start - spread, end + spread
    room = Decimal(margin) * (end - start)
    found = ticks(start, end, whole=True) if whole else ticks(start - room, end + room)
    return Scale(title, start - room, end + room, found)


def ticks(low: Number, high: Number, most: int = 6, *, whole: bool = False) -> list[tuple[Number, str]]:
    """Round numbers between the limits, each written exactly."""
    from matplotlib.ticker import MaxNLocator

    with decimal.localcontext(prec=40):
        start, end = Decimal(low), Decimal(high)
        # The locator works in floats, so it is given the limits in a unit and from a base that suit those.
        unit = Decimal(1).scaleb((end - start).adjusted() - 2)
        base = (start / unit / 1000).to_integral(decimal.ROUND_FLOOR) * unit * 1000
        limits = (float((limit - base) / unit) for limit in (start, end))
        found = MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(*limits)
        values = [(base + unit * round(tick)).normalize() + 0 for tick in found] if start < end else [start]
        values = [v for v in values if start <= v <= end and (not whole or v == v.to_integral())]
        largest = max(map(abs, values), default=Decimal(0))
        is_plain = -5 < largest.adjusted() < 9 or (largest > 1 and end - start < largest / 10**6)
        return [
            (v, f"{v:,f}" if is_plain or not v else f"{v.normalize():e}".replace("+", "")) for v in values
        ]


def draw_axes(picture: Picture, area: Rectangle, x: Scale, y: Scale, lanes: Sequence[Lane] = ()) -> Place:
    """Draw the frame inside ``area``, and give the map from data to the canvas."""
    # Digits are wider than the average letter.
    names = [*(text for _, text in y.ticks), *(lane.key.text for lane in lanes)]
    left = area[0] + 10 + max((text_width(text, 10, mono=True) for text in names), default=0)
    right, top, floor = area[0] + area[2] - 24, area[1] + 24, area[1] + area[3] - 32
    bottom = floor - LANE * len(lanes)

    def place(at_x: Number, at_y: Number) -> Point:
        return left + x.fraction(at_x) * (right - left), bottom - y.fraction(at_y) * (bottom - top)

    rows = [(place(x.low, value)[1], text) for value, text in y.ticks]
    picture.paths("rule-line", ([(left, row), (right, row)] for row, _ in rows))
    for number, lane in enumerate(lanes):
        level = bottom + LANE * (number + 0.5)
        marks = _merged((place(start, y.low)[0], place(end, y.low)[0]) for start, end in lane.spans)
        picture.boxes("wash", [(left, level - 5, right - left, 10)])
        picture.boxes(lane.key.ink, ((start, level - 5, end - start, 10) for start, end in marks))
        rows.append((level, lane.key.text))
    columns = [(place(value, y.low)[0], text) for value, text in x.ticks]
    stubs = ([(column, floor), (column, floor + 4)] for column, _ in columns)
    picture.paths("faint-line", [[(left, floor), (right, floor)], *stubs])
    picture.labels(((left - 6, row, text) for row, text in rows), size=10, anchor="end")
    picture.labels(((column, floor + 12, text) for column, text in columns), size=10, anchor="middle")
    picture.labels([((left + right) / 2, floor + 27, x.title)], anchor="middle")
    picture.labels([(area[0] + 2, area[1] + 8, y.title)], "text", bold=True)
    return place


def _merged(spans: Iterable[tuple[float, float]]) -> list[list[float]]:
    """Each is widened until it can be seen, and joined to any that it then meets."""
    merged: list[list[float]] = []
    for start, end in sorted(spans):
        more = max(0, _NARROWEST_MARK - (end - start)) / 2
        if merged and start - more <= merged[-1][1] + 0.1:
            merged[-1][1] = end + more
        else:
            merged.append([start - more, end + more])
    return merged
