"""What a worker may use, and the watch that is kept on it."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    import psutil

Cause: TypeAlias = Literal["start", "crash", "time", "memory"]

_SECONDS_BETWEEN_CENSUSES = 0.2


@dataclass(frozen=True)
class Limits:
    """For one request. They cover the worker and the processes that it starts."""

    seconds: float
    """By the clock."""
    megabytes: float = math.inf
    """Resident."""
    processor_seconds: float = math.inf


class WorkerError(Exception):
    """A request got no reply. Its text goes after a subject, as in "the answer ran for more than 5 s"."""

    def __init__(self, cause: Cause, text: str, said: str = "") -> None:
        super().__init__(text)
        self.cause = cause
        self.said = said
        """The start of what a worker printed before it crashed."""


class Family:
    """A worker and its descendants. They are polled, as resource limits do not work on every system."""

    def __init__(self, pid: int) -> None:
        import psutil

        self._members: list[psutil.Process] = []
        self._unless_gone = contextlib.suppress(psutil.Error)
        self._counted_at = time.monotonic()
        with self._unless_gone:
            self._members.append(psutil.Process(pid))

    def watch(self, limits: Limits) -> Callable[[], None]:
        """The clock starts now. What it returns raises WorkerError once a limit has been passed."""
        deadline = time.monotonic() + limits.seconds
        busy_until = self._processor_seconds() + limits.processor_seconds

        def look() -> None:
            if time.monotonic() > self._counted_at + _SECONDS_BETWEEN_CENSUSES:
                self._take_census()
            if self._total(lambda member: member.memory_info().rss) > limits.megabytes * 2**20:
                raise WorkerError("memory", f"used more than {limits.megabytes} MB")
            if self._processor_seconds() > busy_until:
                raise WorkerError("time", f"computed for more than {limits.processor_seconds:g} s")
            if time.monotonic() > deadline:
                raise WorkerError("time", f"ran for more than {limits.seconds:g} s")

        return look

    def kill(self) -> None:
        self._take_census()
        for member in self._members:
            with self._unless_gone:
                member.kill()

    def _take_census(self) -> None:
        """A child is remembered, since it can no longer be found once its parent has ended."""
        for root in self._members[:1]:
            with self._unless_gone:
                self._members += set(root.children(recursive=True)).difference(self._members)
        self._counted_at = time.monotonic()

    def _processor_seconds(self) -> float:
        return self._total(lambda member: sum(member.cpu_times()[:2]))

    def _total(self, measure: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        for member in self._members:
            with self._unless_gone:
                total += measure(member)
        return total
