"""One simulation of one launch: its memory, its batches of blocks and its clock."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from kraise_lab.analysis.survey import survey_of
from kraise_lab.ir import Array, ArrayParam, Buffer, Geometry, Op, Program, Region, Space, ops, source_line
from kraise_lab.simulate.barriers import Barriers
from kraise_lab.simulate.clock import CLOCK
from kraise_lab.simulate.code import code_of
from kraise_lab.simulate.faults import Fault, UndefinedFault, Use
from kraise_lab.simulate.groups import Group
from kraise_lab.simulate.meetings import Meetings
from kraise_lab.simulate.memory import Memory, Place, declared_bytes, place_arguments, place_declared
from kraise_lab.simulate.observer import Observer, Setup, Summary
from kraise_lab.simulate.origins import Origins
from kraise_lab.simulate.printing import MAX_PRINTED, format_line
from kraise_lab.simulate.repeats import FIRST_WATCHED_TRIP
from kraise_lab.simulate.scheduler import Scheduler, Stop
from kraise_lab.simulate.skipping import Skipping
from kraise_lab.simulate.threads import LANE_BITS, Batch, Lap, Threads, rank_bits, trips_of
from kraise_lab.simulate.values import Tainted, at, distinct

Instruction: TypeAlias = Callable[["Machine", Group], bool | None]
"""Returns true if the group has stopped: it has ended, or the scheduler now holds it or its parts."""
Progress: TypeAlias = Callable[..., None]
"""Takes the blocks that are done and all the blocks, and in a long loop its ``Lap`` too."""

DEFAULT_BUDGET = 120.0
_BATCH_THREADS = 1 << 16
_SPINNING_BATCH_THREADS = 1 << 10
"""Each handover of a lock costs a trip of every thread that waits for it."""
FIRST_RAMPED_THREADS = 1 << 12
_BATCH_BYTES = 1 << 25
_MAX_BLOCK_BYTES = 1 << 27
_PROGRESS_INTERVAL = 0.2
_SCHEDULED_GROUPS = 12
_SCHEDULED_WAVES = (1, 4, 8, 16)
MOST_PIECES = _SCHEDULED_GROUPS * _SCHEDULED_WAVES[-1]


class Machine:
    def __init__(
        self,
        program: Program,
        geometry: Geometry,
        args: Sequence[Any],
        undefined: Mapping[int, Any] | None = None,
        schedule: int | None = None,
        reach: int | None = None,
        skews: Mapping[int, int] | None = None,
        skipping: Skipping | None = None,
        plain: Program | None = None,
    ) -> None:
        """With ``reach``, the bytes of an array that it may well touch, nothing is printed or kept."""
        self.program = program
        self.geometry = geometry
        self.skipping = skipping
        self._plain = plain
        self.code = code_of(program, plain=plain)
        self.random = None if schedule is None else np.random.default_rng(schedule)
        self.arrays: dict[Buffer, Array] = {}
        self._uniform = dict(self.code.constants)
        fresh, skewed = {}, {}
        for position, (param, arg) in enumerate(zip(program.params, args, strict=True)):
            if isinstance(param, ArrayParam):
                self.arrays[param.buffer] = arg
                if undefined and position in undefined:
                    fresh[param.buffer] = undefined[position]
                if skews and position in skews and not param.exposed:
                    skewed[param.buffer] = skews[position]
            else:
                for (_, value), number in zip(param.fields, param.unpack(arg), strict=True):
                    self._uniform[value] = np.asarray(number, value.type.dtype)[()]
        idle = [buffer for buffer in self.arrays if skipping and skipping.is_idle(buffer)]
        self.globals = place_arguments(self.arrays, survey_of(program).accesses, fresh, skewed, reach, idle)
        """The buffers that all blocks share."""
        self.survey = survey_of(program, self._aliases())
        self._spins = any(self.survey.relevance(loop).reads for loop in self.survey.polling_loops)
        for buffer in program.buffers:
            if buffer not in self.globals and buffer.space in (Space.GLOBAL, Space.CONSTANT):
                self.globals[buffer] = self._declare(buffer, 1)
        self.places: dict[Batch, list[Place]] = {}
        self.origins = Origins()
        self.scheduler, self.barriers, self.meetings = Scheduler(self), Barriers(self), Meetings(self)
        self.entered: set[Region] = {program.body}
        self.judged_trips: dict[ops.Loop, int] = {}
        self.blocks_done = 0
        self.printed: list[str] = []
        self.print_room = MAX_PRINTED if reach is None else 0
        self._clock = CLOCK.get()
        self._blocks_started = 0
        self._running: Group | None = None

    def _aliases(self) -> list[tuple[int, int]]:
        params = enumerate(self.program.params)
        memories = {n: self.globals[p.buffer].memory for n, p in params if isinstance(p, ArrayParam)}
        return [(a, b) for a, b in combinations(memories, 2) if memories[a] is memories[b]]

    def close(self) -> None:
        """Its parts refer back to it, so its arrays would otherwise wait for the garbage collector."""
        vars(self).clear()

    def run(
        self,
        observers: Sequence[Observer] = (),
        budget: float | None = None,
        blocks: Sequence[int] | Array | None = None,
        batch_threads: int | None = None,
        progress: Progress | None = None,
        ramp: bool = False,
        pieces: int = MOST_PIECES,
    ) -> Summary:
        """A seeded schedule cuts the launch into at most so many ``pieces``, which run apart."""
        self._ramp, self._most_groups = ramp, min(pieces, _SCHEDULED_GROUPS)
        self.observers = observers
        if any(type(observer).step is not Observer.step for observer in observers):
            self.code = code_of(self.program, stepping=True, plain=self._plain)
        self._order = None if blocks is None else np.asarray(blocks, np.int64)
        if self.random is not None and self.geometry.blocks <= 1 << 24:
            self._order = self.random.permutation(
                self.geometry.blocks if self._order is None else self._order
            )
        self._blocks = self.geometry.blocks if self._order is None else len(self._order)
        setup = Setup(
            self.program, self.geometry, self.survey, self.arrays, self.globals, self._order, self._uniform
        )
        for observer in observers:
            observer.start(setup, self.tick)
        self._instructions = list(self.code.instructions)
        self._subscribe()
        wishes = [observer.largest_batch or _BATCH_THREADS for observer in observers]
        self._batch_threads = min(batch_threads or min(wishes, default=_BATCH_THREADS), self._largest_batch())
        if self.random is not None:
            # A GPU may finish some blocks before it starts others.
            waves = min(int(self.random.choice(_SCHEDULED_WAVES)), pieces // self._most_groups)
            self._batch_threads = min(
                self._batch_threads, -(-self._blocks // waves) << rank_bits(self.geometry)
            )
        stopped = self._execute(budget, progress)
        return Summary(setup, stopped, self.blocks_done, self.entered, self.origins.ever, self._lap())

    def _subscribe(self) -> None:
        self.watchers = {b: [o for o in self.observers if o.watches(b)] for b in self.program.buffers}
        self.followers = [observer for observer in self.observers if observer.follows]
        self.tells_values = any(observer.wants_values or observer.follows for observer in self.observers)
        if self.followers:
            self._instructions[:] = self.code.followed

    def _execute(self, budget: float | None, progress: Progress | None) -> str:
        """Gives the reason why it stopped early, or nothing."""
        if self._bytes_per_lane() * (1 << rank_bits(self.geometry)) > _MAX_BLOCK_BYTES:
            return (
                f"one block's local arrays take more than the {_MAX_BLOCK_BYTES >> 20} MB that are simulated"
            )
        _keep_freed_memory()
        self._budget = DEFAULT_BUDGET if budget is None else budget
        self._progress = progress
        self._deadline = self._clock() + self._budget
        self._alarm = min(self._deadline, self._clock() + _PROGRESS_INTERVAL)
        instructions = self._instructions
        try:
            # The processor's own flags cost nothing until one is raised.
            with np.errstate(all="call" if self.observers else "ignore", under="ignore", call=self._flagged):
                while group := self.scheduler.next():
                    self._running = group
                    while True:
                        group.counter += 1
                        if instructions[group.counter - 1](self, group):
                            break
        except Stop as stop:
            return str(stop)
        except MemoryError:
            return "there is not enough memory to simulate this launch"
        return ""

    def _lap(self) -> Lap | None:
        """Of the loop that the running threads have gone round most often, if that is long."""
        trips = trips_of(self._running.threads.trip if self._running and self.scheduler.batches else None)
        trip = max(trips, key=lambda trip: trip.number, default=None)
        line = trip and source_line(trip.loop.span, self.program)
        return Lap(line, trip.number) if trip and line and trip.number >= FIRST_WATCHED_TRIP else None

    def tick(self) -> None:
        """Called often enough to keep to the budget."""
        now = self._clock()
        if now >= self._alarm:
            if now >= self._deadline and (self.blocks_left or self.scheduler.batches):
                raise Stop(f"the budget of {self._budget:g} s ran out")
            self._alarm = min(self._deadline, now + _PROGRESS_INTERVAL)
            if self._progress:
                self._progress(self.blocks_done, self._blocks, *filter(None, [self._lap()]))

    # Batches

    @property
    def blocks_left(self) -> int:
        return self._blocks - self._blocks_started

    def _bytes_per_lane(self) -> float:
        sharers = {Space.LOCAL: 1, Space.SHARED: 1 << rank_bits(self.geometry)}
        return sum(
            declared_bytes(b, self.geometry) / sharers[b.space]
            for b in self.program.buffers
            if b.space in sharers
        )

    def _largest_batch(self) -> int:
        wanted = _SPINNING_BATCH_THREADS if self._spins else _BATCH_THREADS
        length = len((survey_of(self._plain) if self._plain else self.survey).ops)
        return min(wanted, int(_BATCH_BYTES / (1 + self._bytes_per_lane() + length // 4)))

    def start_batch(self, live_threads: int) -> list[Group]:
        """The groups of the next blocks, if any are left. Batches grow while earlier ones wait for them."""
        shift, threads = rank_bits(self.geometry), self._batch_threads
        if self._ramp:
            threads = min(threads, max(4 * self._blocks_started << shift, FIRST_RAMPED_THREADS))
        count = min(max(max(threads, live_threads) >> shift, 1), self.blocks_left)
        if not count:
            return []
        if self._spins and self.survey.orders_memory and count == self.blocks_left > 1:
            count -= 1  # The last block comes late, which shows a wait that lets the others go too soon.
        first, self._blocks_started = self._blocks_started, self._blocks_started + count
        blocks = (
            np.arange(first, first + count) if self._order is None else self._order[first : first + count]
        )
        batch = Batch(self.geometry, blocks, first)
        if not batch.population:
            self.blocks_done += count
            return self.start_batch(live_threads)
        self.places[batch] = [
            self.globals.get(b) or self._declare(b, count if b.space is Space.SHARED else len(batch.exists))
            for b in self.program.buffers
        ]
        for observer in self.observers:
            observer.begin(batch)
        return [Group(Threads(batch, lanes, None), dict(self._uniform)) for lanes in self._deal(batch.lanes)]

    def _deal(self, lanes: Array) -> list[Array]:
        """A seeded schedule deals the threads into groups that run apart."""
        if self.random is None:
            return [lanes]
        # What activemask gives would otherwise depend on the seed.
        units = lanes >> LANE_BITS if any(isinstance(op, ops.ActiveMask) for op in self.survey.ops) else lanes
        count = int(self.random.integers(2, self._most_groups + 1))
        hands = self.random.integers(count, size=int(units[-1]) + 1).take(units)
        return [lanes[hands == hand] for hand in distinct(hands)]

    def _declare(self, buffer: Buffer, copies: int) -> Place:
        size = declared_bytes(buffer, self.geometry)
        place = place_declared(buffer, size, self.survey.accesses[buffer], copies)
        if self.skipping:  # What the missing trips would have written must not stop an access.
            place.memory.undefined.origins = None
        return place

    def end_batch(self, batch: Batch) -> None:
        for observer in self.observers:
            observer.end(batch)
        del self.places[batch]
        self.meetings.end(batch)
        self.barriers.end(batch)
        self.blocks_done += len(batch.blocks)
        if not self.places:
            self.origins.clear()

    # Services for instructions

    def extent(self, op: ops.Extent) -> int:
        array = self.arrays.get(op.buffer)
        return self.geometry.shared_bytes if array is None else int(array.shape[op.axis])

    def fault(self, fault: Fault) -> None:
        for observer in self.observers:
            observer.fault(fault)

    def _flagged(self, problem: str, flags: int) -> None:
        op = self.code.ops.get(self._running.counter - 1) if self._running else None
        if self._running and isinstance(op, ops.Apply | ops.Atomic) and op.result.type.is_float:
            self.overflow(op, self._running)

    def overflow(self, op: Op, group: Group) -> None:
        for observer in self.observers:
            observer.overflow(op, group.threads, group.values)
        if sum(observer.follows for observer in self.observers) > len(self.followers):
            self._subscribe()

    def use(self, item: Any, op: Op, threads: Threads, use: Use) -> Any:
        """The data of a value that must be defined here."""
        if type(item) is not Tainted:
            return item
        if self.observers:
            numbers = self.origins.number_unread(op, threads, item.origin)
            for origin, position, users in self.origins.trace(numbers):
                self.fault(UndefinedFault(op, threads[users], use, origin, position))
        return item.data

    def print(self, format: str, args: Sequence[Any], threads: int) -> None:
        for position in range(threads):
            if self.print_room <= 0:
                return
            self.printed.append(format_line(format, [at(arg, position) for arg in args]))
            self.print_room -= max(len(self.printed[-1]), 1)

    def memories(self, op: ops.Access, batch: Batch) -> list[Memory]:
        return [place.memory for place in self.places[batch] if place.buffer in self.survey.targets[op]]


@cache
def _keep_freed_memory() -> None:
    """Until it has freed one large block, glibc hands a batch's arrays back to the system after each use.

    The page faults that follow can double the time of a check. Elsewhere this does nothing.
    """
    np.empty(1 << 24, np.uint8)
