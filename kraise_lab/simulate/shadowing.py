"""Runs a program that has records in just the order that a seed gives the plain one.

Records keep branches and arms that the plain program lacks, and may follow what is its last operation. Those
hold no access, so they run at once, and the scheduler makes the same draws among the same groups.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kraise_lab.ir import Array, Op, Program, Region, ops
from kraise_lab.simulate.control import Branch, Repetition
from kraise_lab.simulate.groups import Group
from kraise_lab.simulate.threads import Threads
from kraise_lab.transforms.records import counterparts

if TYPE_CHECKING:
    from kraise_lab.simulate.machine import Machine


class Shadowing:
    def __init__(self, recorded: Program, plain: Program) -> None:
        self._twins, self._last = counterparts(recorded, plain), _last_in(plain.body)

    def branch(self, op: ops.If) -> Branch:
        twin = self._twins.get(op)
        return _Branch(op, twin in self._last, twin if isinstance(twin, ops.If) else None)

    def loop(self, op: ops.Loop, polls: bool) -> Repetition:
        return _Repetition(op, self._twins.get(op) in self._last, polls)


def _last_in(region: Region) -> set[Op]:
    """Those with which threads end."""
    last = region.ops[-1:]
    arms = [arm for op in last if isinstance(op, ops.If) for arm in op.regions]
    return {*last}.union(*map(_last_in, arms))


class _Branch(Branch):
    def __init__(self, op: ops.If, last: bool, twin: ops.If | None) -> None:
        super().__init__(op, last)
        self._twin = twin

    def split(self, machine: Machine, inside: Group, condition: Array, taken: Array) -> None:
        scheduler, twin, others = machine.scheduler, self._twin, inside.part((~condition).nonzero()[0])
        others.counter = self.otherwise
        has_both = twin and (twin.otherwise.ops or (twin.results and not self.last))
        (scheduler.ready if has_both else scheduler.urgent).append(others)
        (scheduler.ready if twin else scheduler.urgent).append(inside.part(taken))

    def leave(self, machine: Machine, group: Group, arm: Region) -> bool:
        if self.last:
            return self.go_on(group, [group.values[value] for value in arm.yields])
        join, has_stopped = group.join, super().leave(machine, group, arm)
        if has_stopped and not self._twin and join and not join.missing:
            machine.scheduler.urgent.append(machine.scheduler.ready.pop())
        return has_stopped


class _Repetition(Repetition):
    def finish(self, machine: Machine, group: Group, results: list[Any]) -> bool:
        if not self.last:
            return super().finish(machine, group, results)
        threads = group.threads
        assert threads.trip is not None
        group.threads, group.counter = Threads(threads.batch, threads.lanes, threads.trip.outer), self.end
        group.values.update(zip(self.op.results, results, strict=True))
        machine.scheduler.urgent.append(group)
        return True
