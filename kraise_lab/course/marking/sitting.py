"""What happens in the process that one answer has to itself."""

from __future__ import annotations

import base64
import contextlib
import functools
import gc
import importlib
import io
import os
import pickle
import random
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from kraise_lab import cache
from kraise_lab.course import catalogue
from kraise_lab.course.definition import Case, Exercise, ExerciseError, Size
from kraise_lab.course.grading import Grade, grade
from kraise_lab.course.marking import stamps
from kraise_lab.course.marking.marks import Mark
from kraise_lab.course.marking.supervisor import Question
from kraise_lab.errors import cell_name
from kraise_lab.frontend.cpp import process
from kraise_lab.view import words

_RAISING = "kraise_lab.backends.raised"
_SAFE_TO_FORK = ("jax", _RAISING, "scipy.linalg", "scipy.ndimage", "scipy.signal", "scipy.special")
"""Libraries that are slow to import. Once an exercise has needed one, the worker has it ready."""
_LATE_IMPORTS = (
    *(f"kraise_lab.{name}" for name in ("check.profile", "runtime.jax_function", "backends.xla.clearing")),
    *("kraise_lab.backends.xla.under_jax", "jaxlib.mlir.dialects.builtin", "jaxlib.mlir.dialects.mhlo"),
)
"""Likewise, but it is grading that needs them."""
_MOST_PRINTED = 20_000
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(_MOST_PRINTED - self.tell(), 0)])
        return len(text)

    def close(self) -> None:
        """What it holds is still wanted after an answer has closed its output."""


@functools.cache
def set_up() -> None:
    """A fork finds it done."""
    process.parse_in_this_process()
    cache.configure(max_bytes=0)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def sit(question: Question) -> Iterator[dict[str, Any]]:
    """Yields the fields of a Reply. No limit applies until the exercise is ready."""
    set_up()
    sys.dont_write_bytecode = True
    random.seed(0)
    np.random.seed(0)
    files = stamps.of_files_read(catalogue.home_of(question.exercise, question.file)) if question.file else {}
    sys.stdout = sys.stderr = printed = _Printed()
    try:
        exercise = catalogue.load(question.exercise, question.file)
        cases = {size: exercise.case(size, question.seed) for size in exercise.sizes}
    except ExerciseError as error:
        yield {}
        yield {"mark": asdict(Mark("ungraded", str(error)))}
        return
    if any(map(_raises, cases.values())):
        importlib.import_module(_RAISING)
    portable = replace(exercise, make_case=functools.partial(_make_case, question.exercise, question.file))
    yield {
        "libraries": [name for name in _SAFE_TO_FORK if name in sys.modules],
        "files": files,
        "exercise": _packed(portable) if question.cell else "",
    }
    os.environ.update(dict.fromkeys(("HOME", "USERPROFILE"), os.getcwd()))
    mark, result = _judge(replace(exercise, make_case=lambda size, _: cases[size]), question)
    reply = {"mark": asdict(mark), "files": files, "printed": printed.getvalue()}
    reply["late_imports"] = [name for name in _LATE_IMPORTS if name in sys.modules]
    if result and question.cell:
        reply["grade"] = _packed(replace(result, exercise=portable, evidence=None))
        with contextlib.suppress(Exception):  # A kernel may use something that cannot leave its process.
            reply["evidence"] = _packed(result.evidence)
    yield reply


def _raises(case: Case) -> bool:
    """Whether its judge seems to need JAX. A wrong guess costs only time."""
    names = getattr(getattr(case.judge, "__code__", None), "co_names", ())
    return not {"jax", "as_jax", "raised"}.isdisjoint(names)


def _make_case(name: str, file: str | None, size: Size, generator: np.random.Generator) -> Case:
    return catalogue.load(name, file).make_case(size, generator)


def _judge(exercise: Exercise, question: Question) -> tuple[Mark, Grade | None]:
    filename = cell_name(*question.cell) if question.cell else "<answer>"
    try:
        result = grade(exercise, question.answer, seed=question.seed, filename=filename)
    except MemoryError:
        return Mark("memory limit", "ran out of memory"), None
    except Exception as error:
        kind = "" if isinstance(error, ExerciseError) else f"the grader failed: {type(error).__name__}: "
        return Mark("ungraded", words.clip(f"{kind}{error}", 500)), None
    if result.passed:
        return Mark("passed"), result
    message = words.clip(f"{result.headline}: {result.message}", 500)
    return Mark("failed", message, result.reason, np.asarray(result.size).tolist()), result


def _packed(value: object) -> str:
    return base64.b64encode(pickle.dumps(value)).decode()
