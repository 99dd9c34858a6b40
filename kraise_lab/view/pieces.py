"""What the script of a live view may fetch without drawing a panel again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kraise_lab.view.panels.debug import steps_piece, thread_piece
from kraise_lab.view.panels.origin import origin_piece
from kraise_lab.view.panels.result import element_piece
from kraise_lab.view.panels.timeline import timeline_piece

PIECES: dict[str, Callable[..., Any]] = {
    "element": element_piece,
    "origin": origin_piece,
    "timeline": timeline_piece,
    "thread": thread_piece,
    "steps": steps_piece,
}
"""Each takes a study and the script's keywords, and gives what JSON can hold."""
