"""Cuts what one block does into steps.

Between two barriers, warps may run far apart. So that a round of shuffles is one step all the same, several
stretches stay open, and each thread is in one of them. No thread's own order changes, and nor does that of
two accesses to a byte of shared memory of which one writes. The steps are thus an equivalent execution.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kraise_lab.check.timeline import Ending, Event, Moment, Selection, Step, TracedAccess
from kraise_lab.check.tracing import events
from kraise_lab.check.tracing.arrays import Arrays, Contents, SharedMemory, Watched
from kraise_lab.check.witness import Iteration
from kraise_lab.check.words import iterations_of
from kraise_lab.ir import Array, Buffer, Geometry, Op, Program, Space, ops, source_line
from kraise_lab.simulate import Access, Batch, Observer, Threads, Visit, trips_of
from kraise_lab.simulate.faults import Fault
from kraise_lab.simulate.observer import Storing
from kraise_lab.simulate.warps import Exchange

_MOST_OPEN = 64
_MOST_TOUCHES_A_STEP = 1 << 18
_ALWAYS_KEPT = 4
"""Of each operation's writes and failures in a step, so that those after a long loop are among them."""
_OBJECT_BYTES = 700
"""About what an event or a step takes, apart from its arrays' items."""
_NOBODY = np.empty(0, np.intp)
_NEVER = np.iinfo(np.int64).max


class Finished(Exception):
    """Ends the simulation, as the block has no more to show."""


@dataclass(eq=False)
class _Stretch:
    """Accesses, and then perhaps an exchange. Each of the two is a step."""

    serial: int
    active: Array
    events: list[Event] = field(default_factory=list)
    count: int = 0
    counts: Counter[tuple[Op, bool]] = field(default_factory=Counter)
    lost_writes: set[str] = field(default_factory=set)
    touches: int = 0
    size: int = 0
    iterations: tuple[Iteration, ...] | None = None
    """Those that all of its accesses have in common."""
    changes: dict[Buffer, Contents] = field(default_factory=dict)
    closer: Visit | None = None
    other_lines: tuple[int, ...] = ()
    moment: Hashable = None
    parts: list[list[Array]] = field(default_factory=list)


