"""When threads cannot all go through each operation together."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.ir import Op, Program, ops
from kraise_lab.ir.flow import meeting_kind


class NeedsInterleaving(Exception):
    """Threads cannot go in step from the top-level operation ``start`` on, because of ``cause``."""

    def __init__(self, start: Op, cause: Op, reason: str) -> None:
        super().__init__(reason)
        self.start, self.cause, self.reason = start, cause, reason


def may_meet_elsewhere(program: Program, op: Op, splits: Sequence[Op]) -> bool:
    """Whether lanes that left at one of the ``splits`` around this operation can come to one like it."""
    everything, kind = list(program.body.walk()), meeting_kind(op)
    for split in splits:
        own = next(set(region.walk()) for region in split.regions if op in region.walk())
        loops = [outer for outer in everything if isinstance(outer, ops.Loop) and split in outer.body.walk()]
        start = everything.index(loops[0] if loops else split)
        if any(meeting_kind(other) == kind and (loops or other not in own) for other in everything[start:]):
            return True
    return False
