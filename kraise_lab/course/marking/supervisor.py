"""Runs a submission's worker under limits. An answer that ends the worker costs only its own mark."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from kraise_lab.course.marking.mailbox import Job, Mailbox
from kraise_lab.course.marking.marks import Mark, Sheet
from kraise_lab.course.marking.submissions import Submission

_WORKER = "kraise_lab.course.marking.worker"
_SECONDS_TO_START = 120
_SECONDS_BETWEEN_LOOKS = 0.02
_LOOKS_BETWEEN_CENSUSES = 10


@dataclass(frozen=True)
class Limits:
    seconds: float = 60
    """For each answer."""
    megabytes: int = 2048
    """Resident, in the worker and the processes that it starts."""


def mark_submission(
    submission: Submission,
    names: Sequence[str],
    choices: Sequence[str],
    limits: Limits,
    seed: int = 0,
    stop: threading.Event | None = None,
) -> Sheet:
    """``choices`` are what the worker passes to ``catalogue.select``, to find the exercises in ``names``."""
    marks = dict.fromkeys(names, Mark("missing"))
    pending = [name for name in names if name in submission.answers]
    while pending:
        with tempfile.TemporaryDirectory(prefix="kraise-lab-", ignore_cleanup_errors=True) as folder:
            mailbox = Mailbox(Path(folder))
            mailbox.write_job(Job(list(choices), {name: submission.answers[name] for name in pending}, seed))
            with contextlib.closing(_Worker(mailbox, limits, stop or threading.Event())) as worker:
                made = worker.marks(len(pending))
        marks.update(zip(pending, made, strict=False))
        pending = pending[len(made) :]
    return Sheet(submission.name, marks, submission.problems)


class _Worker:
    def __init__(self, mailbox: Mailbox, limits: Limits, stop: threading.Event) -> None:
        self._mailbox, self._limits, self._stop = mailbox, limits, stop
        # It imports what this process would, and not a student's numpy.py from the current folder.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", _WORKER, str(mailbox.folder)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._root = psutil.Process(self._process.pid)
        self._family = {self._root}

    def marks(self, count: int) -> list[Mark]:
        """At least one. If there are fewer than ``count``, the last says what ended the worker."""
        if ending := self._wait_for(self._mailbox.ready, _SECONDS_TO_START):
            return [Mark("ungraded", f"the grader could not start: it {ending.message}")] * count
        marks: list[Mark] = []
        for number in range(count):
            if ending := self._wait_for(self._mailbox.mark_file(number), self._limits.seconds):
                return [*marks, ending]
            marks.append(self._mailbox.read_mark(number))
        return marks

    def close(self) -> None:
        self._take_census()
        for process in self._family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._process.wait()

    def _wait_for(self, path: Path, seconds: float) -> Mark | None:
        """Polling works on every system, as resource limits do not."""
        deadline, looks = time.monotonic() + seconds, 0
        while True:
            status = self._process.poll()  # First, as writing the file may be the worker's last act.
            if self._stop.is_set():
                raise KeyboardInterrupt
            if path.exists():
                return None
            if status is not None:
                return Mark("crashed", f"ended its process, with status {status}")
            if looks % _LOOKS_BETWEEN_CENSUSES == 0:
                self._take_census()
            if self._resident_bytes() > self._limits.megabytes << 20:
                return Mark("memory limit", f"used more than {self._limits.megabytes} MB")
            if time.monotonic() > deadline:
                return Mark("time limit", f"ran for more than {seconds:g} s")
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            looks += 1

    def _take_census(self) -> None:
        """A child is remembered, since it can no longer be found once its parent has ended."""
        with contextlib.suppress(psutil.Error):
            self._family.update(self._root.children(recursive=True))

    def _resident_bytes(self) -> int:
        total = 0
        for process in self._family:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total