class Recorder(Observer):
    """``keep`` gets each step, and how many bytes it adds."""

    wants_values = True

    def __init__(
        self,
        program: Program,
        geometry: Geometry,
        block: int,
        arrays: Arrays,
        keep: Callable[[Step, int], None],
        most_accesses: int,
    ) -> None:
        self._program, self._block, self._arrays = program, block, arrays
        self._keep, self._most_accesses = keep, most_accesses
        self.exists = np.zeros(geometry.threads_per_block, np.bool)
        self.incomplete = ""
        self.sought: Moment | None = None
        self.found: int | None = None
        """The position of the step that holds what is sought."""
        self.selecting: tuple[int, Selection] | None = None
        """The serial number of a step, and what is to be offered all its events."""
        self._batch: Batch | None = None
        self._slot = self._position = self._round = 0
        self._open: list[_Stretch] = []
        self._first = 0
        """The serial number of the first open stretch."""
        self._at = np.zeros(len(self.exists), np.int64)
        """The stretch that each thread is in."""
        self._last = np.full(len(self.exists), -1)
        """The stretch in which each thread ended."""
        self._found_in: tuple[int, bool] | None = None
        self._contents: dict[Buffer, Contents] = {}
        self._latest: dict[Buffer, Array] = {}
        """For each byte of shared memory, the last stretch that wrote it and the last that touched it."""
        self._before: dict[Op, TracedAccess] = {}

    def stop(self, reason: str) -> None:
        self.incomplete = reason
        self._close_all("end", None)

    # Events

    def begin(self, batch: Batch) -> None:
        if self._block in batch.blocks:
            self._batch, self._slot = batch, int((batch.blocks == self._block).argmax())
            self.exists = batch.per_block(batch.exists)[self._slot, : len(self.exists)].copy()
            self._last[self.exists] = _NEVER

    def end(self, batch: Batch) -> None:
        if batch is self._batch:
            self.stop("its threads wait or spin for ever")
            raise Finished

    def exit(self, threads: Threads) -> None:
        if len(ours := self._ours(threads)):
            ranks = threads.ranks[ours]
            self._last[ranks] = self._at[ranks].max()
            if self._last.max() < _NEVER:
                self.stop("")
                raise Finished

    def watches(self, buffer: Buffer) -> bool:
        return buffer.space is not Space.LOCAL

    def access(self, access: Access) -> None:
        if not len(ours := self._ours(access.threads)):
            return
        op, watched = access.op, self._arrays.watched(access.op, access.buffer)
        if isinstance(access.detail, Storing) and access.detail.order is not None:
            ours = access.detail.order[np.isin(access.detail.order, ours)]
        ranks, offsets = access.threads.ranks[ours], access.offsets[ours] - access.start
        moved = None
        if access.buffer.space is Space.SHARED:
            moved = None if isinstance(op, ops.Load) else events.Moved.of(access, ours)
            stretch = self._touch_shared(watched, ranks, offsets, access.width, moved)
        else:
            stretch = self._enter(ranks)
        if self._admit(stretch, op, access.threads, ranks):
            moved = moved or events.Moved.of(access, ours)
            traced = events.traced_access(op, self._line(op), watched, ranks, offsets, moved)
            self._add(stretch, self._sharing(op, traced, stretch))
        elif not isinstance(op, ops.Load):
            stretch.lost_writes.add(watched.array.name)

    def fault(self, fault: Fault) -> None:
        if len(ours := self._ours(fault.threads)):
            ranks = fault.threads.ranks[ours]
            if refusal := events.refusal(fault, ours, self._line(fault.op), self._arrays):
                if self._admit(stretch := self._enter(ranks), fault.op, fault.threads, ranks, fails=True):
                    self._add(stretch, refusal)
            elif not isinstance(fault.op, ops.WarpOp):
                self._notice(fault.op, fault.threads, ranks, int(self._at[ranks].max()))

    def gather(self, visits: Sequence[Visit], votes: Sequence[Exchange]) -> None:
        if not (ours := self._visitors(visits)):
            return
        stretch, votes = self._final(), [vote for vote in votes if len(self._ours(vote.threads))]
        for visit, ranks in ours:
            self._notice(visit.op, visit.threads, ranks, stretch.serial)
        visit = Visit(votes[0].op, votes[0].threads) if votes else ours[0][0]
        lines = {self._line(other.op) for other, _ in ours} - {self._line(visit.op)}
        stretch.other_lines = tuple(sorted(filter(None, lines)))
        stretch.parts = [events.exchange_columns(vote, self._ours(vote.threads)) for vote in votes]
        self._close_all("grid-sync" if isinstance(visit.op, ops.GridSync) else "barrier", visit)

    def warp_sync(self, visits: Sequence[Visit], warps: Array, masks: Array) -> None:
        self._meet(visits)
        self._close_those_behind()

    def exchange(self, parties: Sequence[Exchange]) -> None:
        if stretch := self._meet([Visit(party.op, party.threads) for party in parties]):
            stretch.parts += [events.exchange_columns(party, self._ours(party.threads)) for party in parties]
            self._close_those_behind()

    # Stretches

    def _ours(self, threads: Threads) -> Array:
        """The positions of the block's threads among these."""
        return (threads.slots == self._slot).nonzero()[0] if threads.batch is self._batch else _NOBODY

    def _visitors(self, visits: Sequence[Visit]) -> list[tuple[Visit, Array]]:
        """The visits that the block's threads have a part in, with the ranks of those."""
        return [(v, v.threads.ranks[found]) for v in visits if len(found := self._ours(v.threads))]

    def _line(self, op: Op) -> int | None:
        return source_line(op.span, self._program)

    def _stretch(self, serial: int) -> _Stretch:
        while serial >= self._first + len(self._open):
            self._open.append(_Stretch(self._first + len(self._open), np.zeros_like(self.exists)))
        return self._open[serial - self._first]

    def _final(self) -> _Stretch:
        """The stretch after every warp operation so far."""
        is_unclosed = bool(self._open) and self._open[-1].closer is None
        return self._stretch(self._first + len(self._open) - is_unclosed)

    def _enter(self, ranks: Array, earliest: int = 0) -> _Stretch:
        serial = max(int(self._at[ranks].max()), earliest, self._first)
        self._at[ranks] = serial
        return self._stretch(serial)

    def _touch_shared(
        self, watched: Watched, ranks: Array, offsets: Array, width: int, moved: events.Moved | None
    ) -> _Stretch:
        """``moved`` is what is written, if anything is."""
        buffer, size = watched.buffer, self._arrays.size_of(watched.buffer)
        if moved is None and not watched.flag and not (self._open and self._open[0].closer):
            return self._enter(ranks)
        places = (offsets[:, None] + np.arange(width)).ravel()
        if self._open and self._open[0].closer:
            if buffer not in self._latest:
                self._latest[buffer] = np.zeros((2, size), np.int64)
            written, touched = self._latest[buffer]
            stretch = self._enter(ranks, int((touched if moved else written)[places].max()))
            touched[places] = np.maximum(touched[places], stretch.serial)
            written[places if moved else _NOBODY] = stretch.serial
        else:
            stretch = self._enter(ranks)
        if buffer not in stretch.changes:
            stretch.changes[buffer] = Contents.blank(size)
        if moved is None:
            stretch.changes[buffer].flags[places] |= watched.flag
        else:
            data = moved.values if moved.after is None else moved.after
            undefined = False if moved.undefined is None else moved.undefined.repeat(data.itemsize)
            stretch.changes[buffer].write(places, data.ravel().view(np.uint8), undefined, watched.flag)
        return stretch

    def _admit(self, stretch: _Stretch, op: Op, threads: Threads, ranks: Array, fails: bool = False) -> bool:
        """Counts an access, and says whether anybody wants its details."""
        stretch.active[ranks] = True
        stretch.count += 1
        self._notice(op, threads, ranks, stretch.serial)
        if stretch.iterations != ():
            own = iterations_of(op, threads.trip)
            pairs = [*zip(stretch.iterations or own, own, strict=False)]
            stretch.iterations = own[: next((n for n, (a, b) in enumerate(pairs) if a != b), len(pairs))]
        if self.selecting:
            return stretch.serial == self.selecting[0]
        stretch.counts[op, fails] += 1
        has_room = stretch.count <= self._most_accesses and stretch.touches < _MOST_TOUCHES_A_STEP
        return has_room or (
            stretch.counts[op, fails] <= _ALWAYS_KEPT and (fails or not isinstance(op, ops.Load))
        )

    def _add(self, stretch: _Stretch, event: Event) -> None:
        if self.selecting:
            self.selecting[1].offer(event)
        else:
            stretch.events.append(event)
            stretch.touches += len(event.threads)
            stretch.size += _OBJECT_BYTES

    def _sharing(self, op: Op, access: TracedAccess, stretch: _Stretch) -> TracedAccess:
        """A loop's trips mostly have the same threads, and often the same elements. Those are held once."""
        before, same = self._before.get(op), {}
        for name, held in vars(access).items():
            if isinstance(held, np.ndarray):
                earlier = getattr(before, name) if name in ("threads", "elements") and before else None
                if earlier is not None and earlier.tobytes() == held.tobytes():
                    same[name] = earlier
                else:
                    stretch.size += held.nbytes
        self._before[op] = replace(access, **same)
        return self._before[op]

    def _meet(self, visits: Sequence[Visit]) -> _Stretch | None:
        """The stretch that these threads end here. Other warps may have ended it here before them."""
        if not (ours := self._visitors(visits)):
            return None
        visit, ranks = ours[0][0], np.concatenate([ranks for _, ranks in ours])
        moment = visit.op, *(trip.number for trip in trips_of(visit.threads.trip))
        later = self._open[self._enter(ranks).serial - self._first :]
        stretch = next((s for s in later if s.moment == moment), None) or self._final()
        stretch.closer, stretch.moment = visit, moment
        self._at[ranks] = stretch.serial + 1
        for other, its_ranks in ours:
            self._notice(other.op, other.threads, its_ranks, stretch.serial)
        return stretch

    def _notice(self, op: Op, threads: Threads, ranks: Array, serial: int) -> None:
        sought = self.sought
        if self._found_in or sought is None or op.span.user != sought.span or sought.rank not in ranks:
            return
        if [i.number for i in iterations_of(op, threads.trip)] == [i.number for i in sought.iterations]:
            self._found_in = max(serial, self._first), isinstance(op, ops.WarpOp)

    # Steps

    def _close_those_behind(self) -> None:
        slowest = self._at.min(where=self._last == _NEVER, initial=_NEVER)
        while self._open and self._open[0].closer and (self._first < slowest or len(self._open) > _MOST_OPEN):
            self._close(None, None)

    def _close_all(self, ending: Ending, visit: Visit | None) -> None:
        self._final()
        while len(self._open) > 1:
            self._close(None, None)
        self._close(ending, visit)
        self._at[:] = self._first

    def _close(self, ending: Ending | None, visit: Visit | None) -> None:
        """Makes steps of the first open stretch. With no ``ending``, a warp operation ends it."""
        stretch = self._open.pop(0)
        self._first += 1
        visit, size = visit or stretch.closer, stretch.size + _OBJECT_BYTES + 2 * len(self.exists)
        for buffer, changes in stretch.changes.items():
            old = self._contents.get(buffer) or Contents.blank(len(changes.data))
            new = old.after(changes)
            size += new.data.nbytes * (new.data is not old.data) + new.flags.nbytes * (
                new.flags is not old.flags
            )
            self._contents = self._contents | {buffer: new}
        around = iterations_of(visit.op, visit.threads.trip) if visit else ()
        step = Step(
            tuple(stretch.events),
            SharedMemory(self._arrays, self._contents),
            stretch.active,
            self._last >= stretch.serial,
            ending or ("exchange" if stretch.parts else "syncwarp"),
            self._line(visit.op) if visit else None,
            _variables(around if stretch.iterations is None else stretch.iterations),
            stretch.count - len(stretch.events),
            frozenset(stretch.lost_writes),
            other_lines=stretch.other_lines,
            serial=stretch.serial,
        )
        if self._found_in and self._found_in[0] == stretch.serial and self.found is None:
            self.found = self._position + bool(self._found_in[1] and stretch.count and stretch.parts)
        if stretch.count or (ending and not stretch.parts):
            self._round = 0
            self._emit(step, size)
        if stretch.parts and visit:
            self._round += 1
            exchange = events.traced_exchange(visit.op, self._round, stretch.parts)
            active = np.zeros_like(self.exists)
            active[exchange.threads] = True
            step = replace(step, events=(), omitted=0, active=active, variables=_variables(around))
            size = 3 * _OBJECT_BYTES + sum(column.nbytes for part in stretch.parts for column in part)
            self._emit(replace(step, exchange=exchange), size)

    def _emit(self, step: Step, size: int) -> None:
        self._position += 1
        self._keep(step, size)


def _variables(iterations: Sequence[Iteration]) -> dict[str, int]:
    return {name: value for iteration in iterations for name, value in iteration.variables}
