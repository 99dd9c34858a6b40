"""How an ``%%exercise`` cell is read, by the notebook and by ``kraise-lab grade`` alike.

Versions of IPython differ over blanks and prompts before a magic. So the notebook's IPython is given the
finished call, and has nothing left to decide.
"""

from __future__ import annotations

import re
import textwrap

_CELL = re.compile(r"%%exercise(?!\S)([^\n]*)\n?(.*)", re.DOTALL)
_WRAPPERS = re.compile(r"(\s*%%(time|timeit|prun|capture)(?!\S)[^\n]*\n)*")
"""IPython's magics that run the rest of their cell as a cell."""
_PROMPT = r"(?:>>>|In \[\d+\]:)"
_PROMPTS = re.compile(rf"^[^\S\n]*(?:{_PROMPT}|\.{{3,}}:?)(?: |$)", re.MULTILINE)
_MAGIC_LINE = re.compile(rf"^[^\S\n]*(?:{_PROMPT} )?%%?exercise[ \t]+([\w.]+)", re.MULTILINE)


def name_on(line: str) -> str:
    return line.partition("#")[0].strip()


def split(cell: str) -> tuple[str, str] | None:
    """The exercise's name and the answer, if running the cell would grade one."""
    cell = _tidied(cell)
    wrappers = _WRAPPERS.match(cell)
    return _split(cell[wrappers.end() if wrappers else 0 :])


def as_call(lines: list[str]) -> list[str]:
    """The first of IPython's transforms of a cell."""
    found = _split(_tidied("".join(lines)))
    return [f"get_ipython().run_cell_magic('exercise', {found[0]!r}, {found[1]!r})\n"] if found else lines


def misplaced(cell: str) -> str | None:
    """The exercise's name, if its magic's line is there but not as Jupyter needs it."""
    match = None if split(cell) else _MAGIC_LINE.search(_tidied(cell))
    return match[1] if match else None


def lines_above(cell: str) -> int:
    """Of the answer, as an editor counts them."""
    return 1 + _tidied(cell).partition("%%exercise")[0].count("\n") if "%%exercise" in cell else 1


def _tidied(cell: str) -> str:
    cell = cell.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return _PROMPTS.sub("", cell) if re.match(rf"\s*{_PROMPT}", cell) else cell


def _split(cell: str) -> tuple[str, str] | None:
    if not (match := _CELL.match(cell.lstrip())):
        return None
    is_indented = cell.partition("%%")[0].rpartition("\n")[2]
    return name_on(match[1]), (textwrap.dedent(match[2]) if is_indented else match[2]).rstrip() + "\n"
