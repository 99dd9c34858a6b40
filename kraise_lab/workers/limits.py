"""What a worker may use, and the watch that is kept on it."""

from __future__ import annotations

import contextlib
import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from kraise_lab.workers import activity

if TYPE_CHECKING:
    import psutil

Cause: TypeAlias = Literal["start", "crash", "time", "memory"]

SECONDS_BETWEEN_LOOKS = 0.02

_SECONDS_BETWEEN_CENSUSES = 0.2
_LONGEST_LOOK_AWAY = 0.1
"""Any more time between two looks is a pause of the watcher, or of the whole machine."""
_SECONDS_TO_SEEM_ASLEEP = 1.0
"""A busy machine gives every process a turn sooner than this."""
_SHARE_WHILE_HELD = 0.05
"""Of the time for which it is stopped, or waits for a disk. Not 0, or work that stops itself never ends."""


@dataclass(frozen=True)
class Limits:
    """For one request. They cover the worker and the processes that it starts."""

    seconds: float
    """Spent computing, sleeping or blocked. A pause does not count, nor a wait for a processor."""
    megabytes: float = math.inf
    """Resident."""
    processor_seconds: float = math.inf


FOR_AN_ANSWER = Limits(60, 2048)
"""In a notebook, and in ``kraise-lab grade`` unless it is told otherwise."""


class WorkerError(Exception):
    """A request got no reply. Its text goes after a subject, as in "the answer ran for more than 5 s"."""

    def __init__(self, cause: Cause, text: str, said: str = "") -> None:
        super().__init__(text)
        self.cause = cause
        self.said = said
        """The start of what a worker printed before it crashed."""


class Family:
    """A worker and its descendants. They are polled, as resource limits do not work on every system."""

    def __init__(self, pid: int, *, with_orphans: bool = False) -> None:
        """``with_orphans`` is for the only child of a process that adopts them."""
        import psutil

        self._members: list[psutil.Process] = []
        self._unless_gone = contextlib.suppress(psutil.Error)
        self._counted_at = time.monotonic()
        with self._unless_gone:
            self._members.append(psutil.Process(pid))
        self._roots = [psutil.Process()] if with_orphans else self._members[:1]

    def take_census(self, *, if_due: bool = False) -> list[int]:
        """Gives those that are new. Each is remembered, as it cannot be found once its parent has ended."""
        if if_due and time.monotonic() < self._counted_at + _SECONDS_BETWEEN_CENSUSES:
            return []
        new: list[psutil.Process] = []
        for root in self._roots:
            with self._unless_gone:
                known = set(self._members)
                new = [found for found in root.children(recursive=True) if found not in known]
        self._members += new
        self._counted_at = time.monotonic()
        return [member.pid for member in new]

    def kill(self) -> list[int]:
        """Gives who they were."""
        self.take_census()
        while True:
            for member in self._members:
                with self._unless_gone:
                    member.kill()
            if len(self._members) == 1 or not self.take_census():  # One may have started another meanwhile.
                return [member.pid for member in self._members]

    def processor_seconds(self) -> float:
        total = 0.0
        for member in self._members:
            with self._unless_gone:
                total += sum(member.cpu_times()[:4])  # With the children that it has waited for.
        return total

    def resident_bytes(self) -> int:
        """A fork shares its parent's memory, so each descendant counts only what is its own."""
        total = 0
        for number, member in enumerate(self._members):
            with self._unless_gone:
                is_shared = number and activity.IS_LINUX
                total += member.memory_full_info().uss if is_shared else member.memory_info().rss
        return total

    def peak_bytes(self) -> int:
        return sum(map(activity.peak_bytes, self._members[:1]))

    def thread_states(self) -> set[str]:
        return {state for member in self._members for state in activity.thread_states(member.pid)}


class Watch:
    """Keeps a family to its limits, from now on."""

    def __init__(self, family: Family, limits: Limits, *, is_fresh: bool = False) -> None:
        """Of a fresh worker, which has one request, the memory that counts is what that adds."""
        self._family, self._limits, self._is_fresh = family, limits, is_fresh
        self._looked_at = time.monotonic()
        self._processor_seconds = family.processor_seconds()
        self._used = self._computed = self._idle = 0.0
        self._spare = activity.spare_seconds()
        self._first_peak = family.peak_bytes()
        self._most_bytes = limits.megabytes * 2**20 + is_fresh * family.resident_bytes()

    def look(self) -> None:
        """Raises WorkerError once a limit has been passed."""
        limits = self._limits
        if limits == Limits(math.inf):
            return
        self._family.take_census(if_due=True)
        self.look_at_memory()
        self._keep_time()
        if self._computed > limits.processor_seconds:
            raise WorkerError("time", f"computed for more than {limits.processor_seconds:g} s")
        if self._used > limits.seconds:
            raise WorkerError("time", f"ran for more than {limits.seconds:g} s")

    def look_at_memory(self) -> None:
        peak = self._family.peak_bytes() if self._is_fresh else 0
        if max(self._family.resident_bytes(), peak * (peak > self._first_peak)) > self._most_bytes:
            raise WorkerError("memory", f"used more than {self._limits.megabytes} MB")

    def _keep_time(self) -> None:
        now, processor_seconds = time.monotonic(), self._family.processor_seconds()
        passed = min(now - self._looked_at, _LONGEST_LOOK_AWAY)
        computed = max(processor_seconds - self._processor_seconds, 0)
        self._looked_at, self._processor_seconds = now, processor_seconds
        self._idle = 0 if computed else self._idle + passed
        self._computed += computed
        self._used += max(computed, passed and passed * self._share_asleep(passed))

    def _share_asleep(self, passed: float) -> float:
        if not activity.IS_LINUX:  # Nobody waits for a processor while one is free.
            before, self._spare = self._spare, activity.spare_seconds()
            return 1 if self._idle > _SECONDS_TO_SEEM_ASLEEP else min((self._spare - before) / passed, 1)
        states = self._family.thread_states()
        return 0 if "R" in states else _SHARE_WHILE_HELD if states & {"D", "T"} else 1
