"""What stands in the place of a part that has not been computed."""

from __future__ import annotations

from kraise_lab.view import words
from kraise_lab.view.document import Ask, Block, Verbatim
from kraise_lab.view.names import parts
from kraise_lab.view.run import Run
from kraise_lab.view.study import Study

_MOST_ROOM = 64


def missing(study: Study, part: str, explanation: str = "") -> list[Block]:
    """Nothing if the part is there. Otherwise why it failed, or the way to ask for it."""
    if part in study.failures:
        return [Verbatim(words.head(study.failures[part], 20), "warning")]
    return [] if part in study.parts else [Ask(part, parts()[part].label, explanation)]


def order_note(run: Run, has_atomics: bool) -> str:
    """Which execution a panel steps through, where there could be others."""
    if run.schedule is not None:
        return f"These are the values under schedule {run.schedule}, as in the Result."
    if run.has_errors:
        return "The kernel has errors, so a GPU may give other values than these."
    if has_atomics and run.result and run.result.backend != "simulator":
        return "Atomics take effect in the simulator's order, which need not be that of the Result."
    return ""


def share(usual: int, room: float) -> int:
    """Even a live view, whose room is infinite, must not freeze the page."""
    return max(1, int(usual * min(room, _MOST_ROOM)))
