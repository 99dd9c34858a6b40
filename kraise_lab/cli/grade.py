"""``kraise-lab grade``."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kraise_lab.cli.terminal import Status, show
from kraise_lab.course import Exercise, catalogue, marking
from kraise_lab.course.marking import Sheet, Submission
from kraise_lab.errors import KraiseError


class _Destinations(NamedTuple):
    csv: Path
    json: Path
    journal: Path


def run(options: argparse.Namespace) -> Status:
    paths = _destinations(options.output, options.overwrite)
    submissions = marking.read_submissions(options.folder)
    if others := marking.other_files(options.folder):
        show(f"note: these are not notebooks, and get no row: {', '.join(others)}", stderr=True)
    exercises = catalogue.select(options.exercises or _attempted(submissions))
    names = list(exercises)
    try:
        with _interrupted_by_termination():
            sheets = _mark_all([_with_strays(each, names) for each in submissions], exercises, paths, options)
    except KeyboardInterrupt:
        kept = f"The marks so far are in {paths.journal}. " * paths.journal.exists()
        show(f"Stopped, with no table written. {kept}Run the same command to go on.", stderr=True)
        raise
    # The byte-order mark tells Excel that the file is UTF-8.
    tables = {
        paths.csv: f"\ufeff{marking.as_csv(names, sheets)}".encode(),
        paths.json: marking.as_json(names, sheets, options.seed).encode(),
    }
    _write(tables, options.overwrite)
    paths.journal.unlink(missing_ok=True)
    show(f"Wrote {paths.csv} and {paths.json}.")
    if ungraded := sum(mark.status == "ungraded" for sheet in sheets for mark in sheet.marks.values()):
        raise KraiseError(f"{ungraded} of the answers could not be graded; the notes in the table say why")
    return Status.OK


def _destinations(output: Path, overwrite: bool) -> _Destinations:
    """Refuses before the grading, which takes a while."""
    if output.is_dir():
        output /= "grades"
    stem = output.with_suffix("") if output.suffix.lower() in (".csv", ".json") else output
    paths = _Destinations(*(Path(f"{stem}.{kind}") for kind in ("csv", "json", "unfinished.jsonl")))
    if not (stem.parent.is_dir() and os.access(stem.parent, os.W_OK)):
        raise KraiseError(f"cannot write in the folder {stem.parent}")
    # A run that got as far as its first table, and no further, may finish.
    is_resumed = paths.journal.exists() and not paths.json.exists()
    for path in (paths.csv, paths.json):
        if path.exists() and not (overwrite or is_resumed):
            raise KraiseError(f"{path} is there already", hint="pass --overwrite, or another --output")
    return paths


def _write(tables: Mapping[Path, bytes], overwrite: bool) -> None:
    """Each whole, or not at all. Another run, or the instructor, may have made one since this run began."""
    try:
        for path, data in tables.items():
            if not overwrite and path.exists() and path.read_bytes() != data:
                hint = "no mark is lost: move it, or pass --overwrite, and run the command again"
                raise KraiseError(f"{path} is there already, and differs", hint)
        for path, data in tables.items():
            unfinished = Path(f"{path}.{os.getpid()}.unfinished")
            try:
                unfinished.write_bytes(data)
                unfinished.replace(path)
            finally:
                unfinished.unlink(missing_ok=True)
    except OSError as error:
        hint = "no mark is lost: put that right, and run the same command again"
        raise KraiseError(f"cannot write {path}: {error.strerror}", hint) from None


@contextlib.contextmanager
def _interrupted_by_termination() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, usual)
        yield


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
    submissions: Sequence[Submission],
    exercises: Mapping[str, Exercise],
    paths: _Destinations,
    options: argparse.Namespace,
) -> list[Sheet]:
    limits, journal = marking.Limits(options.time_limit, options.memory_limit), marking.Journal(paths.journal)
    sheets = []
    with marking.Roll(options.jobs or marking.usual_jobs()) as roll:
        known, total = roll.begin(submissions, exercises, limits, options.seed, journal)
        if known:
            show(f"Resuming: {known:,} of {total:,} different answers have their marks in {paths.journal}.")
        for submission in submissions:
            sheets.append(sheet := roll.sheet(submission, list(exercises)))
            show("; ".join([f"{sheet.submission}: {sheet.passed} of {len(exercises)}", *sheet.problems]))
    return sheets
