"""A notebook's end of the route: it hands in one cell, and gets its Grade back."""

from __future__ import annotations

import base64
import functools
import pickle
import sys
from dataclasses import replace
from typing import Any

import psutil

from kraise_lab.course.definition import ExerciseError
from kraise_lab.course.grading import Grade
from kraise_lab.course.marking.supervisor import Grader, Question
from kraise_lab.workers import FOR_AN_ANSWER


@functools.cache
def grader() -> Grader:
    return Grader(psutil.Process().environ())  # As the kernel started, before any cell could change it.


def grade_cell(name: str, file: str | None, answer: str, cell: tuple[int | None, int]) -> Grade:
    try:
        reply = grader().ask(Question(name, file, answer, FOR_AN_ANSWER, cell=cell))
    except KeyboardInterrupt:
        grader().close()
        grader().start()
        raise KeyboardInterrupt from None
    sys.stdout.write(reply.printed)
    if reply.mark.status == "ungraded":
        raise ExerciseError(reply.mark.message)
    if reply.mark.status not in ("passed", "failed"):
        return Grade(_unpacked(reply.exercise), "unfinished", f"The answer {reply.mark.message}.")
    result: Grade = _unpacked(reply.grade)
    try:
        return replace(result, evidence=_unpacked(reply.evidence))
    except Exception:  # There is none, or it needs something that only the answer's process had.
        return result


def _unpacked(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))
