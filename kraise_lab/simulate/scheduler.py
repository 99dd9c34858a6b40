"""Decides which group runs next.

A group runs until it has to wait. Threads that split at a branch wait for each other where it ends, which
keeps groups large. Only when nothing else can run do some go ahead alone, and then do later blocks start:
that is what lets locks and flags work.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.ir import Array, Space, ops
from kraise_lab.simulate.faults import EndlessFault
from kraise_lab.simulate.groups import Group, Join
from kraise_lab.simulate.repeats import Watch
from kraise_lab.simulate.threads import Batch, Threads

if TYPE_CHECKING:
    from kraise_lab.simulate.machine import Machine

MAX_LIVE_THREADS = 1 << 21


class Stop(Exception):
    """Ends a simulation early. Its text says why."""


class Scheduler:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.ready: list[Group] = []
        self.urgent: list[Group] = []
        """They run next, and cost a seeded schedule no draw."""
        self.batches: list[Batch] = []
        self.progress = 0
        """Grows when threads end or get past a join."""
        self.switches = 0
        """Grows whenever threads that do not belong together may have taken turns."""
        self.endless = False
        self._joins: dict[Join, None] = {}
        self._asleep: list[Group] = []
        self._resting: list[Group] = []
        self._waits_for_blocks = False
        self._tried: set[tuple[int, Watch]] = set()

    def next(self) -> Group | None:
        if self.urgent:
            return self.urgent.pop()
        while not self.ready:
            self._machine.tick()
            self.switches += 1
            if not self._find_work():
                return None
        random = self._machine.random
        return self.ready.pop(-1 if random is None else int(random.integers(len(self.ready))))

    def is_last(self, batch: Batch) -> bool:
        return self.batches == [batch] and not self._machine.blocks_left

    def preempt(self, group: Group) -> bool:
        """Under a seeded schedule, another group may run between any two accesses."""
        assert self._machine.random is not None
        if not self.ready or self._machine.random.random() < 0.5:
            return False
        self.switches += 1
        self.ready.append(group)
        return True

    def wait_at(self, join: Join, positions: Array, results: Sequence[Any]) -> None:
        join.arrivals.append((positions, results))
        if join.missing:
            self._joins[join] = None
        else:
            self._joins.pop(join, None)
            self.ready.append(join.depart())

    def sleep(self, group: Group) -> None:
        """Until the memory that its loop reads changes."""
        self._asleep.append(group)

    def rest(self, group: Group, waits_for_blocks: bool) -> None:
        """Until all others have had a turn."""
        self._resting.append(group)
        self._waits_for_blocks |= waits_for_blocks and _watches_global(group)

    def hang(self, fault: EndlessFault) -> None:
        self.endless = True
        self._machine.fault(fault)

    def end(self, threads: Threads) -> None:
        batch = threads.batch
        for observer in self._machine.observers:
            observer.exit(threads)
        batch.retire(threads.lanes)
        self.progress += 1
        if not batch.living:
            self._close(batch)

    def _close(self, batch: Batch) -> None:
        self.batches.remove(batch)
        self._machine.end_batch(batch)

    def _find_work(self) -> bool:
        machine = self._machine
        if not self.batches:
            return self._start_batch()
        self.ready += machine.barriers.release() + machine.meetings.release()
        if self.ready or self._wake():
            return True
        if self._joins:
            self._send_ahead(max(self._joins, key=lambda join: join.depth))
            return True
        if self._resting:
            self.ready, self._resting = self._resting, []
            self._tried.clear()
            if self._waits_for_blocks and self._live_threads() < MAX_LIVE_THREADS:
                self._start_batch()
            self._waits_for_blocks = False
            return True
        at_grid_sync = any(isinstance(visit.op, ops.GridSync) for visit in machine.barriers.waiting())
        if (
            machine.blocks_left
            and not self.endless
            and (at_grid_sync or any(map(_watches_global, self._asleep)))
        ):
            if self._live_threads() >= MAX_LIVE_THREADS:
                raise Stop(f"more than {MAX_LIVE_THREADS:,} threads wait for each other")
            return self._start_batch()
        if not machine.blocks_left:
            self.ready += machine.barriers.release_grid(self.batches)
        if not self.ready:
            self._resolve_deadlock()
        return True

    def _wake(self) -> bool:
        state = self._whole_state()
        for group in reversed(self._asleep):
            if not group.watch.disturbed or (state, group.watch) in self._tried:
                continue
            if state is not None:
                self._tried.add((state, group.watch))
            self._asleep.remove(group)
            group.watch.remember(group)
            self.ready.append(group)
            return True
        return False

    def _whole_state(self) -> int | None:
        """Groups that write as they spin can wake each other for ever. Then this comes round again."""
        watches = [group.watch for group in self._asleep]
        if not any(watch.restless for watch in watches):
            self._tried.clear()
            return None
        contents = {
            (memory, hash(memory.data.tobytes())) for memory in {m for w in watches for m in w.memories}
        }
        return hash((self.progress, frozenset(contents), frozenset(watch.fingerprint() for watch in watches)))

    def _send_ahead(self, join: Join) -> None:
        del self._joins[join]
        group = join.depart()
        self._machine.meetings.note_departure(join, group.threads)
        self.progress += 1
        self.ready.append(group)

    def _live_threads(self) -> int:
        return sum(batch.population for batch in self.batches)

    def _start_batch(self) -> bool:
        groups = self._machine.start_batch(self._live_threads())
        if groups:
            self.batches.append(groups[0].threads.batch)
            self.ready += groups
        return bool(groups)

    def _resolve_deadlock(self) -> None:
        machine = self._machine
        visits = machine.barriers.waiting() + machine.meetings.waiting()
        waiting = {batch: np.zeros(len(batch.exists), np.bool) for batch in self.batches}
        for visit in visits:
            waiting[visit.threads.batch][visit.threads.lanes] = True
        if machine.meetings.break_deadlock(waiting):
            return
        if not self.endless:
            spinning = [group.watch.fault(group) for group in self._asleep]
            for fault in spinning or [EndlessFault(visit.op, visit.threads) for visit in visits]:
                self.hang(fault)
        self._asleep.clear()
        for batch in list(self.batches):
            self._close(batch)


def _watches_global(group: Group) -> bool:
    return any(memory.space is Space.GLOBAL for memory in group.watch.memories)
