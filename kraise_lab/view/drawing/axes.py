"""The frame of a plot: scales, ticks and titles."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kraise_lab.view.drawing.picture import Picture, Point, Rectangle, text_width

_LARGEST = 1e300  # so that the distance between two limits is finite


@dataclass(frozen=True)
class Scale:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def fraction(self, value: float) -> float:
        return (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)


def scale(title: str, low: float, high: float, *, whole: bool = False, margin: float = 0.06) -> Scale:
    """A scale that holds both limits, with ticks at round numbers."""
    low, high = (min(max(limit, -_LARGEST), _LARGEST) for limit in (low, high))
    if high - low <= max(abs(low) * 1e-14, 1e-300):
        spread = 1 if whole or abs(low) < 1e-200 else abs(low) / 10
        low, high = low - spread, high + spread
    # Not matplotlib's locator, whose import would add a tenth of a second to the first view.
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (power * factor) <= 6)
    step = max(step, 1) if whole else step
    low, high = low - margin * (high - low), high + margin * (high - low)
    values = [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    digits = max(6, math.ceil(math.log10(max(abs(low), abs(high)) / step)) + 1)
    return Scale(title, low, high, [(v, f"{v:,.0f}" if whole else f"{v:.{digits}g}") for v in values])


def draw_axes(picture: Picture, area: Rectangle, x: Scale, y: Scale) -> Callable[[float, float], Point]:
    """Draw the frame inside ``area``, and give the map from data to the canvas."""
    # Digits are wider than the average letter.
    left = area[0] + 10 + max((text_width(text, 10, mono=True) for _, text in y.ticks), default=0)
    right, top, bottom = area[0] + area[2] - 16, area[1] + 24, area[1] + area[3] - 32

    def place(at_x: float, at_y: float) -> Point:
        return left + x.fraction(at_x) * (right - left), bottom - y.fraction(at_y) * (bottom - top)

    rows = [(place(x.low, value)[1], text) for value, text in y.ticks]
    columns = [(place(value, y.low)[0], text) for value, text in x.ticks]
    picture.paths("rule-line", ([(left, row), (right, row)] for row, _ in rows))
    ticks = ([(column, bottom), (column, bottom + 4)] for column, _ in columns)
    picture.paths("faint-line", [[(left, bottom), (right, bottom)], *ticks])
    picture.labels(((left - 6, row, text) for row, text in rows), size=10, anchor="end")
    picture.labels(((column, bottom + 12, text) for column, text in columns), size=10, anchor="middle")
    picture.labels([((left + right) / 2, bottom + 27, x.title)], anchor="middle")
    picture.labels([(area[0] + 2, area[1] + 8, y.title)], "text", bold=True)
    return place
