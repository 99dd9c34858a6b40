"""The manners of access, and what it means when two of them meet with nothing to order them."""

from __future__ import annotations

from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from kraise_lab.ir import ops

Role: TypeAlias = Literal["read", "volatile-read", "atomic-read", "comparand", "write", "signal", "atomic"]
"""A comparand is a read that feeds a compare-and-swap. A signal is a volatile store after a fence."""
Conflict: TypeAlias = Literal["race", "stale-read", "race-across-blocks"]


class Manner(NamedTuple):
    role: Role
    width: int = 0
    block_scoped: bool = False

    @property
    def reads_only(self) -> bool:
        return self.role in ("read", "volatile-read", "atomic-read", "comparand")

    @property
    def stores(self) -> bool:
        return self.role in ("write", "signal")


READ, WRITE = Manner("read"), Manner("write")


def manners_of(op: ops.Access, feeds_swap: bool, fences: bool) -> tuple[Manner, ...]:
    """A volatile store has two, as it depends on whether its thread has passed a fence."""
    width = op.element.size * op.count
    if op.is_atomic:
        return (Manner("atomic-read" if isinstance(op, ops.Load) else "atomic", width, op.scope == "block"),)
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
    if all(not manner.reads_only or manner.role == "atomic-read" for manner in (a, b)):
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
