"""Where a buffer lies, as compiled code sees it."""

from __future__ import annotations

from dataclasses import dataclass

from kraise_lab.backends.llvm.writer import TRUE, Operand
from kraise_lab.ir import Buffer


@dataclass(frozen=True)
class Place:
    buffer: Buffer
    base: Operand
    size: Operand
    exclusive: Operand = TRUE
    """Whether no other worker can touch it."""
    is_small: bool = True
    lane_bytes: int = 0
    """In local memory, the distance between the lanes' copies."""
    spacing: int = 1
    """In local memory, how many bytes lie under each of one lane's."""
