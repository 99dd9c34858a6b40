"""The memory through which Python and a compiled kernel talk. Every field is a 64-bit word."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from kraise_lab.analysis.facts import element_strides
from kraise_lab.ir import Buffer, Geometry, Member, Program, ScalarParam, Space, ops

WORD = 8
LINE = 64
"""The bytes of a cache line, and of the widest vector."""


class Status(enum.IntFlag):
    DONE = 0
    STOPPED = 1
    FAILED = 2
    """An assertion."""
    STRAYED = 4
    WAITING = 8


class Control(enum.IntEnum):
    """What the workers of a launch have in common. Those that are often written have a line to themselves."""

    PATIENCE = 0
    """A block stops once its loops have done more work than this. A negative number stops the launch."""
    NEXT_BLOCK = 16
    ENDED = 24
    SLOTS_USED = 25
    ARRIVED = 32
    """Blocks at a grid sync, plus 2**32 for each that has ended."""
    SYNCS = 40
    DISSENT = 41
    SLOTS = 48
    """From here on, a line for each block that may be resident."""


class Slot(enum.IntEnum):
    LOCK = 0
    BLOCK = 1
    RESUME = 2
    """Where the block is to go on, from 1. It is 0 in an empty slot."""


class Share(enum.IntEnum):
    """One worker's part in a launch."""

    CONTROL = 0
    FRAMES = 1
    NUMBER = 2
    CHUNK = 3
    TURNS = 4
    """How many workers take chunks in turn. If none, each takes the next when it is free."""
    ALONE = 5
    OWNS_COPIES = 6
    """Whether no other worker updates the arrays that each may have a copy of."""
    PRINTS = 7
    PRINTED = 8
    ASSERTION = 9
    STRAYED = 10
    """``Status.STRAYED``, once the log has an entry."""
    LOG = 11
    """From here on, the first thread to break each bound, its index and the limit."""


LOG_WORDS = 3
PRINT_HEADING = 2
"""A print's record has the thread and the number of the print, and then the arguments."""


class Site(NamedTuple):
    """What an entry of the log is about."""

    op: ops.Access
    buffer: Buffer | None
    axis: int | None = None
    member: Member | None = None


Fixed: TypeAlias = str | tuple[str, int] | tuple[str, Buffer, int]


def fixed_words(
    program: Program, geometry: Geometry, values: Sequence[Any], frame_bytes: int = 0, slots: int = 0
) -> dict[Fixed, int]:
    """What is the same for every launch on this grid and these shapes. The keys follow the program."""
    words: dict[Fixed, int] = {"blocks": geometry.blocks, "shared_bytes": geometry.shared_bytes}
    words |= {"frame_bytes": frame_bytes, "slots": slots}
    for kind, sizes in (
        ("grid_dim", geometry.grid),
        ("block_dim", geometry.block),
        ("range_dim", geometry.range_dim),
    ):
        words |= {(kind, axis): size for axis, size in enumerate(sizes)}
    for param, value in zip(program.params, values, strict=True):
        if not isinstance(param, ScalarParam):
            for kind, numbers in (("extent", value.shape), ("stride", element_strides(value))):
                words |= {(kind, param.buffer, axis): number for axis, number in enumerate(numbers)}
    return words


def passed_buffers(program: Program) -> list[Buffer]:
    """A launch's arguments are the addresses of these, and then the bytes of each scalar."""
    arguments = [param.buffer for param in program.array_params]
    tables = (b for b in program.buffers if b.space in (Space.GLOBAL, Space.CONSTANT) and b not in arguments)
    return [*arguments, *tables]
