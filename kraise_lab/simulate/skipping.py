"""Runs only some trips of long counted loops, for observers that count work and need no right result.

A loop makes its first trips in a row, then leaps by uneven gaps, and lands on its last trip. Each trip stands
for half of the gap on either side, so work that is constant, or grows evenly, adds up exactly.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kraise_lab.analysis.counting import counted_loops
from kraise_lab.analysis.dependence import Dependence
from kraise_lab.analysis.survey import survey_of
from kraise_lab.ir import Array, Buffer, Op, Program, Region, Space, ops
from kraise_lab.simulate.scheduler import Stop
from kraise_lab.simulate.threads import Pace, Trip, trips_of
from kraise_lab.simulate.values import data_of

_FEWEST_TRIPS, _MANY_TRIPS = 4, 100
_CAUTION = 3
"""So much more effort goes into a loop whose results decide what runs later."""
_WORK = {Space.GLOBAL: 30, Space.SHARED: 10, Space.CONSTANT: 6, Space.LOCAL: 6}


class Skipping:
    def __init__(self, program: Program, effort: float, limit: float) -> None:
        """A batch should take ``effort``, where one arithmetic operation is 1. At ``limit`` the run stops."""
        self._survey, self._effort, self._limit = survey_of(program), effort, limit
        self._counted = {
            loop: counting
            for loop, counting in counted_loops(program).items()
            if loop not in self._survey.polling_loops
        }
        self._sizes: dict[ops.Loop | None, int] = {}
        self._siblings: dict[ops.Loop, int] = {}
        self._measure(None, [program.body])
        self._steers: dict[ops.Loop, bool] = {}
        self._agreed: dict[ops.Loop, int] = {}
        self.work = 0
        self.skipped: set[ops.Loop] = set()

    @property
    def outside_loops(self) -> int:
        return self._sizes[None]

    def _measure(self, loop: ops.Loop | None, regions: Sequence[Region]) -> None:
        own = list(_outside_loops(regions))
        targets = self._survey.targets
        self._sizes[loop] = 4 + sum(
            max((_WORK[buffer.space] for buffer in targets[op]), default=1) if op in targets else 1
            for op in own
        )
        inner = [op for op in own if isinstance(op, ops.Loop)]
        for op in inner:
            self._siblings[op] = len(inner)
            self._measure(op, op.regions)

    def is_idle(self, buffer: Buffer) -> bool:
        """Whether nothing that is counted depends on what it holds."""
        found = [value for op in self._survey.accesses[buffer] for value in op.results]
        return not Dependence(self._survey.graph, found).steers_anything()

    def steers(self, loop: ops.Loop) -> bool:
        """Whether the trips that are left out could change which loops and accesses run, or where."""
        if loop not in self._steers:
            counting, inside = self._counted[loop], list(Region([loop]).walk())
            sources: list[Any] = [param for param in loop.params if param not in counting.counters]
            writes = (op for op in inside if isinstance(op, ops.Store | ops.Atomic))
            sources += [v for op in writes for other in self._survey.neighbours(op) for v in other.results]
            felt = Dependence(self._survey.graph, sources)
            self._steers[loop] = counting.ends_early or any(
                op in felt for op in self._survey.ops if isinstance(op, ops.Access | ops.Loop)
            )
        return self._steers[loop]

    def first(self, loop: ops.Loop, outer: Trip | None) -> Pace:
        around = outer and outer.pace
        room = (around.room / (_FEWEST_TRIPS + 1) if around else self._effort) / self._siblings[loop]
        if outer and outer.loop not in self._counted:
            room /= 1 + outer.number / _FEWEST_TRIPS
        start, self.work = self.work, self.work + self._sizes[loop]
        return Pace(0, 1, around.weight if around else 1, not around or around.unbroken, room, start)

    def advance(self, trip: Trip, values: Any, following: list[Any]) -> Pace:
        """Moves the counters among ``following`` past this trip's gap, and plans the next."""
        loop, pace = trip.loop, trip.pace
        assert pace
        position, gap = pace.position + pace.gap, 1
        trips = self._affordable(trip, pace) if loop in self._counted else 0
        self.work += self._sizes[loop]
        if self.work > self._limit:
            raise Stop(self._why_stopped(trip))
        if trips and (pace.gap > 1 or position >= trips // 2):
            left = self._leap(loop, values, following, pace.gap)
            if position + left > 1.5 * trips:
                # An even gap could keep step with a pattern such as `if k % 8 == 0`.
                uneven = 0.5 + (position + trip.number) * 0.6180339887498949 % 1
                gap = max(min(round(2 * (position + left) / trips * uneven), left - 1), 1)
        if gap > 1:
            self.skipped.add(loop)
        around = trip.outer and trip.outer.pace
        weight = (pace.gap + gap) / 2 * (around.weight if around else 1)
        return Pace(position, gap, weight, pace.unbroken and pace.gap == 1, pace.room, pace.start)

    def _why_stopped(self, trip: Trip) -> str:
        # A counter that moves away from its bound gives no end to leap to.
        runaway = {t.loop for t in trips_of(trip) if t.number > _MANY_TRIPS} - self.skipped
        endless = (t for t in trips_of(trip) if t.loop not in self._counted or t.loop in runaway)
        trips = max((outer.number + 1 for outer in endless), default=0)
        return (
            f"a loop with no known end had made {trips:,} trips"
            if trips
            else "its loops are nested too deeply"
        )

    def _affordable(self, trip: Trip, pace: Pace) -> int:
        loop = trip.loop
        if loop in self._agreed:
            return self._agreed[loop]
        trips = pace.room * (trip.number + 1) / (self.work - pace.start)
        if 2 * trip.number + 2 >= trips and self.steers(loop):
            trips *= _CAUTION
        found = max(int(trips), _FEWEST_TRIPS)
        if not trip.number and any(isinstance(op, ops.GridSync) for op in loop.body.walk()):
            self._agreed[loop] = found  # Every batch must come to it equally often.
        return found

    def _leap(self, loop: ops.Loop, values: Any, following: list[Any], gap: int) -> int:
        """Gives the trips that are left after the gap, for the median of the threads that have any."""
        counting = self._counted[loop]
        places = {counter: loop.params.index(counter) for counter in counting.counters}
        steps = {c: _signed(data_of(following[n]) - data_of(values[c])) for c, n in places.items()}
        terms = counting.distance.items()
        distance = sum(
            factor * (float(v.constant) if v.constant is not None else data_of(values[v]).astype(np.float64))
            for v, factor in terms
        )
        slope = sum(factor * steps[value].astype(np.float64) for value, factor in terms if value in steps)
        ratio = np.nan_to_num(np.divide(-distance, slope), posinf=0, neginf=0).clip(0, 2.0**62)
        left = (np.floor(ratio) + 1 if counting.inclusive else np.ceil(ratio)).astype(np.int64)
        if gap > 1:
            more = np.clip(left, 1, gap) - 1
            for counter, n in places.items():
                following[n] = data_of(following[n]) + (more * steps[counter]).astype(counter.type.dtype)
        remaining = np.atleast_1d(left)[np.atleast_1d(left > gap)]
        middle = len(remaining) // 2
        return int(np.partition(remaining, middle)[middle]) - gap if len(remaining) else 0


def _signed(step: Any) -> Array:
    signed: Array = step.astype(f"i{step.dtype.itemsize}").astype(np.int64)
    return signed


def _outside_loops(regions: Sequence[Region]) -> Iterator[Op]:
    pending = list(regions)
    while pending:
        for op in pending.pop().ops:
            yield op
            pending += () if isinstance(op, ops.Loop) else op.regions
