"""Plots of occupancy, of a sweep, and of the answers that different schedules give."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from kraise_lab.hardware.occupancy import LaunchConfig
from kraise_lab.runtime.sweep import Sweep
from kraise_lab.view import words
from kraise_lab.view.drawing.axes import LANE, Lane, Scale, draw_axes, scale
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture, text_width


def occupancy_picture(config: LaunchConfig) -> Picture:
    threads = config.block[0] * config.block[1] * config.block[2]
    picture = Picture(
        "occupancy",
        f"The share of a multiprocessor's warps that this kernel keeps resident on the {config.gpu.name}, "
        "for each block size.",
    )
    x = Scale("threads a block", 0, 1040, [(size, str(size)) for size in (32, *range(128, 1025, 128))])
    y = Scale("occupancy", 0, 1.08, [(share / 4, f"{25 * share}%") for share in range(5)])
    place = draw_axes(picture, (0, 0, WIDTH, 190), x, y)
    points = [place(size, occupancy) for size, occupancy in config.curve()]
    if points:
        floor = place(0, 0)[1]
        picture.paths("value0", [[(points[0][0], floor), *points, (points[-1][0], floor)]], "polygon")
        picture.paths("value-bold", [points])
    here = place(threads, config.occupancy)
    picture.paths("guide", [[place(threads, 0), here]])
    picture.dots("write", [here], 5)
    note = f"{words.percent(config.occupancy)}, limited by {config.limiter}"
    left = here[0] + 9 if threads <= 640 else here[0] - 9 - text_width(note)
    level = place(threads, 0)[1] - 12 if config.occupancy > 0.3 else here[1] - 24
    picture.labels([(left, level, note)], "text", bold=True)
    return picture.finish(186, [Key("line", "value-bold", "this kernel"), Key("dot", "write", "this launch")])


def schedules_picture(element: str, answers: Sequence[float], expected: float | None) -> Picture:
    picture = Picture("schedules", f"`{element}` under {len(answers)} legal orders of the same threads.")
    x = Scale("schedule", -0.6, len(answers) - 0.4, [(n, str(n)) for n in range(len(answers))])
    finite = [value for value in [*answers, expected] if value is not None and math.isfinite(value)]
    is_whole = all(isinstance(value, int) for value in finite)
    y = scale(
        words.clip(element, 60), min(finite, default=0), max(finite, default=0), whole=is_whole, margin=0.2
    )
    odd = [(n - 0.1, n + 0.1) for n, answer in enumerate(answers) if not math.isfinite(answer)]
    lanes = [Lane(Key("box", "warning", "not finite"), odd)] * bool(odd)
    place = draw_axes(picture, (0, 0, WIDTH, 190), x, y, lanes)
    keys = [Key("dot", "write", "the answer under one schedule")]
    *texts, wanted = words.apart([*answers, answers[0] if expected is None else expected])
    if expected is not None and math.isfinite(expected):
        picture.paths("guide", [[place(x.low, expected), place(x.high, expected)]])
        keys.append(Key("line", "guide", f"expected: {wanted}"))
    points = [place(n, answer if math.isfinite(answer) else y.low) for n, answer in enumerate(answers)]
    picture.dots(
        "write", (at for at, answer in zip(points, answers, strict=True) if math.isfinite(answer)), 4.5
    )
    # Long numbers would run into each other, so every second one goes under its dot.
    lift = 24 if max(map(len, texts)) > 12 else 0
    labels = ((left, top - 12 + n % 2 * lift, texts[n]) for n, (left, top) in enumerate(points))
    picture.labels(labels, "text", 9.5, "middle", mono=True)
    return picture.finish(186, keys)


def sweep_picture(name: str, sweep: Sweep) -> Picture:
    picture = Picture("sweep", f"The verdict for each value of `{name}`.")
    values = [trial.value for trial in sweep.trials]
    step = values[1] - values[0] if len(values) > 1 else 1
    clean = [trial for trial in sweep.trials if trial.ok and trial.report and not trial.report.warnings]
    groups = {
        Key("box", "ok", "passes") if sweep.varied else Key("box", "faint", "the same"): clean,
        Key("box", "warning", "warns"): sweep.warned,
        Key("box", "muted", "partial"): sweep.partial,
        Key("box", "error", "fails"): sweep.failures,
    }
    half = Decimal(step) * Decimal("0.4" if len(values) <= 100 else "0.5")
    lanes = [
        Lane(key, [(trial.value - half, trial.value + half) for trial in trials])
        for key, trials in groups.items()
        if trials or key.text in ("passes", "fails")
    ]
    last = values[-1] + step * sweep.untried
    lanes += [Lane(Key("box", "absent", "not tried"), [(values[-1] + half, last + half)])] * bool(
        sweep.untried
    )
    x = scale(words.clip(name, 60), values[0] - half, last + half, whole=True, margin=0)
    if len(values) + sweep.untried <= 12:
        x = replace(x, ticks=[(value, f"{value:,}") for value in range(values[0], last + 1, step)])
    height = 56 + LANE * len(lanes)
    draw_axes(picture, (0, -20, WIDTH, height), x, Scale("", 0, 1, ()), lanes)
    return picture.finish(height - 24, [])
