"""The ``%%gpukernel`` magic and its controls. IPython is imported only when the extension is loaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from kraise_lab.view import View

__all__ = ["last_view", "load_ipython_extension"]


def load_ipython_extension(shell: InteractiveShell) -> None:
    from kraise_lab.notebook.magic import install

    install(shell)


def last_view() -> View:
    """The view of the last ``%%gpukernel`` cell that had a launch: its report, outputs and figures."""
    from kraise_lab.notebook.magic import installed

    return installed().last_view()
