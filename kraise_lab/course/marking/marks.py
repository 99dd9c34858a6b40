"""The outcome of grading, as plain data that can leave a process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

Status: TypeAlias = Literal[
    "passed", "failed", "missing", "time limit", "memory limit", "crashed", "ungraded"
]


@dataclass(frozen=True)
class Mark:
    status: Status
    message: str = ""
    reason: str | None = None
    """For ``failed``, as on a Grade."""
    size: int | list[int] | None = None


@dataclass(frozen=True)
class Sheet:
    """One submission's marks, by exercise."""

    submission: str
    marks: Mapping[str, Mark]
    problems: tuple[str, ...] = ()

    @property
    def passed(self) -> int:
        return sum(mark.status == "passed" for mark in self.marks.values())
