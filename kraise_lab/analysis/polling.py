"""What a thread does with a volatile or an atomic read, which tells a flag from data."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, TypeAlias

from kraise_lab.analysis.graph import Graph, steering_operands
from kraise_lab.analysis.solver import ARITHMETIC, IN_REGISTERS, Edge, Node
from kraise_lab.ir import Op, Region, Space, ops

Purpose: TypeAlias = Literal["awaited", "tested", "data"]
"""A loop goes on until it changes; it only decides branches; or it reaches a result or an address."""


def purposes(graph: Graph, polls: Collection[ops.Access]) -> dict[ops.Access, Purpose]:
    awaited = {poll for op in graph.ops if isinstance(op, ops.Loop) for poll in _awaited(graph, op, polls)}
    data = graph.reach(_results(graph), ARITHMETIC | {"exchange", "memory"}, backward=True)
    return {
        op: "awaited" if op in awaited else "data" if any(value in data for value in op.results) else "tested"
        for op in polls
    }


def spins(graph: Graph, polls: Collection[ops.Access]) -> set[Op]:
    """The loops that may go on until another thread does something."""
    return {op for op in graph.ops if isinstance(op, ops.Loop) and _awaited(graph, op, polls)}


def heeded(graph: Graph, polls: Collection[ops.Access]) -> frozenset[ops.Access]:
    """Those whose value decides a branch or an address. Any other could as well have come sooner."""
    steering = [value for op in graph.ops for value in steering_operands(op)]
    deciding = graph.reach(steering, ARITHMETIC | {"exchange", "memory"}, backward=True)
    return frozenset(op for op in polls if any(value in deciding for value in op.results))


def _awaited(graph: Graph, loop: ops.Loop, polls: Collection[ops.Access]) -> list[ops.Access]:
    inside = set(Region([loop]).walk())

    def within(edge: Edge) -> bool:
        return edge.op in inside

    if inside.isdisjoint(polls):
        return []
    deciding = graph.reach([loop.condition], IN_REGISTERS | {"control"}, within, backward=True)
    spinning = [op for op in polls if op in inside and op in deciding]
    flags = {buffer for op in spinning for buffer in graph.targets[op]}
    # The first look may come before the loop.
    first = graph.reach([loop.condition], ARITHMETIC, backward=True)
    return spinning + [op for op in polls if op.results[0] in first and flags.intersection(graph.targets[op])]


def _results(graph: Graph) -> list[Node]:
    found: list[Node] = [value for op in graph.ops if isinstance(op, ops.Print) for value in op.args]
    for op, buffers in graph.targets.items():
        leaves = any(buffer.space is Space.GLOBAL for buffer in buffers)
        found += op.operands if leaves else op.address.operands
    return found
