"""The process that grades one submission. It writes each mark to a file of its own as soon as it has it."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np

from kraise_lab import cache
from kraise_lab.course.catalogue import select
from kraise_lab.course.definition import Exercise, ExerciseError
from kraise_lab.course.grading import grade
from kraise_lab.course.marking.marks import Mark
from kraise_lab.view import words

JOB = "job.json"
READY = "ready"


def mark_file(folder: Path, number: int) -> Path:
    return folder / f"mark-{number}.json"


def main(folder: Path) -> None:
    job = json.loads((folder / JOB).read_text(encoding="utf-8"))
    exercises = select(job["choices"])
    # Whatever an answer writes lands in a folder that is thrown away.
    cache.configure(max_bytes=0)
    (folder / "work").mkdir()
    os.chdir(folder / "work")
    (folder / READY).touch()
    for number, (name, answer) in enumerate(job["answers"]):
        draft = folder / "draft"
        draft.write_text(json.dumps(asdict(_mark(exercises[name], answer, job["seed"]))), encoding="utf-8")
        draft.replace(mark_file(folder, number))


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
    main(Path(sys.argv[1]))
