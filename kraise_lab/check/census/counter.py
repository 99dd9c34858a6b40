"""The observer that takes a census."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from kraise_lab.check.census.contention import CrowdLog
from kraise_lab.check.census.counts import Runs
from kraise_lab.check.census.reuse import ReuseLog
from kraise_lab.check.traffic import Request, Traffic, traffic
from kraise_lab.check.witness import action_of
from kraise_lab.ir import Array, Buffer, Op, Program, Region, Space, ops
from kraise_lab.ir.ops import WARP_SIZE
from kraise_lab.simulate import Access, Batch, Observer, Setup, Threads

_ALWAYS_COSTED = 6
_EXAMPLES = 24
_GOLDEN = 0.6180339887498949


@dataclass
class Tally:
    """Of one operation and buffer. A column is for the blocks that stand only for themselves, or the rest."""

    counts: Array = field(default_factory=lambda: np.zeros((len(Traffic._fields), 2)))
    lanes: Array = field(default_factory=lambda: np.zeros(2))
    """At every access, where ``counts`` may be of only some."""
    costed: Array = field(default_factory=lambda: np.zeros(2))
    seen: int = 0
    worst: int = 0
    low: int = 1 << 62
    high: int = 0
    examples: list[Request] = field(default_factory=list)
    crowd: CrowdLog | None = None


@dataclass
class Section:
    """The counts of one batch. Each array has a column for each of its blocks."""

    start: int
    blocks: int
    runs: dict[Op, Array] = field(default_factory=dict)
    splits: dict[Op, Array] = field(default_factory=dict)
    entered: dict[Op, Array] = field(default_factory=dict)
    """For each branch and loop, the lanes of each warp that last came to its test."""


class Counter(Observer):
    def __init__(
        self,
        program: Program,
        certain: int,
        watched: Collection[Buffer],
        thins: bool,
        go_on: Callable[[], None],
    ) -> None:
        """The first ``certain`` blocks stand only for themselves. ``go_on`` may refuse another batch."""
        self._certain, self._watched, self._thins, self._go_on = certain, watched, thins, go_on
        self.leaders = dict(_leaders(program.body))
        """For each operation, the first of those that threads must run together with it."""
        self._heads = set(self.leaders.values())
        self._forks = {op: _first_inside(op) for op in self.leaders if op.regions}
        self._parents = {inner: op for op, inner in self._forks.items()}
        self._free_loads = set(_repeated_loads(program.body))
        self._running: dict[Batch, Section] = {}
        self._known: dict[int, tuple[Array, Array, Array]] = {}
        self.sections: list[Section] = []
        self.tallies: dict[tuple[ops.Access, Buffer], Tally] = defaultdict(Tally)
        self.reuse: ReuseLog | None = None
        self.blocks = 0

    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        self.setup = setup

    def begin(self, batch: Batch) -> None:
        if self.sections and not self._running:
            self._go_on()
        self._running[batch] = section = Section(self.blocks, len(batch.blocks))
        self.sections.append(section)
        self.reuse = self.reuse or ReuseLog(section.blocks)
        self.blocks += section.blocks

    def end(self, batch: Batch) -> None:
        del self._running[batch]

    def watches(self, buffer: Buffer) -> bool:
        return buffer in self._watched

    def step(self, op: Op, threads: Threads) -> None:
        if op in self._heads:
            section, weight = self._running[threads.batch], _weight(threads)
            warps, runs = self._shape(threads)
            section.runs[op] = section.runs.get(op, 0) + weight * runs
            if (fork := self._parents.get(op)) and (before := section.entered.get(fork)) is not None:
                if before is not warps:
                    split = ((warps > 0) & (warps < before)).sum(axis=1)
                    # Lanes that leave a loop during a gap would have split it about as often anyway.
                    section.splits[fork] = section.splits.get(fork, 0) + split * _weight(threads, fork)
                section.entered[fork] = warps
        if op in self._forks:
            self._running[threads.batch].entered[op] = self._shape(threads)[0]

    def _shape(self, threads: Threads) -> tuple[Array, Array]:
        """The lanes of each warp, with a row for each block; and the fields of ``Runs`` for each block."""
        if id(threads.lanes) not in self._known:
            if len(self._known) > 32:
                self._known.clear()
            batch = threads.batch
            edges = threads.lanes.searchsorted(np.arange(0, len(batch.exists) + 1, WARP_SIZE))
            warps = (edges[1:] - edges[:-1]).reshape(len(batch.blocks), -1)
            lanes = warps.sum(axis=1)
            runs = np.array(Runs(lanes, (warps > 0).sum(axis=1), -(-lanes // WARP_SIZE), lanes > 0))
            self._known[id(threads.lanes)] = threads.lanes, warps, runs
        return self._known[id(threads.lanes)][1:]

    def access(self, access: Access) -> None:
        threads, op, space = access.threads, access.op, access.buffer.space
        if not len(threads) or op in self._free_loads:
            return
        tally, section, weight = (
            self.tallies[op, access.buffer],
            self._running[threads.batch],
            _weight(threads),
        )
        edge = max(self._certain - section.start, 0) << threads.batch.shift
        certain = int(threads.lanes.searchsorted(edge))
        lanes = weight * np.array([certain, len(threads) - certain])
        tally.lanes += lanes
        tally.seen += 1
        chance = (
            min(1, (_ALWAYS_COSTED / tally.seen) ** 0.7) if self._thins and space is not Space.GLOBAL else 1
        )
        if tally.seen * _GOLDEN % 1 >= chance:
            return
        request = Request(threads.lanes, access.offsets, access.width)
        cost = traffic(request, space, action_of(op), threads.batch.geometry.block[0])
        cut = cost.warps.searchsorted(edge // WARP_SIZE)
        tally.counts[:, 0] += weight / chance * cost.counts[:, :cut].sum(axis=1)
        tally.counts[:, 1] += weight / chance * cost.counts[:, cut:].sum(axis=1)
        tally.costed += lanes / chance
        tally.worst = max(tally.worst, cost.worst)
        if len(tally.examples) < _EXAMPLES and tally.seen >= 1.3 ** len(tally.examples):
            tally.examples.append(_last_blocks(request, threads.batch))
        if space is Space.GLOBAL:
            self._note_places(access, request, cost.warps, cost.sectors, tally)

    def _note_places(
        self, access: Access, request: Request, warps: Array, sectors: Array, tally: Tally
    ) -> None:
        threads, op = access.threads, access.op
        section, pace = self._running[threads.batch], threads.trip and threads.trip.pace
        tally.low = min(tally.low, int(request.offsets.min()))
        tally.high = max(tally.high, int(request.offsets.max()) + request.width)
        if self.reuse and not section.start:
            slots, memory = (
                warps * WARP_SIZE >> threads.batch.shift,
                (access.memory, isinstance(op, ops.Load)),
            )
            self.reuse.add(
                (op, access.buffer), memory, slots, sectors, _weight(threads), not pace or pace.unbroken
            )
        if isinstance(op, ops.Atomic):
            tally.crowd = tally.crowd or CrowdLog()
            tally.crowd.add(section.start + threads.slots, request.offsets, _weight(threads))


def _weight(threads: Threads, fork: Op | None = None) -> float:
    trip = threads.trip
    trip = trip.outer if trip and trip.loop is fork else trip
    return trip.pace.weight if trip and trip.pace else 1


def _last_blocks(request: Request, batch: Batch) -> Request:
    first = request.lanes[max(len(request.lanes) - 512, 0)] >> batch.shift << batch.shift
    cut = request.lanes.searchsorted(first)
    return Request(request.lanes[cut:].copy(), request.offsets[cut:].copy(), request.width)


def _first_inside(op: Op) -> Op | None:
    arms = (op.body,) if isinstance(op, ops.Loop) else op.regions
    return next((arm.ops[0] for arm in arms if arm.ops), None)


def _leaders(body: Region) -> Iterator[tuple[Op, Op]]:
    for region in (body, *(region for op in body.walk() for region in op.regions)):
        leader = None
        for op in region.ops:
            yield op, (leader := leader or op)
            leader = None if op.regions else leader


def _repeated_loads(region: Region) -> Iterator[Op]:
    """Any compiler loads once for ``x[i] * x[i]``."""
    loaded: set[Hashable] = set()
    for op in region.ops:
        if isinstance(op, ops.Load) and not op.polls:
            operands = (value if value.constant is None else value.constant for value in op.operands)
            key = (op.element, op.count, op.address.unit, *operands)
            if key in loaded:
                yield op
            loaded.add(key)
        elif not isinstance(op, ops.PURE):
            loaded.clear()
        for inner in op.regions:
            yield from _repeated_loads(inner)
