"""The manners of access, and what it means when two of them meet with nothing to order them."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from kraise_lab.ir import Op, Value, ops
from kraise_lab.ir.flow import joins
from kraise_lab.simulate.code import Code

Role: TypeAlias = Literal["read", "volatile-read", "comparand", "write", "signal", "atomic"]
"""A comparand is a read that feeds a compare-and-swap. A signal is a volatile store after a fence."""
Conflict: TypeAlias = Literal["race", "stale-read", "race-across-blocks"]


class Manner(NamedTuple):
    role: Role
    width: int = 0
    block_scoped: bool = False

    @property
    def reads_only(self) -> bool:
        return self.role in ("read", "volatile-read", "comparand")

    @property
    def stores(self) -> bool:
        return self.role in ("write", "signal")


READ, WRITE = Manner("read"), Manner("write")


def manners_of(op: ops.Access, feeds_swap: bool, fences: bool) -> tuple[Manner, ...]:
    """A volatile store has two, as it depends on whether its thread has passed a fence."""
    width = op.element.size * op.count
    if isinstance(op, ops.Atomic):
        return (Manner("atomic", width, op.scope == "block"),)
    if isinstance(op, ops.Store):
        return (WRITE, Manner("signal", width)) if op.volatile and fences else (WRITE,)
    assert isinstance(op, ops.Load)
    return (Manner("volatile-read", width) if op.volatile else Manner("comparand") if feeds_swap else READ,)


@cache
def conflict(a: Manner, b: Manner) -> Conflict | None:
    if a.reads_only and b.reads_only:
        return None
    if {a, b} & {READ, WRITE}:
        return "race"
    if not a.reads_only and not b.reads_only:
        return (
            "race"
            if a.width != b.width
            else "race-across-blocks"
            if a.block_scoped or b.block_scoped
            else None
        )
    if {a.role, b.role} == {"volatile-read", "signal"} and a.width == b.width:
        return None
    return "stale-read"


def comparands(code: Code) -> dict[ops.Atomic, list[ops.Load]]:
    """For each compare-and-swap, the plain loads of the same buffer that its comparand is computed from."""
    swaps = [op for op in code.targets if isinstance(op, ops.Atomic) and op.compare]
    sources: dict[Value, tuple[Value, ...]] = {}
    loads: dict[Value, Op] = {}
    for op in code.ops if swaps else ():
        sources.update(joins(op))
        if isinstance(op, ops.PURE):
            sources[op.result] = code.operands[op]
        loads.update(dict.fromkeys(op.results, op))
    found = defaultdict(list)
    for swap in swaps:
        assert swap.compare is not None
        pending, seen = [swap.compare], {swap.compare}
        while pending:
            value = pending.pop()
            load = loads.get(value)
            if (
                isinstance(load, ops.Load)
                and not load.volatile
                and {*code.targets[load]} & {*code.targets[swap]}
            ):
                found[swap].append(load)
            pending += set(sources.get(value, ())) - seen
            seen.update(pending)
    return dict(found)
