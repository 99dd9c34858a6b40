"""Branches and loops. An instruction returns true if its group has stopped running."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.ir import Array, Region, ops
from kraise_lab.simulate.groups import Group, Join
from kraise_lab.simulate.repeats import FIRST_JUDGED_TRIP, FIRST_WATCHED_TRIP, Watch, runs_away
from kraise_lab.simulate.threads import Pace, Threads, Trip
from kraise_lab.simulate.values import Scope, Tainted, take

if TYPE_CHECKING:
    from kraise_lab.simulate.machine import Machine


def end_threads(machine: Machine, group: Group) -> bool:
    machine.scheduler.end(group.threads)
    return True


def _condition(machine: Machine, group: Group, op: ops.If | ops.Loop) -> tuple[Any, Array | None]:
    """The condition, and the positions at which it holds. They are None, and it a scalar, if all agree."""
    condition = group.values[op.condition]
    if type(condition) is Tainted:
        condition = machine.use(condition, op, group.threads, "branch")
    if type(condition) is not np.ndarray:
        return condition, None
    count = np.count_nonzero(condition)
    return (condition, condition.nonzero()[0]) if 0 < count < len(condition) else (count > 0, None)


def _entering(group: Group, end: int) -> Group:
    return Group(group.threads, group.values, end, group.join, group.positions, group.watch)


class Branch:
    """``last`` says that nothing follows it, so that threads end with their arm."""

    def __init__(self, op: ops.If, last: bool) -> None:
        self.op = op
        self.last = last
        self.otherwise = self.end = 0

    def enter(self, machine: Machine, group: Group) -> bool:
        op = self.op
        condition, taken = _condition(machine, group, op)
        if taken is None:
            machine.entered.add(op.then if condition else op.otherwise)
            if not condition:
                group.counter = self.otherwise
            return False
        machine.entered.update(op.regions)
        join = Join(op, _entering(group, self.end), len(condition))
        self.split(machine, Group(group.threads, group.values, group.counter, join), condition, taken)
        return True

    def split(self, machine: Machine, inside: Group, condition: Array, taken: Array) -> None:
        op, join = self.op, inside.join
        assert join is not None
        if op.otherwise.ops or op.results or self.last:
            others = inside.part((~condition).nonzero()[0])
            others.counter = self.otherwise
            if self.last and not op.otherwise.ops:
                machine.scheduler.end(others.threads)
            else:
                machine.scheduler.ready.append(others)
        else:
            join.missing = len(taken)
            machine.scheduler.wait_at(join, ~condition, ())
        machine.scheduler.ready.append(inside.part(taken))

    def leave_then(self, machine: Machine, group: Group) -> bool:
        return self.leave(machine, group, self.op.then)

    def leave_otherwise(self, machine: Machine, group: Group) -> bool:
        return self.leave(machine, group, self.op.otherwise)

    def leave(self, machine: Machine, group: Group, arm: Region) -> bool:
        if self.last:
            return end_threads(machine, group)
        results = [group.values[value] for value in arm.yields]
        if group.join is not None and group.join.op is self.op:
            return _arrive(machine, group, results)
        return self.go_on(group, results)

    def go_on(self, group: Group, results: list[Any]) -> bool:
        group.values.update(zip(self.op.results, results, strict=True))
        group.counter = self.end
        return False


def _arrive(machine: Machine, group: Group, results: list[Any]) -> bool:
    join = group.join
    assert join is not None
    if group.positions is None:
        join.entered.values.update(zip(join.op.results, results, strict=True))
        machine.scheduler.ready.append(join.entered)
    else:
        join.missing -= len(group.positions)
        machine.scheduler.wait_at(join, group.positions, results)
    return True


class Repetition:
    """``polls`` says that the loop holds an atomic or a volatile load, and so may be a spin."""

    def __init__(self, op: ops.Loop, last: bool, polls: bool) -> None:
        self.op = op
        self.last = last
        self.header = self.end = 0
        self._first_watched = 1 if polls else FIRST_WATCHED_TRIP
        tested = {value for inner in op.header.walk() for value in inner.operands}
        named = [(p.name, n) for n, p in enumerate(op.params) if p.name and p.type.is_integer]
        self._named = [(name, n) for name, n in named if op.params[n] in tested] or named

    def enter(self, machine: Machine, group: Group) -> None:
        machine.entered.add(self.op.header)
        group.join = Join(self.op, _entering(group, self.end), len(group.threads))
        group.positions = group.watch = None
        outer = group.threads.trip
        pace = machine.skipping.first(self.op, outer) if machine.skipping else None
        self._begin_trip(group, [group.values[value] for value in self.op.initial], 0, outer, pace)

    def test(self, machine: Machine, group: Group) -> bool:
        condition, staying = _condition(machine, group, self.op)
        if staying is None and condition:
            machine.entered.add(self.op.body)
            return False
        results = [group.values[value] for value in self.op.exits]
        if staying is None:
            return self.finish(machine, group, results)
        machine.entered.add(self.op.body)
        leaving = (~condition).nonzero()[0]
        self.finish(machine, group.part(leaving), [take(result, leaving) for result in results])
        machine.scheduler.ready.append(group.part(staying))
        return True

    def finish(self, machine: Machine, group: Group, results: list[Any]) -> bool:
        return end_threads(machine, group) if self.last else _arrive(machine, group, results)

    def repeat(self, machine: Machine, group: Group) -> bool:
        values, join, trip = group.values, group.join, group.threads.trip
        assert join is not None and trip is not None
        following = [values[value] for value in self.op.body.yields]
        pace = machine.skipping.advance(trip, values, following) if machine.skipping else None
        outer = join.entered.values
        if group.positions is not None and isinstance(values, Scope) and values.parent is not outer:
            # Each split adds a link to the chain of scopes, and only the first is still needed.
            group.values = Scope(outer, group.positions)
        self._begin_trip(group, following, trip.number + 1, trip.outer, pace)
        group.counter = self.header
        machine.tick()
        if trip.number >= machine.judged_trips.get(self.op, FIRST_JUDGED_TRIP):
            if runs_away(machine, self.op, group):
                return True
            machine.judged_trips[self.op] = 4 * trip.number
        if group.watch is not None:
            return bool(group.watch.stops(group))
        if trip.number + 1 >= self._first_watched:
            group.watch = Watch(machine, self.op, group)
        return False

    def _begin_trip(
        self, group: Group, params: list[Any], number: int, outer: Trip | None, pace: Pace | None
    ) -> None:
        group.values.update(zip(self.op.params, params, strict=True))
        agreed = tuple([(name, params[n]) for name, n in self._named if isinstance(params[n], np.generic)])
        group.threads = Threads(
            group.threads.batch, group.threads.lanes, Trip(self.op, number, outer, agreed, pace)
        )
