"""The ``%%exercise`` and ``%hint`` magics."""

from __future__ import annotations

import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, cell_magic, line_magic, magics_class, no_var_expand

from kraise_lab.course import catalogue, cells, feedback
from kraise_lab.course.definition import ExerciseError
from kraise_lab.course.grading import Grade, grade
from kraise_lab.course.marking import desk
from kraise_lab.errors import CompileError, cell_name
from kraise_lab.notebook import magic as kernel_magic
from kraise_lab.notebook.screen import current_screen, present
from kraise_lab.view import diagnostics
from kraise_lab.view.source import Numbering


@magics_class
class CourseMagics(Magics):
    shell: InteractiveShell

    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self.last: Grade | None = None
        self._last_name = ""
        self._hints_given: Counter[str] = Counter()
        self._folders = [Path.cwd()]
        """The notebook's, whichever a cell moves to."""

    @no_var_expand
    @cell_magic
    def exercise(self, line: str, body: str) -> None:
        """Grade the kernel in this cell, in Python or CUDA C++, on hidden sizes and random inputs.

        The line is the exercise's name::

            %%exercise scale
            %%exercise homework.reverse

        The kernel gets its arguments by the names of its parameters. The cell is graded in a process of its
        own: it sees nothing in the notebook and changes nothing there, so it earns the same when handed in.
        """
        self.last = None
        if not (name := cells.name_on(line)):
            raise ExerciseError("the cell does not name its exercise", hint="begin it as in %%exercise scale")
        file, self._last_name = catalogue.file_of(name, self._folders), name
        running = self.shell.displayhook.exec_result
        offset = cells.lines_above((running and running.info.raw_cell) or "")
        cell = running.execution_count if running else None, offset
        filename = cell_name(*cell)
        if "." in name and not file:  # The exercise exists only here, so it cannot be handed in.
            result = grade(catalogue.load(name, None), body, filename=filename)
        else:
            result = desk.grade_cell(name, file, body, cell)
        self.last = result
        if result.error:
            self._annotate(result.error, offset)
            raise result.error
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            present(feedback.Feedback(result))
            try:
                if view := feedback.view_of(result, offset):
                    present(view)
            except Exception as error:  # It is drawn here, where a cell may have broken what that takes.
                print(f"The verdict stands, but its launch cannot be shown: {type(error).__name__}: {error}")

    @no_var_expand
    @line_magic
    def hint(self, line: str) -> None:
        """Print the next hint for the exercise that ran last, or for the one that is named."""
        if not (name := cells.name_on(line) or self._last_name):
            raise ExerciseError("no exercise has run yet", hint="run its cell, or name it, as in %hint scale")
        hints = catalogue.load(name, catalogue.file_of(name, self._folders)).hints
        if not hints:
            print(f"{name} has no hints.")
            return
        given = self._hints_given[name] % len(hints)
        self._hints_given[name] += 1
        print(f"Hint {given + 1} of {len(hints)} for {name}: {hints[given]}")

    def _annotate(self, error: CompileError, offset: int) -> None:
        if not error.span:
            return
        error.line_offset = offset
        numbering = Numbering([error.span, *error.span.chain()][-1].source, offset, editable=True)
        current_screen().close(diagnostics.of_error(error, numbering))


def install(shell: InteractiveShell) -> None:
    desk.grader().start()  # It loads while the student reads.
    kernel_magic.install(shell)
    if "CourseMagics" not in shell.magics_manager.registry:
        shell.register_magics(CourseMagics(shell))
        # The flag keeps it out of a console's test of whether the cell has been typed to its end.
        vars(cells.as_call)["has_side_effects"] = True
        shell.input_transformers_cleanup.insert(0, cells.as_call)


def installed() -> CourseMagics:
    shell = get_ipython()
    magics = shell and shell.magics_manager.registry.get("CourseMagics")
    if not isinstance(magics, CourseMagics):
        raise ExerciseError("the exercises are not loaded", hint="run %load_ext kraise_lab.course")
    return magics
