"""A class's marks as CSV, for a spreadsheet, and as JSON, for a program."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict

from kraise_lab import __version__
from kraise_lab.course.marking.marks import Sheet

JSON_VERSION = 1

_LONGEST_CELL = 30_000  # Excel's limit is 32,767.
# Where the list separator is a semicolon, a spreadsheet may begin a new cell after one.
_FORMULA = re.compile(r"(^|;)(?=[ \"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def as_csv(names: Sequence[str], sheets: Sequence[Sheet]) -> str:
    rows: list[list[str | int]] = [["submission", "passed", "out of", *names, "notes"]]
    for sheet in sheets:
        notes = [*sheet.problems, *(f"{n} {mark.message}" for n, mark in sheet.marks.items() if mark.message)]
        statuses = [sheet.marks[name].status for name in names]
        rows.append([sheet.submission, sheet.passed, len(names), *statuses, " | ".join(notes)])
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def as_json(names: Sequence[str], sheets: Sequence[Sheet], seed: int) -> str:
    submissions = [
        {
            "name": sheet.submission,
            "passed": sheet.passed,
            "problems": sheet.problems,
            "marks": {name: asdict(mark) for name, mark in sheet.marks.items()},
        }
        for sheet in sheets
    ]
    about = {"version": JSON_VERSION, "kraise_lab": __version__, "seed": seed, "exercises": names}
    return json.dumps({**about, "submissions": submissions}, indent=2) + "\n"


def _inert(text: str) -> str:
    """One line that no spreadsheet reads as a formula."""
    line = "".join(character if character.isprintable() else " " for character in text[:_LONGEST_CELL])
    return _FORMULA.sub(r"\1'", line)
