"""The process that grades one submission."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from kraise_lab import cache
from kraise_lab.course.catalogue import select
from kraise_lab.course.definition import Exercise, ExerciseError
from kraise_lab.course.grading import grade
from kraise_lab.course.marking.marks import Mark
from kraise_lab.view import words
from kraise_lab.workers import protocol


def start(choices: list[str], seed: int, folder: str) -> Callable[[list[str] | None], dict[str, Any] | None]:
    """A request is an exercise's name and the answer to it. An empty one asks whether it has started."""
    protocol.silence(2)  # An answer may print from another thread, in the middle of a reply.
    exercises = select(choices)
    cache.configure(max_bytes=0)
    os.chdir(tempfile.mkdtemp(dir=folder))  # Whatever an answer writes lands in a folder that is thrown away.
    return lambda request: asdict(_mark(exercises[request[0]], request[1], seed)) if request else None


def _mark(exercise: Exercise, answer: str, seed: int) -> Mark:
    try:
        result = grade(exercise, answer, seed=seed)
    except ExerciseError as error:
        return Mark("ungraded", str(error))
    except MemoryError:
        return Mark("memory limit")
    except Exception as error:
        return Mark("ungraded", words.clip(f"the grader failed: {type(error).__name__}: {error}", 500))
    if result.passed:
        return Mark("passed")
    message = words.clip(f"{result.headline}: {result.message}", 500)
    return Mark("failed", message, result.reason, np.asarray(result.size).tolist())
