"""The answers that the lessons begin with."""

from __future__ import annotations

import functools
import json

from kraise_lab.course import cells
from kraise_lab.notebook.lessons import shipped_lessons


def is_untouched(name: str, answer: str) -> bool:
    """But for its blanks, which editors change."""
    return _starters().get(name) == answer.split()


@functools.cache
def _starters() -> dict[str, list[str]]:
    notebooks = (json.loads(path.read_bytes()) for path in shipped_lessons().glob("*.ipynb"))
    found = (cells.split("".join(cell["source"])) for notebook in notebooks for cell in notebook["cells"])
    return {name: answer.split() for name, answer in filter(None, found)}
