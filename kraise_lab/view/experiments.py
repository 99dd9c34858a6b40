"""Running a launch again on copies: under other schedules, and against the clock."""

from __future__ import annotations

import statistics
import time
from dataclasses import dataclass, replace

import numpy as np

from kraise_lab import backends
from kraise_lab.errors import LaunchError
from kraise_lab.runtime.arguments import copies
from kraise_lab.view import words
from kraise_lab.view.drawing.shrinking import channels, widened
from kraise_lab.view.run import Run
from kraise_lab.view.series import series_of

SCHEDULES = 8
_TIMING_SECONDS = 1.0
_MOST_LAUNCHES = 100


@dataclass(frozen=True)
class Schedules:
    """The answers for the element that the schedules disagree on most."""

    element: str
    answers: tuple[float, ...]
    expected: float | None
    differing: int
    """How many elements are not the same under every schedule."""

    def __str__(self) -> str:
        if not self.differing:
            return f"All {len(self.answers)} schedules give the same answers."
        distinct = words.count(len(np.unique(self.answers)), "different answer")
        others = f" In all, {self.differing:,} elements depend on the schedule." * (self.differing > 1)
        return f"{len(self.answers)} schedules give {distinct} for {self.element}.{others}"


def try_schedules(run: Run) -> Schedules:
    names = {name: n for name, n in run.written.items() if run.inputs.values[n].size}
    if not names:
        raise LaunchError("the launch writes no element of an array, so there are no answers to compare")
    with run.inputs.lent() as args:
        replays = [run.launch.replay(*args, schedule=seed) for seed in range(SCHEDULES)]
    best, differing = (-1, Schedules("", (), None, 0)), 0
    for name, position in names.items():
        outcomes = [channels(np.asarray(values[position])) for values in replays]
        depends = np.zeros(run.inputs.values[position].size, bool)
        for number, series in enumerate(series_of(run, name, replays[0], position)):
            answers = np.stack([widened(outcome[number][1]).ravel() for outcome in outcomes])
            ordered = np.sort(answers, axis=0)
            changes = ((ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])).sum(axis=0)
            depends |= changes > 0
            if changes.max() > best[0]:
                item = int(changes.argmax())
                element = words.element(name, series.values.shape, item) + series.suffix
                expected = None if series.expected is None else widened(series.expected.flat[[item]]).item()
                best = int(changes.max()), Schedules(element, tuple(answers[:, item].tolist()), expected, 0)
        differing += int(depends.sum())
    return replace(best[1], differing=differing)


@dataclass(frozen=True)
class Timing:
    seconds: tuple[float, ...]
    backend: str

    def __str__(self) -> str:
        backend = backends.TABLE[self.backend]
        where = backend.place() + ", with the copies to the GPU and back" * backend.takes_device_arrays()
        return (
            f"A launch on NumPy arrays takes {words.duration(statistics.median(self.seconds))} on {where}: "
            f"the median of {len(self.seconds)}, after compiling. "
            f"The fastest took {words.duration(min(self.seconds))}."
        )


def time_launch(run: Run) -> Timing:
    if run.has_errors:
        raise LaunchError("a kernel with errors is not run, so it cannot be timed")

    def once() -> float:
        with run.inputs.lent(copies(run.inputs.values)) as args:
            start = time.perf_counter()
            run.launch.run(*args)
            return time.perf_counter() - start

    once()
    seconds: list[float] = []
    deadline = time.perf_counter() + _TIMING_SECONDS
    while len(seconds) < 3 or (len(seconds) < _MOST_LAUNCHES and time.perf_counter() < deadline):
        seconds.append(once())
    with run.inputs.lent() as args:
        return Timing(tuple(seconds), run.launch.choice(*args).backend.name)
