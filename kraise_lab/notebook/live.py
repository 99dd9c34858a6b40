"""The kernel's side of the live views: when their requests are answered, and how long each is kept."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from kraise_lab.interrupts import safely_interrupted

if TYPE_CHECKING:
    from kraise_lab.notebook.responder import Responder

MOST_VIEWS = 1000
MOST_REPLACED_VIEWS = 8
"""Of cells that were run again. A copy of such a cell may still show the old one."""
MOST_BYTES = 256 << 20

_VIEWS_WITH_VARIANTS = 4
_DROPPED = "This view's copies of its arrays were dropped, to save memory. Run the cell again to use it."

Send = Callable[[dict[str, Any]], None]

_open: list[LiveView] = []
"""The one that was used last is last."""


class LiveView:
    def __init__(
        self, responder: Responder, key: str, execution: tuple[str | None, int], kernel: Any
    ) -> None:
        """``execution`` is the cell's id and its execution count."""
        self.responder: Responder | None = responder
        self.key, self.execution, self._kernel = key, execution, kernel
        self.on_close: list[Callable[[], None]] = []
        _open.append(self)
        _make_room()

    @property
    def nbytes(self) -> int:
        return self.responder.view.study.run.nbytes if self.responder else 0

    def first(self) -> dict[str, Any]:
        """What a new page shows. It is empty if the view was dropped."""
        return self.responder.first() if self.responder else {}

    def receive(self, request: dict[str, Any], send: Send) -> None:
        if threading.current_thread() is threading.main_thread():
            self._answer(request, send)
        else:
            # JupyterLab sends it to a subshell, where it would run beside a cell and hear no interrupt.
            send({"id": request["id"], "state": "queued"})
            self._kernel.io_loop.add_callback(self._answer, request, send)

    def _answer(self, request: dict[str, Any], send: Send) -> None:
        responder = self.responder
        if responder is None:
            send({"id": request["id"], "error": _DROPPED})
            return
        _open.remove(self)
        _open.append(self)
        for view in _open[:-_VIEWS_WITH_VARIANTS]:
            if view.responder:
                view.responder.forget_variants()
        with _on_interrupt(signal.SIG_IGN):
            send({"id": request["id"], "state": "working"})
            try:
                with _on_interrupt(signal.default_int_handler):
                    reply = {"answer": safely_interrupted(responder.answer)(request)}
            except KeyboardInterrupt:
                reply = {"error": "That was interrupted."}
            except Exception as error:
                reply = {"error": responder.view.study.explain(error)}
            send({"id": request["id"], **reply})
            responder.save_if_changed()


def find(key: str) -> LiveView | None:
    return next((view for view in _open if view.key == key), None)


@contextlib.contextmanager
def _on_interrupt(handler: Any) -> Iterator[None]:
    usual = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _make_room() -> None:
    """A view lives, and so do the copies of its arrays, until it is closed. Its saved form then shows."""
    latest = dict(sorted((view.execution for view in _open), key=lambda execution: execution[1]))
    replaced = [v for v in _open if v.execution[0] and v.execution[1] != latest[v.execution[0]]]
    for view in {*replaced[:-MOST_REPLACED_VIEWS], *_open[:-MOST_VIEWS]}:
        _open.remove(view)
        view.responder = None
        for close in view.on_close:
            close()
    # Dropping a small view would free nothing to speak of.
    large = [view for view in dict.fromkeys([*replaced, *_open]) if view.nbytes > MOST_BYTES / MOST_VIEWS]
    while len(large) > 1 and sum(view.nbytes for view in large) > MOST_BYTES:
        large.pop(0).responder = None
