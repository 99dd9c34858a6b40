"""Runs a submission's worker under limits. An answer that ends the worker costs only its own mark."""

from __future__ import annotations

import contextlib
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kraise_lab.course.marking.marks import Mark, Sheet, Status
from kraise_lab.course.marking.submissions import Submission
from kraise_lab.workers import Limits, Worker, WorkerError, python_command

_SECONDS_TO_START = 120
_STATUS_BY_CAUSE: Mapping[str, Status] = {
    "start": "ungraded",
    "crash": "crashed",
    "time": "time limit",
    "memory": "memory limit",
}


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
    with tempfile.TemporaryDirectory(prefix="kraise-lab-", ignore_cleanup_errors=True) as folder:
        module = f"{__package__}.worker"
        command = python_command(module, light=False, choices=list(choices), seed=seed, folder=folder)
        with contextlib.closing(Worker(command)) as worker:
            for number, name in enumerate(pending):
                try:
                    if not worker.is_running:  # So that starting is not charged to an answer.
                        worker.ask(None, replace(limits, seconds=_SECONDS_TO_START), stop)
                except WorkerError as error:
                    fault = Mark("ungraded", f"the grader could not start: it {error}")
                    marks.update(dict.fromkeys(pending[number:], fault))
                    break
                try:
                    marks[name] = Mark(**worker.ask([name, submission.answers[name]], limits, stop))
                except WorkerError as error:
                    marks[name] = Mark(_STATUS_BY_CAUSE[error.cause], str(error))
    return Sheet(submission.name, marks, submission.problems)
