"""Reads the answers out of students' notebooks, and runs nothing."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kraise_lab.course import cells
from kraise_lab.course.marking import starters
from kraise_lab.decoding import decode
from kraise_lab.errors import KraiseError

LARGEST_NOTEBOOK_MB = 64


@dataclass(frozen=True)
class Answer:
    text: str
    place: str
    """As in "cell 3 of lesson.ipynb"."""
    was_run: bool = False


@dataclass(frozen=True)
class Submission:
    name: str
    """With its ``.ipynb`` or its ``/``, so that no spreadsheet takes it for a number or a date."""
    answers: Mapping[str, tuple[Answer, ...]]
    """By exercise, those that may count. One of them that passes does, or else the last."""
    problems: tuple[str, ...] = ()
    contested: frozenset[str] = frozenset()
    """The exercises that have several different answers."""


class _Unreadable(Exception):
    pass


def read_submissions(folder: Path) -> list[Submission]:
    """Each notebook in the folder is a submission, and so is each folder in it. Or it is one notebook."""
    entries = _entries(folder)
    if not any(_notebooks(entry) for entry in entries):
        raise KraiseError(f"there are no notebooks in {folder}")
    return [_read(entry) for entry in entries if entry.is_dir() or _notebooks(entry)]


def other_files(folder: Path) -> list[str]:
    """They get no row in the table, though one may be a student's zip."""
    return [entry.name for entry in _entries(folder) if not entry.is_dir() and not _notebooks(entry)]


def _entries(folder: Path) -> list[Path]:
    if folder.is_file():
        return [folder]
    try:
        return sorted(entry for entry in folder.iterdir() if not _is_litter(entry.name))
    except OSError as error:
        raise KraiseError(f"cannot read the folder {folder}: {error.strerror}") from None


def _is_litter(name: str) -> bool:
    """Such as .ipynb_checkpoints, which holds older answers, and __MACOSX."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__")


def _notebooks(entry: Path) -> list[Path]:
    return [
        path
        for path in (sorted(entry.rglob("*")) if entry.is_dir() else [entry])
        if path.suffix.lower() == ".ipynb" and not any(map(_is_litter, path.relative_to(entry).parts))
    ]


def _read(entry: Path) -> Submission:
    notebooks = _notebooks(entry)
    problems = [] if notebooks else ["there is no notebook"]
    root = entry if entry.is_dir() else entry.parent
    found = [_answers(path, root, problems) for path in notebooks]
    answers, contested = {}, set()
    for name in dict.fromkeys(name for each in found for name in each):
        seen = [each[name] for each in found if name in each]
        chosen = [answer for each in seen for answer in _candidates(name, each)]
        if not (edited := _edited(name, chosen)):
            saved = (_answers(path, root, []) for path in map(_checkpoint, notebooks) if path.is_file())
            older = [answer for each in saved for answer in _candidates(name, each.get(name, ()))]
            seen.append(edited := _edited(name, older))
        answers[name] = tuple(edited or chosen[-1:])
        if len({answer.text for each in seen for answer in each}) > 1:
            contested.add(name)
    name = entry.name + "/" * entry.is_dir()
    return Submission(name, answers, tuple(dict.fromkeys(problems)), frozenset(contested))


def _checkpoint(path: Path) -> Path:
    return path.parent / ".ipynb_checkpoints" / f"{path.stem}-checkpoint{path.suffix}"


def _answers(path: Path, root: Path, problems: list[str]) -> dict[str, list[Answer]]:
    answers = defaultdict(list)
    try:
        for number, cell, was_run in _code_cells(path):
            if found := cells.split(cell):
                place = f"cell {number} of {path.relative_to(root).as_posix()}"
                answers[found[0]].append(Answer(found[1], place, was_run))
            elif name := cells.misplaced(cell):
                problems.append(f"a cell for {name[:80]} does not begin with %%exercise, and is ignored")
    except _Unreadable as error:
        problems.append(f"cannot read {path.name}: {error}")
    return answers


def _edited(name: str, answers: Sequence[Answer]) -> list[Answer]:
    return [
        answer for answer in answers if answer.text.strip() and not starters.is_untouched(name, answer.text)
    ]


def _candidates(name: str, answers: Sequence[Answer]) -> Sequence[Answer]:
    """Of one notebook's, the last. An instructor's starter is not known: it may be one that never ran."""
    edited = _edited(name, answers) or answers
    ran = [answer for answer in edited if answer.was_run and "." in name]
    return list(dict.fromkeys([*ran[-1:], *edited[-1:]]))


def _code_cells(path: Path) -> Iterator[tuple[int, str, bool]]:
    """Each one's number, its text and whether it ran. Damage is reported last, so that it costs no answer."""
    damaged = []
    for number, cell in enumerate(_cells(path), 1):
        try:
            if cell["cell_type"] == "code":
                yield number, "".join(cell["source"]), bool(cell.get("execution_count"))
            elif cell["cell_type"] not in ("markdown", "raw"):
                damaged.append(number)
        except (KeyError, TypeError):
            damaged.append(number)
    if damaged:
        raise _Unreadable(f"cell {damaged[0]} is damaged, so only the sound cells are graded")


def _cells(path: Path) -> list[Any]:
    # Not nbformat, which takes seconds to import, and refuses a whole notebook for one odd output.
    try:
        if not path.is_file():
            raise _Unreadable("it is not a file")
        if path.stat().st_size > LARGEST_NOTEBOOK_MB << 20:
            raise _Unreadable(f"it is larger than {LARGEST_NOTEBOOK_MB} MB")
        notebook = json.loads(decode(path.read_bytes()))
    except OSError as error:
        raise _Unreadable(error.strerror) from None
    except json.JSONDecodeError as error:
        raise _Unreadable(_why_not_json(error)) from None
    except (ValueError, RecursionError):
        raise _Unreadable("it is damaged: its JSON nests too deeply, or has a huge number") from None
    match notebook:
        case {"cells": list(found)}:
            return found
        case {"worksheets": _}:
            raise _Unreadable("it is in the format of IPython 2: open it in Jupyter, and save it again")
    raise _Unreadable("it is damaged, or is other JSON than a notebook: it has no list of cells")


def _why_not_json(error: json.JSONDecodeError) -> str:
    text = error.doc.strip()
    if not text:
        return "it is empty"
    if error.doc.startswith("<<<<<<<", error.pos):
        return f"it has an unresolved merge conflict at line {error.lineno}"
    if not text.startswith("{"):
        return f"it is not a Jupyter notebook: it begins {text[:20]!r}"
    return f"it is damaged or cut short: its JSON fails at line {error.lineno}, column {error.colno}"
