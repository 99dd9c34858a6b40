"""The ``%%gpukernel`` magic and its controls. IPython is imported only when the extension is loaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kraise_lab.errors import KraiseError

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from kraise_lab.check import Report
    from kraise_lab.view import View

__all__ = ["last_reports", "last_view", "load_ipython_extension"]


def load_ipython_extension(shell: InteractiveShell) -> None:
    from kraise_lab.notebook.magic import install

    install(shell)


def last_view() -> View:
    """The view of the ``%%gpukernel`` cell that ran last: its report, outputs and figures."""
    from kraise_lab.notebook.magic import installed

    if view := installed().view:
        return view
    raise KraiseError(
        "there is no view: the last %%gpukernel cell, if any has run, did not get as far as a launch"
    )


def last_reports() -> dict[str, Report]:
    """The reports of the ``%%gpukernel`` cell that ran last, by kernel. It need not have had a launch."""
    from kraise_lab.notebook.magic import installed

    magics = installed()
    if magics.view and magics.view.report:
        return {magics.view.launch.kernel.name: magics.view.report}
    return dict(magics.overview.reports) if magics.overview else {}
