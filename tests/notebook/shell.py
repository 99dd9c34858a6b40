"""An IPython shell with the magic loaded, as in a terminal."""

import atexit
import contextlib

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from kraise_lab.notebook import last_view


class Notebook:
    def __init__(self, shell, capsys):
        self.shell = shell
        self.names = shell.user_ns
        self._capsys = capsys
        self.output = ""

    @classmethod
    @contextlib.contextmanager
    def open(cls, capsys):
        InteractiveShell.clear_instance()
        shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}), colors="nocolor")
        notebook = cls(shell, capsys)
        try:
            notebook.run("%load_ext kraise_lab\nimport numpy as np")
            yield notebook
        finally:
            shell.cleanup()
            atexit.unregister(shell.atexit_operations)  # IPython 7 would collect garbage for each shell.
            InteractiveShell.clear_instance()

    def attempt(self, cell):
        """Gives the error that the cell raised, if any."""
        result = self.shell.run_cell(cell, store_history=True)
        self.output = self._capsys.readouterr().out
        return result.error_before_exec or result.error_in_exec

    def run(self, cell):
        if error := self.attempt(cell):
            raise error

    def launch(self, line, body):
        self.run(f"%%gpukernel {line}\n{body}")
        return last_view()
