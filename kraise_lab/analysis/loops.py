"""Questions about one loop, which follow only the edges inside it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from kraise_lab.analysis.graph import Graph
from kraise_lab.analysis.solver import IN_REGISTERS, Edge, Node
from kraise_lab.ir import Op, Region, Value, ops

Axis = TypeVar("Axis")

_COLLECTIVE = (ops.WarpOp, ops.ActiveMask, ops.Barrier, ops.GridSync)


@dataclass(frozen=True)
class Relevance:
    """What decides whether a loop goes on."""

    params: tuple[Value, ...]
    reads: tuple[ops.Access, ...]
    """Of memory that the kernel writes."""
    writes: tuple[ops.Access, ...]
    private: bool
    """Each thread's own variables decide it."""


def relevance(
    graph: Graph,
    loop: ops.Loop,
    may_change: Callable[[ops.Access], bool],
    may_steer: Callable[[ops.Access], bool],
) -> Relevance:
    inside = dict.fromkeys(Region([loop]).walk())

    def needed_by(seeds: Iterable[Node]) -> tuple[tuple[Value, ...], tuple[ops.Access, ...], bool]:
        reached = graph.reach(seeds, IN_REGISTERS | {"control"}, lambda e: e.op in inside, backward=True)
        found = [op for op in inside if op in reached]
        return (
            tuple(param for param in loop.params if param in reached),
            tuple(op for op in found if isinstance(op, ops.Load | ops.Atomic) and may_change(op)),
            any(isinstance(op, _COLLECTIVE) for op in found),
        )

    params, reads, is_collective = needed_by([loop.condition])
    if not reads and not is_collective:
        return Relevance(params, (), (), private=True)
    writes = tuple(op for op in inside if isinstance(op, ops.Store | ops.Atomic) and may_steer(op))
    felt = [*writes, *(op for op in inside if isinstance(op, _COLLECTIVE))]
    params, reads, _ = needed_by([loop.condition, *felt, *(value for op in felt for value in op.operands)])
    return Relevance(params, reads, writes, private=False)


def varying_axes(
    graph: Graph,
    loop: ops.Loop,
    outside: Callable[[Value], frozenset[Axis]],
    own: Callable[[Op], Iterable[Axis]],
) -> Mapping[Node, frozenset[Axis]]:
    """The block and thread axes that each value in a loop may vary along.

    ``outside`` answers for the values that it does not define, and ``own`` says what an operation adds.
    """
    inside = dict.fromkeys(Region([loop]).walk())
    axes: dict[Node, frozenset[Axis]] = {}
    for op in inside:
        params = op.params if isinstance(op, ops.Loop) else ()
        axes.update(dict.fromkeys((*params, *op.results), frozenset(() if op.regions else own(op))))
    for op in inside:
        used = (*op.operands, *(value for region in op.regions for value in region.yields))
        axes.update({value: outside(value) for value in used if value not in axes})

    def across(edge: Edge, known: frozenset[Axis]) -> frozenset[Axis] | None:
        # A vote at a barrier gives all its threads one answer.
        return known if edge.op in inside and not isinstance(edge.op, ops.Barrier | ops.GridSync) else None

    return graph.solve(axes, IN_REGISTERS | {"choice"}, operator.or_, across)
