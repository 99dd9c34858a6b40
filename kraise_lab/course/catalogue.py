"""Finds exercises: the course's by their names, and an instructor's by their module."""

from __future__ import annotations

import difflib
import importlib
import runpy
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kraise_lab.course.definition import Exercise, ExerciseError


def lessons() -> Mapping[int, tuple[Exercise, ...]]:
    from kraise_lab.course.exercises import LESSONS

    return LESSONS


def built_in() -> dict[str, Exercise]:
    return {exercise.name: exercise for lesson in lessons().values() for exercise in lesson}


def find(name: str) -> Exercise:
    """``scale`` is one of the course's. ``homework.scale`` is imported from the module ``homework``."""
    module, _, last = name.rpartition(".")
    known = _exercises_in(_imported(module)) if module else built_in()
    if last in known:
        return known[last]
    close = difflib.get_close_matches(last, known, n=1)
    hint = f"did you mean `{close[0]}`?" if close else f"there are: {', '.join(known) or 'none'}"
    raise ExerciseError(f"there is no exercise called `{name}`", hint)


def select(choices: Iterable[str]) -> dict[str, Exercise]:
    """Each choice is a lesson's number, a name, or a Python file. The keys are as cells spell them."""
    chosen: dict[str, Exercise] = {}
    for choice in choices:
        if choice.lower().endswith(".py"):
            chosen |= _from_file(Path(choice))
        elif not choice.isdecimal():
            chosen[choice] = find(choice)
        elif lesson := lessons().get(int(choice)):
            chosen |= {exercise.name: exercise for exercise in lesson}
        else:
            raise ExerciseError(f"the lessons with exercises are 1 to {max(lessons())}, and not {choice}")
    return chosen


def _imported(module: str) -> Mapping[str, Any]:
    importlib.invalidate_caches()
    try:
        return vars(importlib.import_module(module))
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name == module
        hint = f"put {module}.py beside the notebook" if missing else None
        raise ExerciseError(f"cannot import `{module}`: {type(error).__name__}: {error}", hint) from None


def _from_file(path: Path) -> dict[str, Exercise]:
    if (folder := str(path.parent.absolute())) not in sys.path:
        sys.path.append(folder)  # Beside a notebook it could import its neighbours.
    try:
        found = _exercises_in(runpy.run_path(str(path), run_name=path.stem))
    except Exception as error:
        raise ExerciseError(f"cannot load {path}: {type(error).__name__}: {error}") from None
    if not found:
        raise ExerciseError(f"{path} defines no exercise")
    return {f"{path.stem}.{name}": exercise for name, exercise in found.items()}


def _exercises_in(names: Mapping[str, Any]) -> dict[str, Exercise]:
    return {name: found for name, found in names.items() if isinstance(found, Exercise)}
