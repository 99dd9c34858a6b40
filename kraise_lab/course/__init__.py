"""Exercises that grade themselves. ``%load_ext kraise_lab.course`` adds ``%%exercise`` and ``%hint``."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kraise_lab.course.budget import Budget
from kraise_lab.course.catalogue import find
from kraise_lab.course.definition import Attempt, Case, Exercise, ExerciseError, exercise
from kraise_lab.course.grading import Grade, grade

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__all__ = [
    "Attempt",
    "Budget",
    "Case",
    "Exercise",
    "ExerciseError",
    "Grade",
    "exercise",
    "find",
    "grade",
    "last_grade",
    "load_ipython_extension",
]


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Loads ``%%gpukernel`` too."""
    from kraise_lab.course.magic import install

    install(shell)


def last_grade() -> Grade:
    """The grade of the ``%%exercise`` cell that ran last."""
    from kraise_lab.course.magic import installed

    if (last := installed().last) is None:
        raise ExerciseError("no %%exercise cell has been graded yet")
    return last
