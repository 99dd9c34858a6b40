"""Live views on Colab, over plain comms.

Colab saves a widget's state without the key ``state``, and GitHub then calls the whole notebook invalid.
"""

from __future__ import annotations

from typing import Any

from kraise_lab.notebook import live
from kraise_lab.view.script import for_live_view

TARGET = "kraise_lab 2"
"""What a saved view's script opens. The number is that of the requests."""


def is_here(shell: Any) -> bool:
    """By the shell's class. ``google.colab`` can also be imported on Kaggle, whose page is Jupyter's."""
    return type(shell).__module__.startswith("google.colab.")


def cell_id(shell: Any) -> str | None:
    found: str | None = shell.parent_header.get("metadata", {}).get("colab", {}).get("cell_id")
    return found


def listen(kernel: Any) -> None:
    kernel.comm_manager.register_target(TARGET, _serve)


def _serve(comm: Any, opening: dict[str, Any]) -> None:
    """Each frame that shows a view has a comm of its own. Closing it leaves the saved report."""
    view = live.find(opening["content"]["data"].get("key"))
    if view is None:
        comm.close()
        return

    def receive(message: dict[str, Any]) -> None:
        request = message["content"]["data"]
        if "id" in request:
            view.receive(request, comm.send)
        elif first := view.first():
            comm.send({"first": first, "script": for_live_view()})
        else:
            comm.close()

    comm.on_msg(receive)
    view.on_close.append(comm.close)
