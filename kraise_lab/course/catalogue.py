"""Finds exercises: the course's by their names, and an instructor's by their module."""

from __future__ import annotations

import contextlib
import difflib
import importlib.machinery
import importlib.util
import runpy
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kraise_lab.course.definition import Exercise, ExerciseError, working_in


def lessons() -> Mapping[int, tuple[Exercise, ...]]:
    from kraise_lab.course.exercises import LESSONS

    return LESSONS


def built_in() -> dict[str, Exercise]:
    return {exercise.name: exercise for lesson in lessons().values() for exercise in lesson}


def find(name: str) -> Exercise:
    """``scale`` is one of the course's. ``homework.scale`` is from the module ``homework``, as it is now."""
    return load(name, file_of(name))


def file_of(name: str, folders: Iterable[Path] = ()) -> str | None:
    """None for the course's, and for a module that has no file, such as the notebook."""
    if not (module := name.rpartition(".")[0]):
        return None
    loaded = sys.modules.get(module)
    if module == "__main__" or (loaded and not getattr(loaded, "__file__", None)):
        return None
    importlib.invalidate_caches()
    path, spec = [*map(str, folders), str(Path.cwd()), *sys.path], None
    for part in module.split("."):
        spec = importlib.machinery.PathFinder.find_spec(part, path)
        path = list(spec.submodule_search_locations or ()) if spec else []
    # A finder of its own may supply it, as after `pip install -e`.
    with contextlib.suppress(ImportError, ValueError):
        spec = spec or importlib.util.find_spec(module)
    if not (spec and spec.origin):
        raise ExerciseError(f"cannot find the module `{module}`", hint=f"put {module}.py beside the notebook")
    return str(Path(spec.origin).absolute())


def home_of(name: str, file: str) -> Path:
    """The folder from which the exercise's module would be imported."""
    path, parts = Path(file), name.split(".")[:-1]
    place = path.parent if path.stem == "__init__" else path.with_suffix("")
    return place.parents[len(parts) - 1] if list(place.parts[-len(parts) :]) == parts else path.parent


def load(name: str, file: str | None) -> Exercise:
    module, _, last = name.rpartition(".")
    if file:
        known = _run(file, module, home_of(name, file))
    else:
        known = _exercises_in(vars(sys.modules[module])) if module else built_in()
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


def _from_file(path: Path) -> dict[str, Exercise]:
    file = path.absolute()
    if not (found := _run(str(file), path.stem, file.parent)):
        raise ExerciseError(f"{path} defines no exercise")
    return {f"{path.stem}.{name}": exercise for name, exercise in found.items()}


def _run(file: str, module: str, home: Path) -> dict[str, Exercise]:
    try:
        with working_in(home):
            found = _exercises_in(runpy.run_path(file, run_name=module))
    except (Exception, SystemExit) as error:
        raise ExerciseError(f"cannot load {Path(file).name}: {type(error).__name__}: {error}") from None
    return {name: replace(exercise, file=file, home=home) for name, exercise in found.items()}


def _exercises_in(names: Mapping[str, Any]) -> dict[str, Exercise]:
    return {name: found for name, found in names.items() if isinstance(found, Exercise)}
