"""Notes one thread's records and statements, and leaves making sense of them for later."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.check.tracing.recorder import Finished
from kraise_lab.check.watching import stored
from kraise_lab.check.watching.addresses import Addresses
from kraise_lab.check.watching.history import History, Trail
from kraise_lab.check.watching.mishaps import mishap
from kraise_lab.check.watching.values import UNDEFINED
from kraise_lab.ir import Array, Buffer, ops
from kraise_lab.ir.forms import Stored
from kraise_lab.simulate import Batch, Observer, Setup, Threads, Trip, faults
from kraise_lab.simulate.memory import Place
from kraise_lab.simulate.values import at

MOST_STEPS = 1_000_000


class OfOneBlock(Observer):
    spoils_failed_reads = True

    def __init__(self, block: int) -> None:
        self._block = block
        self.batch: Batch | None = None
        self.first = 0
        """The lane of the block's first thread."""

    def watches(self, buffer: Buffer) -> bool:
        return False

    def begin(self, batch: Batch) -> None:
        if len(slots := np.flatnonzero(batch.blocks == self._block)):
            self.batch, self.first = batch, int(slots[0]) << batch.shift

    def end(self, batch: Batch) -> None:
        if batch is self.batch:
            raise Finished


@dataclass(slots=True, eq=False)
class _InMemory:
    op: ops.Record
    address: Any
    recorded: int
    window: stored.Window | None = None
    version: int = -1
    snapshot: stored.Snapshot | None = None


class Follower(OfOneBlock):
    def __init__(self, block: int, rank: int) -> None:
        super().__init__(block)
        self._rank = rank
        self.history = History()
        self.statements: list[ops.Statement] = []
        self.times: list[int] = []
        self.trips: list[Trip | None] = []
        self.mishaps: dict[int, str] = {}
        """The first thing to go wrong in a step."""
        self.has_ended = self.is_full = False
        self.stuck: faults.EndlessFault | None = None
        self._time = 0
        self._trails: dict[ops.Record, Trail] = {}
        self._in_memory: dict[ops.Name, dict[str, _InMemory]] = {}
        self._scopes: dict[ops.Name | None, list[ops.Name]] = {}
        self._lanes: Array | None = None
        self._position = -1

    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        self.addresses = Addresses(setup)
        records = (op for op in setup.survey.ops if isinstance(op, ops.Record))
        self._ever_stored = {op.variable for op in records if isinstance(op.form, Stored)}

    def _find(self, threads: Threads) -> int:
        """The thread's position among these, or -1. A group keeps its lanes for many operations."""
        self._lanes, self._position = threads.lanes, -1
        if threads.batch is self.batch:
            position = int(threads.lanes.searchsorted(self.first + self._rank))
            if position < len(threads.lanes) and threads.lanes[position] == self.first + self._rank:
                self._position = position
        return self._position

    def record(self, op: ops.Record, threads: Threads, held: Any, defined: Any) -> None:
        position = self._position if threads.lanes is self._lanes else self._find(threads)
        if position < 0:
            return
        if defined is not np.True_ and not at(defined, position):
            held = UNDEFINED
        elif type(held) is np.ndarray:
            held = held[position]
        elif type(held) is tuple:
            held = tuple([at(part, position) for part in held])
        if op.variable in self._ever_stored:
            parts = self._in_memory.setdefault(op.variable, {})
            parts.pop(op.path, None) if op.path else parts.clear()
            if isinstance(op.form, Stored):
                parts[op.path] = _InMemory(op, held, self._time + 1)
                held = self._time + 1, None
        self._note(op, held)

    def _note(self, op: ops.Record, held: Any) -> None:
        trail = self._trails.get(op) or self._trails.setdefault(op, self.history.trail(op))
        self._time += 1
        trail.times.append(self._time)
        trail.ops.append(op)
        trail.held.append(held)

    def statement(self, op: ops.Statement, threads: Threads, places: Sequence[Place]) -> None:
        if (self._position if threads.lanes is self._lanes else self._find(threads)) < 0:
            return
        if len(self.statements) == MOST_STEPS:
            self.is_full = True
            raise Finished
        if self._in_memory:
            self._look_at_memory(op.scope, threads.batch, places)
        self.statements.append(op)
        self.times.append(self._time)
        self.trips.append(threads.trip)

    def _look_at_memory(self, scope: ops.Name | None, batch: Batch, places: Sequence[Place]) -> None:
        if scope not in self._scopes:
            self._scopes[scope] = [n for n in (scope.visible() if scope else ()) if n in self._ever_stored]
        for name in self._scopes[scope]:
            for item in self._in_memory.get(name, {}).values():
                if item.window is None:
                    assert isinstance(item.op.form, Stored)
                    lane, extent = self.first + self._rank, stored.extent_of(item.op.form)
                    item.window = stored.Window.at(places, batch, lane, item.address, extent)
                if item.window and item.version != item.window.memory.version:
                    item.version, snapshot = item.window.memory.version, item.window.read()
                    if snapshot != item.snapshot:
                        item.snapshot = snapshot
                        self._note(item.op, (item.recorded, snapshot))

    def fault(self, fault: faults.Fault) -> None:
        if fault.threads.batch is not self.batch:
            return
        # Not by `_find`, as the lanes at an atomic may be in any order.
        for position in np.flatnonzero(fault.threads.lanes == self.first + self._rank).tolist():
            if isinstance(fault, faults.EndlessFault):
                self.stuck = fault
            elif len(self.statements) not in self.mishaps and (text := mishap(fault, position)):
                self.mishaps[len(self.statements)] = text

    def exit(self, threads: Threads) -> None:
        if self._find(threads) >= 0:
            self.has_ended = True
            raise Finished
