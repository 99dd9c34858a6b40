"""The outcome of grading, as plain data that can leave a process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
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
class Reply:
    """To one question."""

    mark: Mark
    files: Mapping[str, str] = field(default_factory=dict)
    """The stamp of each that the exercise read."""
    printed: str = ""
    exercise: str = ""
    grade: str = ""
    evidence: str = ""
    """These three are pickles in base64. Only a notebook gets them, since the answer is its own code."""


@dataclass(frozen=True)
class Sheet:
    """One submission's marks, by exercise."""

    submission: str
    marks: Mapping[str, Mark]
    problems: tuple[str, ...] = ()

    @property
    def passed(self) -> int:
        return sum(mark.status == "passed" for mark in self.marks.values())
