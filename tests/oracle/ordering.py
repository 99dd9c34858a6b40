"""The ordering rules as full vector clocks, and a history of every access to every byte."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kraise_lab.ir import ops


class Clocks:
    """What one thread knows. Entry `u` of a clock is the last access of thread `u` that it covers."""

    def __init__(self, number, block, threads):
        self.number, self.block = number, block
        self.ordered = np.zeros(threads, np.int32)
        # What was observed through atomics, and waits for a fence of each scope to become ordered.
        self.observed = {"block": self.ordered.copy(), "device": self.ordered.copy()}
        # What this thread's atomics publish: its clock at the last fence of each scope.
        self.fenced = {}

    def fence(self, scope):
        for covered in _within(scope):
            self.ordered = np.maximum(self.ordered, self.observed[covered])
        for covered in _within(scope):
            self.fenced[covered] = self.ordered.copy()

    def covers(self, earlier, coherent):
        clocks = [self.ordered, *self.observed.values()] if coherent else [self.ordered]
        return any(clock[earlier.thread] >= earlier.time for clock in clocks)


def _within(scope):
    return ["block"] if scope == "block" else ["block", "device"]


def synchronise(group):
    """A barrier of any kind: each member learns all that any member knows."""
    ordered = np.max([member.ordered for member in group], axis=0)
    observed = {s: np.max([member.observed[s] for member in group], axis=0) for s in _within("device")}
    for member in group:
        member.ordered, member.observed = ordered.copy(), dict(observed)


@dataclass(frozen=True)
class Touch:
    op: ops.Access
    thread: int
    block: int
    time: int
    start: int
    data: bytes
    """What was read or written."""
    fenced: bool

    @property
    def writes(self):
        return not isinstance(self.op, ops.Load)

    @property
    def scope(self):
        return getattr(self.op, "scope", "device")


class History:
    """Of one allocation. `classify(earlier, later)` is called for each pair that nothing orders."""

    def __init__(self, classify):
        self.classify = classify
        self.reads, self.writes = defaultdict(dict), defaultdict(dict)
        # For each element, the clock that its atomics carry to a block (by number) or to the "device".
        self.carried = defaultdict(dict)

    def access(self, op, clocks, start, data, observes):
        """`observes` is false for an atomic whose result is thrown away."""
        clocks.ordered[clocks.number] += 1
        time = clocks.ordered[clocks.number]
        touch = Touch(op, clocks.number, clocks.block, time, start, data, bool(clocks.fenced))
        atomic = isinstance(op, ops.Atomic)
        signalling = atomic or op.volatile
        reads = not isinstance(op, ops.Store)
        audiences = {s: clocks.block if s == "block" else s for s in _within(touch.scope)}
        if signalling and observes:
            for scope, audience in audiences.items():
                clocks.observed[scope] = np.maximum(
                    clocks.observed[scope], self.carried[start].get(audience, 0)
                )
        earlier = {}
        for byte in range(start, start + len(data)):
            for table in (self.reads, self.writes) if touch.writes else (self.writes,):
                earlier.update((id(other), other) for other in table[byte].values())
            # A repeat of the same access is unordered with all that the first one was.
            key = (op, clocks.number, start, data if isinstance(op, ops.Store) else None)
            (self.writes if touch.writes else self.reads)[byte][key] = touch
        for other in earlier.values():
            if not clocks.covers(other, coherent=signalling and reads):
                self.classify(other, touch)
        if isinstance(op, ops.Store):
            self.carried[start] = {}
        if signalling and touch.writes:
            for scope, audience in audiences.items():
                if scope in clocks.fenced:
                    carried = self.carried[start]
                    carried[audience] = np.maximum(carried.get(audience, 0), clocks.fenced[scope])
