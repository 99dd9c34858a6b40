"""How an ``%%exercise`` cell is read. The magic and ``kraise-lab grade`` must agree on it."""

from __future__ import annotations

import re

_CELL = re.compile(r"\s*%%exercise(?!\S)([^\n]*)\n?(.*)", re.DOTALL)
_MAGIC_LINE = re.compile(r"^[ \t]*%%exercise[ \t]+([\w.]+)", re.MULTILINE)


def name_on(line: str) -> str:
    return line.partition("#")[0].strip()


def split(cell: str) -> tuple[str, str] | None:
    """The exercise's name and the answer, if the cell is an exercise."""
    match = _CELL.match(cell)
    return (name_on(match[1]), match[2]) if match else None


def misplaced(cell: str) -> str | None:
    """The exercise's name, if something stands above the magic's line. Jupyter refuses such a cell."""
    match = None if _CELL.match(cell) else _MAGIC_LINE.search(cell)
    return match[1] if match else None
