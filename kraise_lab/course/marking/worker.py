"""The process that grades one submission. It hands over each mark as soon as it has it."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import numpy as np

from kraise_lab import cache
from kraise_lab.course.catalogue import select
from kraise_lab.course.definition import Exercise, ExerciseError
from kraise_lab.course.grading import grade
from kraise_lab.course.marking.mailbox import Mailbox
from kraise_lab.course.marking.marks import Mark
from kraise_lab.view import words


def main(mailbox: Mailbox) -> None:
    job = mailbox.read_job()
    exercises = select(job.choices)
    cache.configure(max_bytes=0)
    # Whatever an answer writes lands in a folder that is thrown away.
    (mailbox.folder / "work").mkdir()
    os.chdir(mailbox.folder / "work")
    mailbox.ready.touch()
    for number, (name, answer) in enumerate(job.answers.items()):
        mailbox.write_mark(number, _mark(exercises[name], answer, job.seed))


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


if __name__ == "__main__":
    main(Mailbox(Path(sys.argv[1])))
