"""Where a cell's report goes: outputs that are redrawn in a notebook, and printed text anywhere else."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any, Protocol

from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle, display

from kraise_lab.interrupts import safely_interrupted
from kraise_lab.runtime import defaults
from kraise_lab.view import View
from kraise_lab.view.names import PANELS
from kraise_lab.view.output import Output, new_key

if TYPE_CHECKING:
    from kraise_lab.notebook.widget import ViewWidget

_SECONDS_BEFORE_PROGRESS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.25


class Report(Protocol):
    def output(self, key: str) -> Output: ...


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

    def finish(self, report: Report) -> None:
        self.close()
        print(report)

    def close(self, metadata: Mapping[str, Any] | None = None) -> None:
        """Takes away the progress of a cell that has ended. ``metadata`` marks a compile error."""
        if self._showing_progress and sys.stderr.isatty():
            print(f"\r{'':79}\r", end="", file=sys.stderr)
        self._showing_progress = False

    def _draw_progress(self, text: str, share: float) -> None:
        if sys.stderr.isatty():
            print(f"\r{text[:79]:79}", end="", file=sys.stderr)


class NotebookScreen(Screen):
    """It has three outputs: the saved report, the script for that, and the live view, which hides it.

    No one output would do. A widget outranks HTML even when its model is gone, and a sanitiser prints a
    script inside HTML as text.
    """

    def __init__(self) -> None:
        super().__init__()
        self._key = new_key()
        self._handles: dict[str, DisplayHandle] = {}
        self._widget: ViewWidget | None = None
        self._has_controls = defaults.current.controls
        self._can_redraw = not _is_captured()

    def progress(self, what: str, done: int, total: int, unit: str) -> None:
        if self._can_redraw:
            super().progress(what, done, total, unit)

    def preview(self, view: View) -> None:
        if self._can_redraw:
            self._show(view)

    def finish(self, report: Report) -> None:
        if isinstance(report, View):
            self._show(report)
        else:
            self._save(report.output(self._key), before_widget=False)

    def close(self, metadata: Mapping[str, Any] | None = None) -> None:
        # An error's output has no metadata of its own, so an empty output carries it.
        if self._showing_progress or metadata:
            self._draw("report", {"text/plain": ""}, metadata or {})

    def _show(self, view: View) -> None:
        if not self._has_controls:
            # Nothing can be fetched later.
            self._save(view.output(self._key, None if view.study.is_hurried else PANELS), before_widget=False)
            return
        from kraise_lab.notebook.responder import Responder
        from kraise_lab.notebook.widget import ViewWidget

        if self._widget is None:
            shell: Any = get_ipython()
            running = shell.displayhook.exec_result
            execution = (running and running.info.cell_id, (running and running.execution_count) or 0)
            responder = Responder(view, partial(self._save_again, view))
            self._widget = ViewWidget(responder, self._key, execution, shell.kernel)
        elif self._widget.responder:
            self._widget.first = self._widget.responder.first()
        self._save(view.output(self._key), before_widget=True)
        if "widget" not in self._handles:
            self._draw("widget", *self._widget.bundle())

    def _save(self, output: Output, *, before_widget: bool) -> dict[str, Any]:
        from kraise_lab.view.script import for_saved

        script = {
            "application/javascript": for_saved(output.key, output.html, before_widget=before_widget),
            "text/plain": "",
        }
        self._draw("report", output.data, output.metadata)
        self._draw("script", script, {})
        return {"key": output.key, "report": output.data, "metadata": output.metadata, "script": script}

    def _save_again(self, view: View) -> None:
        """A reloaded page or a pasted cell does not know the display ids, so there the extension saves."""
        assert self._widget
        self._widget.send({"saved": self._save(view.output(self._key), before_widget=True)})

    def _draw_progress(self, text: str, share: float) -> None:
        bar = f"border-top:3px solid #1565c8;width:{share:.1%};margin-top:4px"
        self._draw(
            "report", {"text/html": f'{escape(text)}<div style="{bar}"></div>', "text/plain": text}, {}
        )
        self._showing_progress = True

    def _draw(self, output: str, data: Mapping[str, Any], metadata: Mapping[str, Any]) -> None:
        self._showing_progress = False
        if output in self._handles:
            self._handles[output].update(data, metadata=metadata, raw=True)
        else:
            self._handles[output] = display(data, metadata=metadata, raw=True, display_id=True)


def _is_captured() -> bool:
    """Whether an ipywidgets ``Output`` takes what is displayed, as under ``interact``. It ignores updates."""
    if (module := sys.modules.get("ipywidgets.widgets.widget")) is None:
        return False
    # ipywidgets 8 keeps its widgets in the first place, and 7 in the second.
    widgets = module._instances if hasattr(module, "_instances") else module.Widget.widgets
    return any(getattr(widget, "msg_id", "") for widget in list(widgets.values()))


def current_screen() -> Screen:
    return NotebookScreen() if getattr(get_ipython(), "kernel", None) else Screen()


@safely_interrupted
def present(report: Report) -> None:
    current_screen().finish(report)
