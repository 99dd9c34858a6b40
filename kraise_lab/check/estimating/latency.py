"""How long one block would take with a multiprocessor to itself: its longest chain of waits."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kraise_lab.check.census import Census
from kraise_lab.hardware import speeds
from kraise_lab.hardware.loopwork import Loopwork
from kraise_lab.ir import Op, Region, Space, Value, ops

_MEETINGS = ops.Barrier | ops.GridSync | ops.Fence
_MOST_IN_FLIGHT = 16
"""The trips of an unrolled loop whose waits overlap."""


@dataclass
class _Clock:
    """Cycles since a stretch of code began."""

    ready: dict[Value, float]
    floor: float = 0
    """Nothing later in the source starts before it."""
    stored: float = -math.inf
    """A read of global memory cannot start before an earlier write, as they may overlap."""
    end: float = 0
    issued: float = 0


class Latency:
    def __init__(
        self,
        census: Census,
        loops: Loopwork,
        issue: Mapping[Op, float],
        waits: Mapping[Op, float],
        jumps: Collection[Op],
    ) -> None:
        """For one run of each operation: the cycles to issue it, and those until its result."""
        self._jumps = jumps
        self._census, self._loops, self._issue, self._waits = census, loops, issue, waits
        self._totals: dict[ops.Loop, float] = {}

    def of_block(self) -> float:
        clock = _Clock(defaultdict(float))
        self._run(self._census.program.body, clock, 1)
        return speeds.BLOCK_LATENCY + max(clock.end, clock.issued)

    def _run(self, region: Region, clock: _Clock, chance: float) -> None:
        ready = clock.ready
        for op in region.ops:
            start = max([clock.floor, *(ready[value] for value in op.operands)])
            clock.issued += chance * self._issue.get(op, 0)
            if isinstance(op, ops.If):
                end = self._branch(op, clock, start, chance)
            elif isinstance(op, ops.Loop):
                end = start + chance * self._loop(op)
                if op in self._loops.unrolled:
                    # Written out, it overlaps in part with the code around it.
                    clock.issued += chance * self._loop(op) / 2
                else:
                    end = clock.floor = max(end, clock.issued + chance * self._loop(op))
            elif isinstance(op, _MEETINGS):
                end = clock.floor = clock.issued = max(clock.end, clock.issued) + chance * self._waits.get(
                    op, 0
                )
            else:
                if isinstance(op, ops.Access) and self._follows_writes(op):
                    start = max(start, clock.stored)
                    clock.stored = clock.stored if isinstance(op, ops.Load) else start
                end = start + chance * self._waits.get(op, 0)
            ready.update(dict.fromkeys(op.results, end))
            clock.end = max(clock.end, end)

    def _follows_writes(self, op: ops.Access) -> bool:
        is_global = any(buffer.space is Space.GLOBAL for buffer in self._loops.graph.targets[op])
        return is_global and not self._loops.reads_input(op)

    def _branch(self, op: ops.If, clock: _Clock, start: float, chance: float) -> float:
        """Nothing after it starts before its test, but its loads may still be on their way."""
        clock.floor = start
        for arm in op.regions:
            if arm.ops and (taken := self._chance(op, arm)):
                clock.floor += chance * taken * speeds.BRANCH_LATENCY * (len(arm.ops) > 6)
                self._run(arm, clock, chance * taken)
        return max([clock.floor, *(clock.ready[value] for arm in op.regions for value in arm.yields)])

    def _chance(self, op: ops.If, arm: Region) -> float:
        """A block waits for any warp that takes it, unless each warp goes round a loop at its own pace."""
        outer, inner, loop = self._census.of(op), self._census.of(arm.ops[0]), self._loops.loop_of(op)
        if loop and not any(isinstance(other, ops.Barrier) for other in loop.body.walk()):
            return inner.warps / max(outer.warps, 1e-9)
        return inner.rounds / max(outer.rounds, 1e-9)

    def _loop(self, loop: ops.Loop) -> float:
        if loop not in self._totals:
            first = next(iter(loop.body.ops or loop.header.ops), loop)
            trips = self._census.of(first).rounds / max(self._census.of(loop).rounds, 1e-9)
            whole = self._trip(loop, _Clock(defaultdict(float)))
            copies = 1 if self._is_in_order(loop) else min(self._loops.unrolling(loop), _MOST_IN_FLIGHT)
            chain = self._chain(loop) if copies > 1 else 0
            jump = speeds.BRANCH_LATENCY * (loop not in self._loops.unrolled)
            trip = (whole.end + jump + (copies - 1) * max(min(chain, whole.end), whole.issued)) / copies
            self._totals[loop] = trips * max(trip, whole.issued)
        return self._totals[loop]

    def _trip(self, loop: ops.Loop, clock: _Clock) -> _Clock:
        for region in loop.regions:
            self._run(region, clock, 1)
        return clock

    def _chain(self, loop: ops.Loop) -> float:
        """From what a trip is handed to what it hands on. All else, a counter too, can start early."""
        carried = (param for param in loop.params if param not in self._loops.counters(loop))
        ready = defaultdict(lambda: -math.inf, dict.fromkeys(carried, 0.0))
        self._trip(loop, _Clock(ready, -math.inf))
        return max([0, *(ready[value] for value in loop.body.yields)])

    def _is_in_order(self, loop: ops.Loop) -> bool:
        """Whether a trip cannot start its reads before the last has ended."""
        inside = list(loop.body.walk())
        ordered = [op for op in inside if isinstance(op, ops.Access) and self._follows_writes(op)]
        # What stays at one address, as in `y[i] += ...`, is kept in a register.
        reads = any(isinstance(op, ops.Load) and loop in self._loops.moves(op) for op in ordered)
        meets = any(isinstance(op, _MEETINGS | ops.Atomic) or op in self._jumps for op in inside)
        return meets or (reads and any(isinstance(op, ops.Store) for op in ordered))
