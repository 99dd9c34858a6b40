"""The grader's worker. It runs no answer and no instructor's file, so every fork of it starts alike."""

from __future__ import annotations

import gc
import importlib
import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from kraise_lab.course.catalogue import find
from kraise_lab.course.grading import grade
from kraise_lab.course.marking import sitting
from kraise_lab.course.marking.marks import Mark, Status
from kraise_lab.course.marking.supervisor import Question
from kraise_lab.workers import Limits
from kraise_lab.workers.apart import FORKS, run_apart, termination_held

_STATUS_BY_CAUSE: dict[str, Status] = {"crash": "crashed", "time": "time limit", "memory": "memory limit"}

# Between them these load what nearly every answer needs. Each fails at once, which is all that is wanted.
_REHEARSALS = (
    ("block_max", "def k(out, x):\n    out[0] = max(x[cuda.grid(1)], 0)"),
    ("scale", "__global__ void k() {}"),  # Clang precompiles the prelude for its second source.
    ("odd_block_sum", "__global__ void k(float* out) { __syncthreads(); out[blockIdx.x] = 0; }"),
)


def start(folder: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    libraries: list[str] = []
    os.chdir(os.path.dirname(folder))  # The notebook's may be renamed or removed.
    if FORKS:
        sitting.set_up()
        with termination_held():  # Precompiling takes a temporary folder.
            for name, answer in _REHEARSALS:
                grade(find(name), answer)

    def reply(request: dict[str, Any]) -> dict[str, Any]:
        question = Question(limits=Limits(**request.pop("limits")), **request)
        while FORKS and libraries:
            importlib.import_module(libraries.pop())
        gc.freeze()  # Or a fork's first collection would copy all the memory that it shares.
        said, error = run_apart(partial(sitting.sit, question), question.limits, folder)
        if error and "libraries" in said:
            said["mark"] = asdict(Mark(_STATUS_BY_CAUSE[error.cause], str(error)))
        elif error:
            said["mark"] = asdict(Mark("ungraded", f"the exercise did not load: it {error}"))
        libraries.extend([*said.pop("libraries", ()), *said.pop("late_imports", ())])
        return said

    return reply
