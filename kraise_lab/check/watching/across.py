"""One variable in every thread of a block, as each thread has run a given statement in a given trip."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.check.tracing.recorder import Finished
from kraise_lab.check.watching import stored
from kraise_lab.check.watching.addresses import Addresses
from kraise_lab.check.watching.follower import OfOneBlock
from kraise_lab.check.watching.history import UNASSIGNED, Entry, value_of
from kraise_lab.check.watching.values import UNDEFINED, leaves_of
from kraise_lab.ir import Array, ops
from kraise_lab.ir.forms import Alias, Opaque, Stored
from kraise_lab.simulate import Setup, Threads, Trip, trips_of
from kraise_lab.simulate.memory import Place
from kraise_lab.simulate.values import at

ABSENT = Opaque("does not run this step")

Point = tuple[ops.Statement, tuple[int, ...]]
"""A statement, and the trip of each loop around it. A thread comes to one at most once."""


def point_of(op: ops.Statement, trip: Trip | None) -> Point:
    return op, tuple(each.number for each in trips_of(trip))


@dataclass(slots=True, eq=False)
class _Write:
    """A record that some of the block's threads passed. No array in it is ever changed."""

    time: int
    op: ops.Record
    held: Any
    defined: Any


class Across(OfOneBlock):
    def __init__(self, block: int, rank: int, points: Sequence[Point], variable: str, path: str) -> None:
        """The thread of this rank comes to the points in order."""
        super().__init__(block)
        self._rank, self._variable, self._path, self._last = rank, variable, path, points[-1]
        self._points = dict.fromkeys(points)
        self._statements = {op for op, _ in points}
        self.frames: dict[Point, list[Any]] = {}
        """For each point, an item for each thread."""
        self.gives_up = False
        """Whether to stop as that thread comes to the last point, since the launch may never end."""
        self._is_past = False
        self._time = 0
        self._writes: dict[ops.Name, dict[str, tuple[Array, Array]]] = {}
        """For each part of a variable and each thread: its last write, and its position in that."""

    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        self._addresses, self._size = Addresses(setup), setup.geometry.threads_per_block
        records = [op for op in setup.survey.ops if isinstance(op, ops.Record)]
        own = [op for op in records if op.variable.text == self._variable]
        self._names = {op.variable for op in own} | {
            op.form.owner for op in own if isinstance(op.form, Alias)
        }
        self.frames = {point: [ABSENT] * self._size for point in self._points}

    def _ours(self, threads: Threads) -> tuple[Array, Array]:
        """The positions and the ranks of the block's threads."""
        low, high = threads.lanes.searchsorted([self.first, self.first + self._size])
        return np.arange(low, high), threads.lanes[low:high] - self.first

    def record(self, op: ops.Record, threads: Threads, held: Any, defined: Any) -> None:
        if op.variable in self._names and threads.batch is self.batch:
            parts = self._writes.setdefault(op.variable, {})
            if op.path not in parts:
                parts[op.path] = np.full(self._size, None, object), np.zeros(self._size, np.intp)
            (writes, within), (positions, ranks) = parts[op.path], self._ours(threads)
            self._time += 1
            writes[ranks], within[ranks] = _Write(self._time, op, held, defined), positions

    def statement(self, op: ops.Statement, threads: Threads, places: Sequence[Place]) -> None:
        if threads.batch is not self.batch or not (op in self._statements or self._is_past):
            return
        point, ranks = point_of(op, threads.trip), self._ours(threads)[1].tolist()
        if point in self.frames:
            name = (
                next((n for n in op.scope.visible() if n.text == self._variable), None) if op.scope else None
            )
            frame = self.frames[point]
            for rank, item in zip(ranks, self._items(name, ranks, threads, places), strict=True):
                frame[rank] = item
        self._is_past |= point == self._last and self._rank in ranks
        living = threads.batch.living_per_block[self.first >> threads.batch.shift]
        # Once that thread has ended, those that are left may all be behind it.
        if self._is_past and (self.gives_up or (len(ranks) == living and self._rank in ranks)):
            raise Finished

    def _items(
        self, name: ops.Name | None, ranks: list[int], threads: Threads, places: Sequence[Place]
    ) -> list[Any]:
        if name is None:
            return [UNASSIGNED] * len(ranks)
        parts = self._writes.get(name, {})
        if not self._path and [*parts] == [""] and ranks:
            writes, within = parts[""]
            write = writes[ranks[0]]
            is_number = write and write.op.held and write.op.form is None and write.defined is np.True_
            # Most often one assignment gave them all a number.
            if is_number and (writes[ranks] == write).all():
                return [*write.held[within[ranks]]] if write.held.ndim else [write.held] * len(ranks)
        return [self._item(name, rank, threads, places) for rank in ranks]

    def _item(self, name: ops.Name, rank: int, threads: Threads, places: Sequence[Place]) -> Any:
        def entry(write: _Write, position: int) -> Entry:
            held, op = write.held, write.op
            held = tuple(at(part, position) for part in held) if type(held) is tuple else at(held, position)
            held = held if at(write.defined, position) else UNDEFINED
            if isinstance(op.form, Stored):
                extent = stored.extent_of(op.form)
                window = stored.Window.at(places, threads.batch, self.first + rank, held, extent)
                held = write.time, window.read() if window else None
            return write.time, op, held

        def lookup(name: ops.Name) -> dict[str, Entry]:
            parts = self._writes.get(name, {}).items()
            return {
                path: entry(writes[rank], within[rank]) for path, (writes, within) in parts if writes[rank]
            }

        value = value_of(name, lookup, self._addresses)[0]
        return dict(leaves_of(value)).get(self._path, UNASSIGNED)
