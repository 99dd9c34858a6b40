"""What stands in the place of a part that has not been computed."""

from __future__ import annotations

from kraise_lab.view import words
from kraise_lab.view.document import Ask, Block, Verbatim
from kraise_lab.view.names import parts
from kraise_lab.view.study import Study

_MOST_ROOM = 64


def missing(study: Study, part: str, explanation: str = "") -> list[Block]:
    """Nothing if the part is there. Otherwise why it failed, or the way to ask for it."""
    if part in study.failures:
        return [Verbatim(words.head(study.failures[part], 20), "warning")]
    return [] if part in study.parts else [Ask(part, parts()[part].label, explanation)]


def share(usual: int, room: float) -> int:
    """Even a live view, whose room is infinite, must not freeze the page."""
    return max(1, int(usual * min(room, _MOST_ROOM)))
