"""Splits a kernel at its barriers, for a machine that takes the threads of a block in turn.

A phase is run for every thread before the next begins. A branch or a loop that holds a barrier is taken by
the block as a whole. If threads may disagree on its condition, each phase in it runs for a marked subset.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from kraise_lab.ir import Op, Program, Region, Type, Value, ops


@dataclass(eq=False)
class Subset:
    """Some of a block's threads."""


@dataclass(eq=False)
class Move(Op):
    """Gives its results, which other moves assign too, these values all at once."""

    sources: tuple[Value, ...]
    keeps_others: bool = False
    """Whether the threads that do not run it still need what they had."""


@dataclass(eq=False)
class Mark(Op):
    """Makes a subset of the running threads in which the condition has this truth. Gives their number."""

    condition: Value
    truth: bool
    subset: Subset


@dataclass(eq=False)
class Phase:
    threads: Subset | None
    once: list[Op] = field(default_factory=list)
    """What is the same for the whole block. It is computed first."""
    each: list[Op] = field(default_factory=list)


@dataclass(eq=False)
class Meeting:
    op: ops.Barrier | ops.GridSync
    count: Value | None
    """For a vote, how many threads said yes. If all must, it is how many said no."""


@dataclass(eq=False)
class Branch:
    condition: Value
    """The same for the whole block. A number holds unless it is zero."""
    then: list[Step]
    otherwise: list[Step]


@dataclass(eq=False)
class Repeat:
    op: ops.Loop
    header: list[Step]
    condition: Value
    body: list[Step]


Step: TypeAlias = Phase | Meeting | Branch | Repeat


def blockwide_ops(program: Program, also: Collection[Op] = ()) -> set[Op]:
    """The barriers, these others, and the branches and loops that hold any."""
    found = set(also)
    for op in reversed(list(program.body.walk())):
        holds_one = any(inner in found for region in op.regions for inner in region.ops)
        if holds_one or isinstance(op, ops.Barrier | ops.GridSync):
            found.add(op)
    return found


def split(program: Program, blockwide: Collection[Op], is_common: Callable[[Value], bool]) -> list[Step]:
    """``is_common`` says whether a value is the same in all of a block's threads."""
    steps = _Steps(None, blockwide, is_common)
    steps.add(program.body)
    return steps.done()


def phases_of(steps: Sequence[Step]) -> Iterator[Phase]:
    for step in steps:
        if isinstance(step, Phase):
            yield step
        elif isinstance(step, Branch):
            yield from phases_of([*step.then, *step.otherwise])
        elif isinstance(step, Repeat):
            yield from phases_of([*step.header, *step.body])


class _Steps:
    def __init__(
        self, threads: Subset | None, blockwide: Collection[Op], is_common: Callable[[Value], bool]
    ) -> None:
        self._threads, self._blockwide, self._is_common = threads, blockwide, is_common
        self._steps: list[Step] = []
        self._phase = Phase(threads)

    def done(self) -> list[Step]:
        if self._phase.once or self._phase.each:
            self._steps.append(self._phase)
        self._phase = Phase(self._threads)
        return self._steps

    def add(self, region: Region) -> None:
        for op in region.ops:
            if op not in self._blockwide:
                is_common = isinstance(op, ops.PURE) and self._is_common(op.result)
                (self._phase.once if is_common else self._phase.each).append(op)
            elif isinstance(op, ops.If):
                self._branch(op)
            elif isinstance(op, ops.Loop):
                self._loop(op)
            else:
                assert isinstance(op, ops.Barrier | ops.GridSync)
                is_any = isinstance(op, ops.Barrier) and op.kind != "and"
                count = op.predicate and self._mark(op, op.predicate, is_any, Subset())
                self.done().append(Meeting(op, count))

    def _inside(self, region: Region, threads: Subset | None) -> _Steps:
        steps = _Steps(threads, self._blockwide, self._is_common)
        steps.add(region)
        return steps

    def _mark(self, op: Op, condition: Value, truth: bool, subset: Subset) -> Value:
        mark = Mark(condition, truth, subset, span=op.span, results=(Value(Type.I32),))
        self._phase.each.append(mark)
        return mark.result

    def _move(
        self, op: Op, targets: Sequence[Value], sources: Sequence[Value], keeps_others: bool = False
    ) -> _Steps:
        for is_common in (False, True):
            pairs = [
                pair for pair in zip(targets, sources, strict=True) if self._is_common(pair[0]) == is_common
            ]
            if not pairs:
                continue
            results, values = zip(*pairs, strict=True)
            if is_common and self._phase.each:  # Its threads still need the old values.
                self.done()
            move = Move(values, keeps_others, span=op.span, results=results)
            (self._phase.once if is_common else self._phase.each).append(move)
        return self

    def _branch(self, op: ops.If) -> None:
        def arm(region: Region, threads: Subset | None) -> list[Step]:
            return (
                self._inside(region, threads)._move(op, op.results, region.yields, keeps_others=True).done()
            )

        if self._is_common(op.condition):
            self.done().append(Branch(op.condition, *(arm(region, self._threads) for region in op.regions)))
            return
        branches = []
        for truth, region in zip((True, False), op.regions, strict=True):
            if region.ops or op.results:
                count = self._mark(op, op.condition, truth, subset := Subset())
                branches.append(Branch(count, arm(region, subset), []))
        self.done().extend(branches)

    def _loop(self, op: ops.Loop) -> None:
        self._move(op, op.params, op.initial)
        threads, condition, together = self._threads, op.condition, self._is_common(op.condition)
        if not together:
            self._mark(op, Value(Type.BOOL, constant=True), True, threads := Subset())
        header = self._inside(op.header, threads)
        if threads and not together:
            header._move(op, op.results, op.exits, keeps_others=True)
            condition = header._mark(op, op.condition, True, threads)
        body = self._inside(op.body, threads)._move(op, op.params, op.body.yields)
        self.done().append(Repeat(op, header.done(), condition, body.done()))
        if together:
            self._move(op, op.results, op.exits)
