"""``kraise-lab grade``."""

from __future__ import annotations

import argparse
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from kraise_lab.cli.terminal import Status, show
from kraise_lab.course import catalogue, marking
from kraise_lab.course.marking import Sheet, Submission
from kraise_lab.errors import KraiseError


def run(options: argparse.Namespace) -> Status:
    tables = _destinations(options.output, options.overwrite)
    submissions = marking.read_submissions(options.folder)
    if others := marking.other_files(options.folder):
        show(f"note: these are not notebooks, and get no row: {', '.join(others)}", stderr=True)
    choices = options.exercises or _attempted(submissions)
    exercises = catalogue.select(choices)
    for exercise in exercises.values():  # A fault in an exercise should show now, and not in every row.
        for size in exercise.sizes:
            exercise.case(size, options.seed)
    names = list(exercises)
    sheets = _mark_all([_with_strays(each, names) for each in submissions], names, choices, options)
    # The byte-order mark tells Excel that the file is UTF-8.
    texts = "\ufeff" + marking.as_csv(names, sheets), marking.as_json(names, sheets, options.seed)
    for path, text in zip(tables, texts, strict=True):
        try:
            path.write_text(text, encoding="utf-8", newline="")
        except OSError as error:
            raise KraiseError(f"cannot write {path}: {error.strerror}") from None
    show(f"Wrote {tables[0]} and {tables[1]}.")
    if ungraded := sum(mark.status == "ungraded" for sheet in sheets for mark in sheet.marks.values()):
        raise KraiseError(f"{ungraded} of the answers could not be graded; the notes in the table say why")
    return Status.OK


def _destinations(output: Path, overwrite: bool) -> list[Path]:
    """Refuses before the grading, which takes a while."""
    if output.is_dir():
        output /= "grades"
    stem = output.with_suffix("") if output.suffix.lower() in (".csv", ".json") else output
    tables = [Path(f"{stem}.csv"), Path(f"{stem}.json")]
    if not (stem.parent.is_dir() and os.access(stem.parent, os.W_OK)):
        raise KraiseError(f"cannot write in the folder {stem.parent}")
    for path in tables:
        if path.exists() and not overwrite:
            raise KraiseError(f"{path} is there already", hint="pass --overwrite, or another --output")
    return tables


def _attempted(submissions: Sequence[Submission]) -> list[str]:
    names = [name for name in catalogue.built_in() if any(name in each.answers for each in submissions)]
    if not names:
        raise KraiseError(
            "no notebook has an %%exercise cell of the course",
            hint="for exercises of your own, name their file, as in --exercises homework.py",
        )
    return names


def _with_strays(submission: Submission, names: Sequence[str]) -> Submission:
    """A misspelt name, or a forgotten file of exercises, must not look like work that was never done."""
    strays = [name for name in submission.answers if name not in names and name not in catalogue.built_in()]
    notes = [f"there is an answer to an unknown exercise, {name[:80]!r}" for name in strays[:10]]
    return replace(submission, problems=(*submission.problems, *notes))


def _mark_all(
    submissions: Sequence[Submission], names: list[str], choices: list[str], options: argparse.Namespace
) -> list[Sheet]:
    limits, stop = marking.Limits(options.time_limit, options.memory_limit), threading.Event()

    def mark(submission: Submission) -> Sheet:
        return marking.mark_submission(submission, names, choices, limits, options.seed, stop)

    sheets = []
    pool = ThreadPoolExecutor(options.jobs)
    try:
        for sheet in pool.map(mark, submissions):
            show("; ".join([f"{sheet.submission}: {sheet.passed} of {len(names)}", *sheet.problems]))
            sheets.append(sheet)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return sheets
