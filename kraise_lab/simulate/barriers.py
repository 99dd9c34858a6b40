"""Block barriers and grid syncs: who may pass, and who is missing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.ir import Array, Op, ops
from kraise_lab.simulate.faults import BarrierFault
from kraise_lab.simulate.groups import Group, split_between
from kraise_lab.simulate.threads import Batch, Threads, Trip, Visit, trips_of
from kraise_lab.simulate.values import data_of, distinct, split, spread, taint
from kraise_lab.simulate.warps import Exchange

if TYPE_CHECKING:
    from kraise_lab.simulate.machine import Machine


@dataclass(slots=True, eq=False)
class _Wait:
    op: ops.Barrier | ops.GridSync
    group: Group
    counts: Array
    """How many threads of each block."""

    @property
    def moment(self) -> tuple[Op, tuple[int, ...]]:
        return self.op, tuple(trip.number for trip in trips_of(self.group.threads.trip))

    def part(self, blocks: Array) -> _Wait | None:
        counts = self.counts * blocks
        if (counts == self.counts).all():
            return self
        positions = blocks.take(self.group.threads.slots).nonzero()[0]
        return _Wait(self.op, self.group.part(positions), counts) if len(positions) else None


class Barriers:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._waits: dict[Batch, list[_Wait]] = {}
        self._exits_told: dict[Batch, set[tuple[Op, int]]] = {}
        self._work: dict[Batch, tuple[Array, list[tuple[Op, Trip | None]]]] = {}
        """For each lane, which of the list it did last while other threads were elsewhere."""
        regions, body = machine.survey.graph.regions, machine.program.body
        self.avoidable = any(
            isinstance(op, ops.Barrier | ops.GridSync) and regions[op] is not body
            for op in machine.survey.ops
        )

    def waiting(self) -> list[Visit]:
        return [Visit(wait.op, wait.group.threads) for waits in self._waits.values() for wait in waits]

    def end(self, batch: Batch) -> None:
        self._waits.pop(batch, None)
        self._exits_told.pop(batch, None)
        self._work.pop(batch, None)

    def note_work(self, op: Op, threads: Threads) -> None:
        """Threads do something that shows outside them."""
        batch = threads.batch
        if len(threads) < batch.living:
            if batch not in self._work:
                self._work[batch] = np.full(len(batch.exists), -1, np.int32), []
            latest, done = self._work[batch]
            latest[threads.lanes] = len(done)
            done.append((op, threads.trip))

    def _work_after(self, wait: _Wait, lanes: Array) -> Op | None:
        """What any of these lanes has done that comes after the barrier in the order of the program."""
        position = self._machine.survey.position

        def moment(op: Op, trip: Trip | None) -> list[int]:
            return [
                *(n for outer in trips_of(trip) for n in (position[outer.loop], outer.number)),
                position[op],
            ]

        if (batch := wait.group.threads.batch) not in self._work:
            return None
        latest, done = self._work[batch]
        last = (done[number] for number in distinct(latest[lanes]).tolist() if number >= 0)
        return next(
            (op for op, trip in last if moment(op, trip) > moment(wait.op, wait.group.threads.trip)), None
        )

    def arrive(self, op: ops.Barrier | ops.GridSync, group: Group) -> bool:
        """Whether the group has to wait."""
        batch, lanes = group.threads.batch, group.threads.lanes
        everyone = len(lanes) == batch.living
        wait = _Wait(op, group, batch.living_per_block if everyone else batch.count(lanes))
        if isinstance(op, ops.Barrier):
            if everyone or ((wait.counts == 0) | (wait.counts == batch.living_per_block)).all():
                self._pass([wait], wait.counts)
                return False
        elif everyone and self._machine.scheduler.is_last(batch):
            self._meet_grid([wait], [batch])
            self._pass([wait], wait.counts)
            return False
        self._waits.setdefault(batch, []).append(wait)
        return True

    def release(self) -> list[Group]:
        """The groups that may now go on, as all living threads of their blocks are waiting."""
        released: list[_Wait] = []
        for batch, waits in list(self._waits.items()):
            counts = np.array([wait.counts for wait in waits])
            at_barrier = counts[[isinstance(wait.op, ops.Barrier) for wait in waits]].sum(0)
            complete = (counts.sum(0) == batch.living_per_block) & (at_barrier > 0)
            if not complete.any():
                continue
            self._check_divergence(waits, complete)
            going: list[_Wait] = []
            staying: list[_Wait] = []
            for wait in waits:
                leaves = complete & isinstance(wait.op, ops.Barrier)
                going += filter(None, [wait.part(leaves)])
                staying += filter(None, [wait.part(~leaves)])
            self._waits[batch] = staying
            if not staying:
                del self._waits[batch]
            self._pass(going, at_barrier * complete)
            released += going
        return [wait.group for wait in released]

    def release_grid(self, batches: Sequence[Batch]) -> list[Group]:
        """``batches`` are all that have not ended, and no more will start."""
        everyone = [wait for waits in self._waits.values() for wait in waits]
        waiting = sum(len(wait.group.threads) for wait in everyone if isinstance(wait.op, ops.GridSync))
        if not waiting or waiting < sum(batch.living for batch in batches):
            return []
        self._meet_grid(everyone, batches)
        for batch, waits in self._waits.items():
            self._check_divergence(waits, batch.living_per_block > 0)
            self._pass(waits, batch.living_per_block)
        self._waits.clear()
        return [wait.group for wait in everyone]

    def _meet_grid(self, waits: Sequence[_Wait], batches: Sequence[Batch]) -> None:
        wait, voters = waits[0], [wait for wait in waits if wait.op.predicate]
        unanimous = np.bool(all(data_of(w.group.values[w.op.operands[0]]).all() for w in voters))
        for voter in voters:
            voter.group.values[voter.op.result] = unanimous
        ended = self._machine.blocks_done + sum(int((batch.living_per_block == 0).sum()) for batch in batches)
        if ended:
            threads = wait.group.threads
            visit = Visit(wait.op, threads[threads.slots == threads.slots[0]])
            self._machine.fault(
                BarrierFault(wait.op, visit.threads, (visit,), np.zeros(0, np.intp), None, ended)
            )
        for observer in self._machine.observers:
            observer.grid_sync()

    def _pass(self, waits: Sequence[_Wait], counts: Array) -> None:
        batch = waits[0].group.threads.batch
        if batch.living < batch.population:
            self._check_exits(waits, counts)
        if voters := [wait for wait in waits if wait.op.results and isinstance(wait.op, ops.Barrier)]:
            _count_votes(voters, counts)
        if self._machine.tells_values:
            votes = [Exchange.of_vote(w.op, w.group) for w in voters if isinstance(w.op, ops.Barrier)]
            for observer in self._machine.observers:
                observer.gather([Visit(wait.op, wait.group.threads) for wait in waits], votes)
        for wait in waits:
            for observer in self._machine.observers:
                observer.barrier(Visit(wait.op, wait.group.threads), wait.counts.nonzero()[0])

    def _check_divergence(self, waits: Sequence[_Wait], complete: Array) -> None:
        present: dict[Any, Array] = {}
        for wait in waits:
            present[wait.moment] = present.get(wait.moment, False) | (wait.counts > 0)
        if len(present) > 1:
            self._report(waits, complete & (sum(present.values()) > 1))

    def _check_exits(self, waits: Sequence[_Wait], counts: Array) -> None:
        batch = waits[0].group.threads.batch
        key, told = (waits[0].op, batch.living), self._exits_told.setdefault(batch, set())
        if key in told or any(wait.moment != waits[0].moment for wait in waits):
            return
        faulty = (counts > 0) & (batch.living_per_block < batch.population_per_block)
        ended = (batch.per_block(batch.exists & ~batch.alive) & faulty[:, None]).ravel().nonzero()[0]
        if later := self._work_after(waits[0], ended):
            latest, done = self._work[batch]
            numbers = [number for number, (op, _) in enumerate(done) if op is later]
            faulty = batch.count(ended[np.isin(latest[ended], numbers)]) > 0
        if self._report(waits, faulty, later):
            told.add(key)

    def _report(self, waits: Sequence[_Wait], faulty: Array, later: Op | None = None) -> bool:
        if not faulty.any():
            return False
        batch, slot = waits[0].group.threads.batch, int(faulty.argmax())
        here = [wait for wait in waits if wait.counts[slot]]
        visits = tuple(Visit(w.op, w.group.threads[w.group.threads.slots == slot]) for w in here)
        exited = (batch.per_block(batch.exists)[slot] & ~batch.per_block(batch.alive)[slot]).nonzero()[0]
        other = next((n for n, wait in enumerate(here) if wait.moment != here[0].moment), None)
        if other is None:
            joins = [split_between(here[0].group, (slot << batch.shift) + int(exited[0]))]
        else:
            joins = [
                split_between(here[a].group, visits[b].threads.lanes[0]) for a, b in ((0, other), (other, 0))
            ]
        deepest = max(filter(None, joins), key=lambda join: join.depth, default=None)
        cause = deepest.op if deepest else None
        self._machine.fault(
            BarrierFault(here[0].op, visits[0].threads, visits, exited, cause, int(faulty.sum()), later)
        )
        return True


def _count_votes(waits: Sequence[_Wait], counts: Array) -> None:
    votes, undefined = np.zeros(len(counts), np.int32), np.zeros(len(counts), np.int32)
    for wait in waits:
        threads = wait.group.threads
        predicate, origins = split(wait.group.values[wait.op.operands[0]])
        votes += threads.batch.count(threads.lanes[spread(predicate, len(threads))])
        if origins is not None:
            origins = spread(origins, len(threads))
            undefined[threads.slots[origins != 0]] = origins[origins != 0]
    for wait in waits:
        assert isinstance(wait.op, ops.Barrier)
        results = {"and": votes == counts, "or": votes > 0}.get(wait.op.kind, votes)
        slots = wait.group.threads.slots
        wait.group.values[wait.op.result] = taint(results.take(slots), undefined.take(slots))
