"""The dataflow solver: facts spread along edges until nothing changes.

A question is a lattice (``join``), the kinds of edge that it follows, and what crossing one does to a fact.
"""

from __future__ import annotations

import heapq
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, KeysView
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from kraise_lab.ir import Buffer, Op, Value


class Contents:
    """What a buffer holds after a write or at the top of a loop, or what lanes pass between them."""


Node: TypeAlias = Value | Op | Buffer | Contents
"""An operation stands for whether it runs, and on which element or lanes. A buffer is its first contents."""

Way: TypeAlias = Literal[
    "copy", "operand", "choice", "exchange", "steers", "control", "effect", "memory", "race"
]
"""
copy      a value, to what a branch or a loop makes of it unchanged
operand   a value, to the result of a pure operation on it
choice    a condition, to each value that its branch or loop defines
exchange  a value, to what other threads get from it through a shuffle or a vote
steers    an address, a condition, a mask, a lane or a divisor, to its operation
control   a branch or a loop, to each operation in it
effect    an operation that is not pure, to its results and to the contents that it writes
memory    a value or older contents, to contents; and contents, to what is read from them
race      contents, to a read that could see them only in a race
"""
ARITHMETIC: frozenset[Way] = frozenset({"copy", "operand"})
"""How one thread computes a value from others."""
IN_REGISTERS: frozenset[Way] = ARITHMETIC | {"exchange", "steers", "effect"}
"""Also what other threads hand it, and what an address or a lane selects, but not what was stored."""

Fact = TypeVar("Fact")


class Edge(NamedTuple):
    source: Node
    target: Node
    way: Way
    op: Op


class Edges:
    """Kept in program order, so that a fact is settled before it is used, loops apart."""

    def __init__(self) -> None:
        self.all: list[Edge] = []
        self.leaving: dict[Node, list[int]] = defaultdict(list)
        self.entering: dict[Node, list[int]] = defaultdict(list)

    def connect(self, sources: Iterable[Node], targets: Collection[Node], way: Way, op: Op) -> None:
        for source in sources:
            for target in targets:
                self.leaving[source].append(len(self.all))
                self.entering[target].append(len(self.all))
                self.all.append(Edge(source, target, way, op))

    def solve(
        self,
        facts: dict[Node, Fact],
        ways: Collection[Way],
        join: Callable[[Fact, Fact], Fact],
        across: Callable[[Edge, Fact], Fact | None] | None = None,
        backward: bool = False,
    ) -> dict[Node, Fact]:
        """Grows ``facts`` to a fixed point, and gives it. A node that is absent has the lattice's bottom.

        ``across`` gives what the far end of an edge learns from the fact at its near end, if anything.
        """
        onward, sign = (self.entering, -1) if backward else (self.leaving, 1)
        edges = self.all
        queued = {n for node in facts for n in onward.get(node, ()) if edges[n].way in ways}
        pending = sorted(sign * number for number in queued)
        while pending:
            number = sign * heapq.heappop(pending)
            queued.remove(number)
            edge = edges[number]
            near, far = (edge.target, edge.source) if backward else (edge.source, edge.target)
            learnt = across(edge, facts[near]) if across else facts[near]
            if learnt is None:
                continue
            if far in facts and (learnt := join(facts[far], learnt)) == facts[far]:
                continue
            facts[far] = learnt
            for number in onward.get(far, ()):
                if number not in queued and edges[number].way in ways:
                    queued.add(number)
                    heapq.heappush(pending, sign * number)
        return facts

    def reach(
        self,
        seeds: Iterable[Node],
        ways: Collection[Way],
        where: Callable[[Edge], bool] | None = None,
        backward: bool = False,
    ) -> KeysView[Node]:
        """The lattice of two: the seeds, and all that they lead to along edges that pass ``where``."""
        across = (lambda edge, _: where(edge) or None) if where else None
        return self.solve(dict.fromkeys(seeds, True), ways, operator.or_, across, backward).keys()
