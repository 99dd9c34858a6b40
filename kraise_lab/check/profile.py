"""Counts, for each source line, the memory traffic and the active lanes of a simulated launch."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from kraise_lab import simulate
from kraise_lab.check.profile_report import AccessProfile, LineProfile, Profile
from kraise_lab.check.sampling import blocks_are_independent
from kraise_lab.check.traffic import Traffic, traffic
from kraise_lab.check.witness import Action, action_of
from kraise_lab.ir import Array, Buffer, Geometry, Op, Program, Region, Space, ops, source_line
from kraise_lab.simulate import Access, Batch, Observer, Threads

__all__ = ["AccessProfile", "LineProfile", "Profile", "profile"]

_ENOUGH_OPERATIONS = 50_000_000
"""No more blocks start once the threads have done this many. A count, so that a profile repeats exactly."""
_BATCH_THREADS = 4096
_MOST_BLOCKS = 1 << 18

# Common subexpressions put these on whichever line came first, and they cost nothing.
_FREE = (ops.Undefined, ops.Reference, ops.Extent, ops.Stride)


def profile(program: Program, geometry: Geometry, args: Sequence[Any], budget: float = 30) -> Profile:
    """Of a large launch it takes blocks spread over the grid. ``budget`` is in seconds."""
    counter = _Counter(set(_repeated_loads(program.body)))
    blocks = _spread(geometry.blocks) if blocks_are_independent(program) else None
    try:
        stopped = simulate.run(
            program, geometry, args, None, [counter], budget, blocks=blocks, batch_threads=_BATCH_THREADS
        ).stopped
    except _Enough:
        stopped = ""
    return Profile(program.name, counter.lines(program), geometry.blocks, counter.blocks, stopped)


def _spread(blocks: int) -> Array:
    """Distinct blocks, of which any first few cover the grid evenly."""
    step = round(blocks * (math.sqrt(5) - 1) / 2)
    while math.gcd(step, blocks) > 1:
        step += 1
    return np.array([n * step % blocks for n in range(min(blocks, _MOST_BLOCKS))], np.int64)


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


class _Enough(Exception):
    pass


class _Counter(Observer):
    def __init__(self, free_loads: set[Op]) -> None:
        self.blocks = 0
        self._free_loads = free_loads
        self._running = self._operations = 0
        self._lanes: Counter[Op] = Counter()
        self._warps: Counter[Op] = Counter()
        self._traffic: dict[tuple[ops.Access, Buffer], Traffic] = defaultdict(Traffic)
        self._last: tuple[Array | None, int] = (None, 0)

    def begin(self, batch: Batch) -> None:
        if self._operations >= _ENOUGH_OPERATIONS and not self._running:
            raise _Enough
        self._running += 1
        self.blocks += len(batch.blocks)

    def end(self, batch: Batch) -> None:
        self._running -= 1

    def step(self, op: Op, threads: Threads) -> None:
        if self._last[0] is not threads.lanes:
            self._last = threads.lanes, int(np.count_nonzero(np.diff(threads.warps, prepend=-1)))
        self._operations += len(threads)
        self._lanes[op] += len(threads)
        self._warps[op] += self._last[1]

    def watches(self, buffer: Buffer) -> bool:
        return buffer.space in (Space.GLOBAL, Space.SHARED)

    def access(self, access: Access) -> None:
        if len(access.threads) and access.op not in self._free_loads:
            shared = access.buffer.space is Space.SHARED
            cost = traffic(access.threads.lanes, access.offsets, access.width, shared, action_of(access.op))
            self._traffic[access.op, access.buffer] += cost

    def lines(self, program: Program) -> tuple[LineProfile, ...]:
        ran: dict[int, list[Op]] = defaultdict(list)
        for op, warps in self._warps.items():
            if warps and not isinstance(op, _FREE) and (line := source_line(op.span, program)):
                ran[line].append(op)
        costs: dict[int | None, dict[tuple[Buffer, Action], Traffic]] = defaultdict(dict)
        for (op, buffer), cost in self._traffic.items():
            on_line, key = costs[source_line(op.span, program)], (buffer, action_of(op))
            on_line[key] = on_line.get(key, Traffic()) + cost
        return tuple(
            LineProfile(
                line,
                program.source.line(line).rstrip(),
                sum(self._lanes[op] for op in ran[line]) / sum(self._warps[op] for op in ran[line]),
                tuple(
                    AccessProfile(buffer.name, buffer.space.value, action, **vars(cost))
                    for (buffer, action), cost in costs[line].items()
                ),
            )
            for line in sorted(ran)
        )
