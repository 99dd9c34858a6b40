"""The widget of a live view: one comm, over which its pages ask and its responder answers."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

import anywidget
import traitlets

from kraise_lab.interrupts import safely_interrupted
from kraise_lab.notebook.responder import Responder
from kraise_lab.view import script

MOST_VIEWS = 1000
MOST_REPLACED_VIEWS = 8
"""Of cells that were run again. A copy of such a cell may still show the old one."""
MOST_BYTES = 256 << 20

_VIEWS_WITH_VARIANTS = 4
_DROPPED = "This view's copies of its arrays were dropped, to save memory. Run the cell again to use it."

_open: list[ViewWidget] = []
"""The one that was used last is last."""


class ViewWidget(anywidget.AnyWidget):
    _esm = script.for_widget()
    key = traitlets.Unicode().tag(sync=True)
    first = traitlets.Dict().tag(sync=True)
    reader = traitlets.Dict().tag(sync=True)
    """Where the reader left off, for the page that a reload or a paste makes. Only pages read it."""
    layout = traitlets.Any(None)
    """Not sent, as the usual one is a widget with a comm of its own."""

    def __init__(
        self, responder: Responder, key: str, execution: tuple[str | None, int], kernel: Any
    ) -> None:
        """``execution`` is the cell's id and its execution count."""
        super().__init__(key=key, first=responder.first())
        self.responder: Responder | None = responder
        self.execution, self._kernel = execution, kernel
        self.on_msg(self._receive)
        _open.append(self)
        _make_room()

    @property
    def nbytes(self) -> int:
        return self.responder.view.study.run.nbytes if self.responder else 0

    def bundle(self) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = self._repr_mimebundle_() or ({}, {})
        # A widget's own text is its repr, which an export would print.
        return {**data, "text/plain": ""}, metadata

    def _receive(self, _: object, request: dict[str, Any], buffers: object) -> None:
        if threading.current_thread() is threading.main_thread():
            self._answer(request)
        else:
            # JupyterLab sends it to a subshell, where it would run beside a cell and hear no interrupt.
            self.send({"id": request["id"], "state": "queued"})
            self._kernel.io_loop.add_callback(self._answer, request)

    def _answer(self, request: dict[str, Any]) -> None:
        responder = self.responder
        if responder is None:
            self.send({"id": request["id"], "error": _DROPPED})
            return
        _open.remove(self)
        _open.append(self)
        for widget in _open[:-_VIEWS_WITH_VARIANTS]:
            if widget.responder:
                widget.responder.forget_variants()
        with _on_interrupt(signal.SIG_IGN):
            self.send({"id": request["id"], "state": "working"})
            try:
                with _on_interrupt(signal.default_int_handler):
                    reply = {"answer": safely_interrupted(responder.answer)(request)}
            except KeyboardInterrupt:
                reply = {"error": "That was interrupted."}
            except Exception as error:
                reply = {"error": responder.view.study.explain(error)}
            self.send({"id": request["id"], **reply})
            responder.save_if_changed()


@contextlib.contextmanager
def _on_interrupt(handler: Any) -> Iterator[None]:
    usual = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _make_room() -> None:
    """A widget lives, and so do the copies of its arrays, until it is closed. Its saved form then shows."""
    latest = dict(sorted((widget.execution for widget in _open), key=lambda execution: execution[1]))
    replaced = [w for w in _open if w.execution[0] and w.execution[1] != latest[w.execution[0]]]
    for widget in {*replaced[:-MOST_REPLACED_VIEWS], *_open[:-MOST_VIEWS]}:
        _open.remove(widget)
        widget.responder = None
        widget.close()
    # Dropping a small view would free nothing to speak of.
    large = [
        widget for widget in dict.fromkeys([*replaced, *_open]) if widget.nbytes > MOST_BYTES / MOST_VIEWS
    ]
    while len(large) > 1 and sum(widget.nbytes for widget in large) > MOST_BYTES:
        large.pop(0).responder = None
