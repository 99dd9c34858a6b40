"""Where a cell's report goes: outputs that are redrawn in a notebook, and printed text anywhere else."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any, Protocol

from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle, display

from kraise_lab.interrupts import safely_interrupted
from kraise_lab.notebook import colab
from kraise_lab.notebook.live import LiveView
from kraise_lab.runtime import defaults
from kraise_lab.versions import of_ipython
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
            self._save(report.output(self._key))

    def close(self, metadata: Mapping[str, Any] | None = None) -> None:
        # An error's output has no metadata of its own, so an empty output carries it.
        if self._showing_progress or metadata:
            self._draw("report", {"text/plain": ""}, metadata or {})

    def _show(self, view: View) -> None:
        if not self._has_controls:
            self._save(self._every_panel(view))
            return
        from kraise_lab.notebook.widget import ViewWidget

        if self._widget is None:
            self._widget = ViewWidget(self._keep(view, partial(self._save_again, view)))
        elif first := self._widget.live.first():
            self._widget.first = first
        self._save(view.output(self._key), before_widget=True)
        if "widget" not in self._handles:
            self._draw("widget", *self._widget.bundle())

    def _every_panel(self, view: View) -> Output:
        """For when nothing may be fetched later."""
        return view.output(self._key, None if view.study.is_hurried else PANELS)

    def _keep(self, view: View, save: Callable[[], None], cell_id: str | None = None) -> LiveView:
        from kraise_lab.notebook.responder import Responder

        shell: Any = get_ipython()
        running = shell.displayhook.exec_result
        cell_id = cell_id or (running and running.info.cell_id)
        execution = (cell_id, (running and running.execution_count) or 0)
        return LiveView(Responder(view, save), self._key, execution, shell.kernel)

    def _save(self, output: Output, **manner: Any) -> dict[str, Any]:
        from kraise_lab.view.script import for_saved

        script = {"application/javascript": for_saved(output.key, output.html, **manner), "text/plain": ""}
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


class ColabScreen(NotebookScreen):
    """It makes no widget. Every panel is saved, and the script asks the kernel for the controls."""

    def preview(self, view: View) -> None:
        # With no script, which is then run only once.
        if self._can_redraw:
            output = view.output(self._key)
            self._draw("report", output.data, output.metadata)

    def _show(self, view: View) -> None:
        shell: Any = get_ipython()
        if self._has_controls:
            colab.listen(shell.kernel)
            # Drawing the saved report again would take the live view out of its frame.
            self._keep(view, lambda: None, colab.cell_id(shell))
        self._save(self._every_panel(view), colab_target=colab.TARGET)


def _is_captured() -> bool:
    """Whether an ipywidgets ``Output`` takes what is displayed, as under ``interact``. It ignores updates."""
    return any(getattr(widget, "msg_id", "") for widget in of_ipython.widgets())


def current_screen() -> Screen:
    if not getattr(shell := get_ipython(), "kernel", None):
        return Screen()
    return ColabScreen() if colab.is_here(shell) else NotebookScreen()


@safely_interrupted
def present(report: Report) -> None:
    current_screen().finish(report)
