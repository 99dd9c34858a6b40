"""What a thread does with a volatile or an atomic read, which tells a flag from data."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, TypeAlias, get_args

from kraise_lab.analysis.going_on import GoingOn
from kraise_lab.analysis.graph import Graph, steering_operands
from kraise_lab.analysis.solver import ARITHMETIC, IN_REGISTERS, Node, Way
from kraise_lab.ir import Op, Region, Space, Value, ops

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
    loops = (op for op in graph.ops if isinstance(op, ops.Loop))
    # Also through memory, as one thread may look and then tell its block.
    return {
        loop
        for loop in loops
        if any(not _moves_on(graph, loop, op) for op in _deciding(graph, loop, polls, get_args(Way)))
        and not _only_retries(loop)
    }


def _deciding(
    graph: Graph, loop: ops.Loop, polls: Collection[ops.Access], ways: Collection[Way]
) -> list[ops.Access]:
    """The polls inside a loop that reach its condition in these ways."""
    inside = set(Region([loop]).walk())
    if inside.isdisjoint(polls):
        return []
    reached = graph.reach([loop.condition], ways, lambda edge: edge.op in inside, backward=True)
    return [op for op in polls if op in inside and any(value in reached for value in op.results)]


def _moves_on(graph: Graph, loop: ops.Loop, op: ops.Access) -> bool:
    """Whether it takes a ticket, or claims the first empty slot, in memory that nothing else frees."""
    memories = {graph.memories[buffer] for buffer in graph.targets[op]}
    writes = (other for other in graph.targets if not isinstance(other, ops.Load))
    others = [other for other in writes if any(graph.memories[b] in memories for b in graph.targets[other])]
    if not isinstance(op, ops.Atomic) or not all(
        isinstance(o, ops.Atomic) and o.kind == op.kind for o in others
    ):
        return False
    if op.kind == "add":
        return all(isinstance(other, ops.Atomic) and (other.value.constant or 0) > 0 for other in others)
    if others != [op] or op.compare is None or op.compare.constant is None:
        return False
    moving = graph.reach(loop.params, ARITHMETIC)
    return any(value in moving for value in op.address.operands)


def _only_retries(loop: ops.Loop) -> bool:
    """Whether it goes on only after a compare-and-swap has failed, and then expects what that found.

    Each trip then means that another thread has got further, so none waits for another.
    """
    going_on = GoingOn(loop)

    def bits(value: Value) -> Value:
        op = going_on.definitions.get(value)
        if not isinstance(op, ops.Apply) or op.result.type.size != op.args[0].type.size:
            return value
        keeps = op.intrinsic == "cast" and op.result.type.is_integer and op.args[0].type.is_integer
        return bits(op.args[0]) if keeps or op.intrinsic == "bitcast" else value

    tests = ((going_on.definitions.get(value), truth) for value, truth in going_on.truths.items())
    differing = [
        set(map(bits, op.args))
        for op, truth in tests
        if isinstance(op, ops.Apply) and op.intrinsic == ("ne" if truth else "eq")
    ]
    swaps = (
        (op.result, bits(op.compare))
        for op in Region([loop]).walk()
        if isinstance(op, ops.Atomic) and op.compare
    )
    return any(
        {found, expected} in differing
        and expected in loop.params
        and bits(going_on.following(expected)) is found
        for found, expected in swaps
    )


def heeded(graph: Graph, polls: Collection[ops.Access]) -> frozenset[ops.Access]:
    """Those whose value decides a branch or an address. Any other could as well have come sooner."""
    steering = [value for op in graph.ops for value in steering_operands(op)]
    deciding = graph.reach(steering, ARITHMETIC | {"exchange", "memory"}, backward=True)
    return frozenset(op for op in polls if any(value in deciding for value in op.results))


def _awaited(graph: Graph, loop: ops.Loop, polls: Collection[ops.Access]) -> list[ops.Access]:
    if not (spinning := _deciding(graph, loop, polls, IN_REGISTERS | {"control"})):
        return []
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
