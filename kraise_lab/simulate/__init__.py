"""The reference interpreter. It runs many threads at once, with one NumPy operation for each IR operation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from kraise_lab.ir import Array, ArrayParam, Buffer, Geometry, Op, Program
from kraise_lab.simulate.clock import by_processor_time
from kraise_lab.simulate.machine import DEFAULT_BUDGET, FIRST_RAMPED_THREADS, MOST_PIECES, Machine, Progress
from kraise_lab.simulate.observer import Access, Observer, Setup, Summary
from kraise_lab.simulate.printing import OUTPUT_STOPS
from kraise_lab.simulate.scheduler import Stop
from kraise_lab.simulate.skipping import Skipping
from kraise_lab.simulate.threads import Batch, Lap, Threads, Trip, Visit, trips_of

__all__ = [
    "DEFAULT_BUDGET",
    "FIRST_RAMPED_THREADS",
    "Access",
    "Batch",
    "Lap",
    "Observer",
    "Outcome",
    "Progress",
    "Setup",
    "Skipping",
    "Stop",
    "Summary",
    "Threads",
    "Trip",
    "Visit",
    "by_processor_time",
    "observe",
    "run",
    "trips_of",
]


_SCHEDULED_STEPS = 60_000
"""What a seeded schedule may spend on running threads apart. Not seconds, so that a seed repeats."""


@dataclass(frozen=True)
class Outcome:
    values: tuple[Any, ...]
    """The final value of each argument."""
    printed: str = ""
    stopped: str = ""
    """Why some threads did not end, if they did not."""


def run(
    program: Program,
    geometry: Geometry,
    args: Sequence[Any],
    schedule: int | None = None,
    observers: Sequence[Observer] = (),
    budget: float | None = None,
    *,
    blocks: Sequence[int] | Array | None = None,
    undefined: Mapping[int, Any] | None = None,
    batch_threads: int | None = None,
    plain: Program | None = None,
) -> Outcome:
    """Runs a launch on copies of its arguments. Faults go to the observers, and never raise.

    ``schedule`` seeds the order of threads, ``blocks`` are the linear numbers of the only ones to run, and
    ``undefined`` has, by position, what nothing has written of an argument: a bool for each element, or
    ``Runs`` of bytes. ``plain`` is the same program without records, whose order this one is to keep.
    """
    pieces = MOST_PIECES if schedule is None else _affordable_pieces(plain or program, geometry, args)
    with closing(Machine(program, geometry, args, undefined, schedule, plain=plain)) as machine:
        stopped = machine.run(observers, budget, blocks, batch_threads, pieces=pieces).stopped
        if not stopped and machine.scheduler.endless:
            stopped = "the kernel never ends"
        values = [
            _final(machine, param) if isinstance(param, ArrayParam) else arg
            for param, arg in zip(program.params, args, strict=True)
        ]
        printed = "".join(machine.printed)
        if machine.print_room <= 0:
            printed += OUTPUT_STOPS
    return Outcome(tuple(values), printed, stopped)


def observe(
    program: Program,
    geometry: Geometry,
    args: Sequence[Any],
    observers: Sequence[Observer],
    budget: float | None = None,
    *,
    blocks: Sequence[int] | Array | None = None,
    undefined: Mapping[int, Any] | None = None,
    skews: Mapping[int, int] | None = None,
    schedule: int | None = None,
    batch_threads: int | None = None,
    progress: Progress | None = None,
    ramp: bool = False,
    skipping: Skipping | None = None,
) -> Summary:
    """As ``run``, for the observers alone: nothing is printed, and no result is kept.

    With ``ramp`` the first batches are small, so that some blocks finish within a short budget. ``skews``
    has how far some arguments lie past an aligned address.
    """
    # A whole launch is likely to cover its arrays, unless its threads are very few.
    each = 1 << 14 if blocks is None else 1 << 6
    reach = (geometry.blocks if blocks is None else len(blocks)) * geometry.threads_per_block * each
    reach = 0 if skipping else reach
    with closing(Machine(program, geometry, args, undefined, schedule, reach, skews, skipping)) as machine:
        return machine.run(observers, budget, blocks, batch_threads, progress, ramp)


class _StepCounter(Observer):
    steps = 0

    def watches(self, buffer: Buffer) -> bool:
        return False

    def step(self, op: Op, threads: Threads) -> None:
        self.steps += 1
        if 3 * self.steps > _SCHEDULED_STEPS:
            raise Stop


def _affordable_pieces(program: Program, geometry: Geometry, args: Sequence[Any]) -> int:
    counter = _StepCounter()
    observe(program, geometry, args, [counter], blocks=[0])
    return max(_SCHEDULED_STEPS // (counter.steps + 1), 2)


def _final(machine: Machine, param: ArrayParam) -> Array:
    place = machine.globals[param.buffer]
    assert place.view is not None
    array = place.view.of(place.memory.data)
    return array if place.memory.written else array.copy()
