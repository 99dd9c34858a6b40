"""When threads cannot all go through each operation together."""

from __future__ import annotations

from kraise_lab.ir import Op


class NeedsInterleaving(Exception):
    """Threads cannot go in step from the top-level operation ``start`` on, because of ``cause``."""

    def __init__(self, start: Op, cause: Op, reason: str) -> None:
        super().__init__(reason)
        self.start, self.cause, self.reason = start, cause, reason
