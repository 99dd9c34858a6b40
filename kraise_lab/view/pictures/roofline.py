"""Pictures of an estimate: the roofline, and the time that each part of the GPU would need."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kraise_lab.check.estimating import figure
from kraise_lab.view import words
from kraise_lab.view.drawing.axes import Scale, draw_axes
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, text_width

if TYPE_CHECKING:
    from kraise_lab.check.estimating import Estimate

_MOST_LIMITS = 6
_NAME = 32


def _decades(title: str, values: Sequence[float], unit: str | None) -> Scale:
    """Its numbers are logarithms."""
    low, high = math.floor(min(values) - 0.2), math.ceil(max(values) + 0.2)
    powers = range(low, high + 1, -((low - high) // 7))
    ticks = [(n, f"{10.0**n:,g}" if unit is None else figure(10.0**n, unit)) for n in powers]
    return Scale(title, low, high, ticks)


def roofline_picture(estimates: Sequence[Estimate], names: Sequence[str]) -> Picture:
    """Of kernels that do no floating-point arithmetic, it counts the instructions of warps."""
    first, has_flops = estimates[0], all(estimate.flops for estimate in estimates)
    what = "floating-point operations" if has_flops else "warp instructions"
    picture = Picture(
        "roofline",
        f"The roofline of the {first.gpu}. No kernel lies above it: on the slope main memory is the limit, "
        f"and on the flat the rate of {what}. One that lies far below has another limit.",
    )
    counts = [max(e.flops if has_flops else e.instructions, 1) for e in estimates]
    points = [
        (math.log10(count / max(e.dram_bytes, 1)), math.log10(count / e.seconds))
        for e, count in zip(estimates, counts, strict=True)
    ]
    peak = math.log10(max(e.peak_flops if has_flops else e.peak_instructions for e in estimates))
    slope = math.log10(first.peak_bandwidth)
    x = _decades(f"{what} for each byte of main memory", [peak - slope, *(at for at, _ in points)], None)
    y = _decades(f"{what} a second", [peak, slope + float(x.low) + 0.2, *(at for _, at in points)], "")
    place = draw_axes(picture, (0, 0, WIDTH, 230), x, y)
    roof = [place(x.low, slope + float(x.low)), place(peak - slope, peak), place(x.high, peak)]
    picture.paths("value0", [[place(x.low, y.low), *roof, place(x.high, y.low)]], "polygon")
    picture.paths("value-bold", [roof])
    rates = f"{figure(first.peak_bandwidth, 'B')} and {figure(10**peak, '')} {what} a second"
    keys = [Key("line", "value-bold", rates)]
    for number in reversed(range(len(estimates))):
        left, top = place(*points[number])
        if number:
            picture.boxes("read", [(left - 6, top - 6, 12, 12)])
        else:
            picture.dots("write", [(left, top)], 5)
        name = f"{words.clip(names[number], _NAME)}, estimated"
        keys.insert(1, Key("box", "read", name) if number else Key("dot", "write", name))
    return picture.finish(226, keys)


def limits_picture(estimates: Sequence[Estimate], names: Sequence[str]) -> Picture:
    picture = Picture(
        "limits",
        "The time that each part of the GPU would need alone. They overlap, so the estimate is the launch "
        "overhead, and a little more than the longest of the others.",
    )
    shares = {name: max(e.limits[name] / e.seconds for e in estimates) for name in estimates[0].limits}
    shown = sorted(filter(shares.get, shares), key=lambda name: -shares[name])[:_MOST_LIMITS]
    shown.sort(key=lambda name: -estimates[0].limits[name])
    left = 12 + max(text_width(name, mono=True) for name in shown)
    unit = (WIDTH - left - 70) / max(max(estimate.limits.values()) for estimate in estimates)
    pitch, inks = 13 * len(estimates) + 7, ["write", "read-box"]
    tops = [6 + pitch * row for row in range(len(shown))]
    rows = ((left - 8, top + (pitch - 9) / 2, name) for top, name in zip(tops, shown, strict=True))
    picture.labels(rows, "text", anchor="end")
    for number, (estimate, ink) in enumerate(zip(estimates, inks, strict=False)):
        bars = [(top + 13 * number, estimate.limits[name]) for top, name in zip(tops, shown, strict=True)]
        picture.boxes(ink, ((left, top, max(unit * time, 1), 11) for top, time in bars))
        picture.labels(((left + unit * time + 6, top + 6, figure(time, "s")) for top, time in bars), size=10)
    keys = [Key("box", ink, words.clip(name, _NAME)) for ink, name in zip(inks, names, strict=False)]
    return picture.finish(tops[-1] + pitch - 8, keys * (len(keys) > 1))
