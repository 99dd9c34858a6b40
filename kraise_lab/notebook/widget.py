"""The widget of a live view: one comm, which all of its pages share."""

from __future__ import annotations

from typing import Any

import anywidget
import traitlets

from kraise_lab.notebook.live import LiveView
from kraise_lab.view import script


class ViewWidget(anywidget.AnyWidget):
    _esm = script.for_widget()
    key = traitlets.Unicode().tag(sync=True)
    first = traitlets.Dict().tag(sync=True)
    reader = traitlets.Dict().tag(sync=True)
    """Where the reader left off, for the page that a reload or a paste makes. Only pages read it."""
    layout = traitlets.Any(None)
    """Not sent, as the usual one is a widget with a comm of its own."""

    def __init__(self, live: LiveView) -> None:
        super().__init__(key=live.key, first=live.first())
        self.live = live
        self.on_msg(lambda _, request, buffers: live.receive(request, self.send))
        live.on_close.append(self.close)

    def bundle(self) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = self._repr_mimebundle_() or ({}, {})
        # A widget's own text is its repr, which an export would print.
        return {**data, "text/plain": ""}, metadata
