"""Marks on disk as they come, from which a run that was stopped resumes."""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
import json
import sys
import threading
from dataclasses import asdict, astuple
from pathlib import Path

from kraise_lab import cache
from kraise_lab.course.marking import stamps
from kraise_lab.course.marking.marks import Mark, Reply
from kraise_lab.course.marking.supervisor import Question
from kraise_lab.errors import KraiseError

VERSION = 1

_TRIED_AGAIN = ("ungraded", "crashed")
"""Whatever stopped the run may have been their cause."""


class Journal:
    """A line of JSON for each answer. A line that is cut short, or of another version, is passed over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._marks: dict[str, Mark] = {}
        try:
            text = path.read_bytes() if path.exists() else b""
        except OSError as error:
            raise KraiseError(f"cannot read {path}: {error.strerror}") from None
        self._opening = "\n" if text and not text.endswith(b"\n") else ""
        stamp = functools.cache(stamps.of_file)
        for line in text.splitlines():
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                entry = json.loads(line)
                if entry["version"] == VERSION and all(stamp(f) == was for f, was in entry["files"].items()):
                    self._marks[entry["key"]] = Mark(**entry["mark"])

    def find(self, key: str) -> Mark | None:
        return self._marks.get(key)

    def add(self, key: str, submission: str, exercise: str, reply: Reply) -> None:
        """``submission`` is the first that has this answer. It and ``exercise`` are for whoever looks in."""
        if reply.mark.status in _TRIED_AGAIN:
            return
        about = {"version": VERSION, "submission": submission, "exercise": exercise}
        line = json.dumps({**about, "mark": asdict(reply.mark), "key": key, "files": reply.files})
        try:
            with self._lock, self.path.open("a", encoding="ascii") as file:
                file.write(f"{self._opening}{line}\n")
                self._opening = ""
        except OSError as error:
            raise KraiseError(f"cannot write {self.path}: {error.strerror}") from None


def key_of(question: Question, cases: str) -> str:
    """``cases`` is their stamp. The cache's keys cover the package's own source."""
    return cache.key(astuple(question), cases, _versions())


@functools.cache
def _versions() -> list[str]:
    return [sys.version, *map(importlib.metadata.version, ("numpy", "jax"))]
