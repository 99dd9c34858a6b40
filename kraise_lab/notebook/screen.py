"""Where a cell's report goes: one output that is redrawn in a notebook, and printed text anywhere else."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING, Any

from kraise_lab.view import Overview, View

if TYPE_CHECKING:
    from IPython.display import DisplayHandle

_SECONDS_BEFORE_PROGRESS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.25


class Screen:
    """A terminal's: it prints the report once, when that is whole."""

    def __init__(self) -> None:
        self._next_progress = time.monotonic() + _SECONDS_BEFORE_PROGRESS
        self._showing_progress = False

    def progress(self, what: str, done: int, total: int, unit: str) -> None:
        if (now := time.monotonic()) >= self._next_progress:
            self._next_progress = now + _SECONDS_BETWEEN_UPDATES
            self._showing_progress = True
            self._draw_progress(
                f"{what}: {done:,} of {total:,} {unit}. Interrupt to stop.", done / max(total, 1)
            )

    def preview(self, view: View) -> None:
        """Shows what is known so far, before something slow."""

    def finish(self, view: View | Overview) -> None:
        self.close()
        print(view)

    def close(self, metadata: Mapping[str, Any] | None = None) -> None:
        """Takes away the progress of a cell that has ended. ``metadata`` marks a compile error."""
        if self._showing_progress and sys.stderr.isatty():
            print(f"\r{'':79}\r", end="", file=sys.stderr)
        self._showing_progress = False

    def _draw_progress(self, text: str, share: float) -> None:
        if sys.stderr.isatty():
            print(f"\r{text[:79]:79}", end="", file=sys.stderr)


class NotebookScreen(Screen):
    def __init__(self) -> None:
        super().__init__()
        self._handle: DisplayHandle | None = None

    def preview(self, view: View) -> None:
        self._draw(*view.bundle(early=True))

    def finish(self, view: View | Overview) -> None:
        self._draw(*view.bundle())

    def close(self, metadata: Mapping[str, Any] | None = None) -> None:
        # An error's output has no metadata of its own, so an empty output carries it.
        if self._showing_progress or metadata:
            self._draw({"text/plain": ""}, metadata or {})

    def _draw_progress(self, text: str, share: float) -> None:
        html = f'<progress value="{share:.3f}"></progress> {escape(text)}'
        self._draw({"text/html": html, "text/plain": text}, {})
        self._showing_progress = True

    def _draw(self, data: Mapping[str, str], metadata: Mapping[str, Any]) -> None:
        from IPython.display import display

        self._showing_progress = False
        if self._handle is None:
            self._handle = display(data, metadata=metadata, raw=True, display_id=True)
        else:
            self._handle.update(data, metadata=metadata, raw=True)
