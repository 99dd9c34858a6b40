"""Groups of threads at one place in the program, and the joins at which they come together again."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kraise_lab.ir import Array, Op
from kraise_lab.simulate.threads import Threads
from kraise_lab.simulate.values import Scope, merge, take


@dataclass(slots=True, eq=False)
class Group:
    """Only a scope's one group writes to it: when a group splits, each part gets a scope of its own."""

    threads: Threads
    values: dict[Hashable, Any]
    counter: int = 0
    """The next instruction."""
    join: Join | None = None
    positions: Array | None = None
    """Where its threads are among those that entered the join. None if they are all of them."""
    watch: Any = None
    """What ``simulate.repeats`` remembers of its innermost loop."""

    def part(self, positions: Array) -> Group:
        within = positions if self.positions is None else self.positions.take(positions)
        threads = Threads(self.threads.batch, self.threads.lanes.take(positions), self.threads.trip)
        return Group(threads, Scope(self.values, positions), self.counter, self.join, within)

    def joins(self) -> Iterator[Join]:
        """Innermost first."""
        join = self.join
        while join is not None:
            yield join
            join = join.entered.join


@dataclass(slots=True, eq=False)
class Join:
    """The end of a loop, or of a branch on which threads differ."""

    op: Op
    entered: Group
    """The threads as they came in, and set to go on after the join."""
    missing: int
    arrivals: list[tuple[Array, Sequence[Any]]] = field(default_factory=list)
    """The positions (or a mask of them) and the results of the threads that wait here."""
    intact: bool = True
    """False once some threads have gone ahead of the others."""

    @property
    def depth(self) -> int:
        return sum(1 for _ in self.entered.joins())

    def depart(self) -> Group:
        """The threads that have arrived, with their results."""
        arrivals, self.arrivals = self.arrivals, []
        size, group = len(self.entered.threads), self.entered
        results = [
            merge([(where, values[number]) for where, values in arrivals], size, result.type.dtype)
            for number, result in enumerate(self.op.results)
        ]
        if self.missing or not self.intact:
            self.intact = False
            arrived = np.zeros(size, np.bool)
            for where, _ in arrivals:
                arrived[where] = True
            positions = arrived.nonzero()[0]
            group, results = group.part(positions), [take(result, positions) for result in results]
        group.values.update(zip(self.op.results, results, strict=True))
        return group


def split_between(group: Group, lane: int) -> Join | None:
    """The innermost branch or loop that this group is still in, and that another lane entered with it."""
    return next((join for join in group.joins() if lane in join.entered.threads.lanes), None)
