"""Reads the lessons, and runs one cell by cell. Reading needs no Jupyter."""

import json
from pathlib import Path
from typing import NamedTuple

from kraise_lab.notebook import last_view

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


class Cell(NamedTuple):
    id: str
    source: str
    prose_after: str

    @property
    def is_exercise(self):
        return self.source.startswith("%%exercise")


def code_cells(number):
    (path,) = NOTEBOOKS.glob(f"{number:02}_*.ipynb")
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    found = []
    for at, cell in enumerate(cells):
        if cell["cell_type"] == "code":
            prose = next((later["source"] for later in cells[at:] if later["cell_type"] == "markdown"), "")
            found.append(Cell(cell["id"], "".join(cell["source"]), "".join(prose)))
    return found


STARTERS = {cell.id: cell.source for n in range(1, 14) for cell in code_cells(n) if cell.is_exercise}
SOLUTIONS = {path.stem: path.read_text() for path in Path(__file__).with_name("solutions").glob("*.*")}


class Lesson:
    def __init__(self, number, notebook):
        self.notebook = notebook
        self.names = notebook.names
        self.waiting = [cell for cell in code_cells(number) if not cell.is_exercise]
        self.cell = None

    @property
    def output(self):
        return self.notebook.output

    def run(self, cell_id):
        """Runs on as far as that cell, and gives its view if it has a launch."""
        while self.cell is None or self.cell.id != cell_id:
            self.cell = self.waiting.pop(0)
            self.notebook.run(self.cell.source)
        return last_view() if self.cell.source.startswith("%%gpukernel ") else None

    def edit(self, *replacements):
        """Runs the last cell again, changed as the prose asks."""
        source = self.cell.source
        for old, new in replacements:
            assert old in source
            source = source.replace(old, new)
        self.notebook.run(source)
        return last_view()

    def says(self, *phrases):
        """Ties an assertion to the prose under the last cell, so that neither can change alone."""
        for phrase in phrases:
            assert phrase in self.cell.prose_after


def kinds(view):
    return {finding.kind for finding in view.report.findings}


def witness(view):
    return view.report.findings[0].witness


def is_right(view):
    """It ran, with no findings and the result that was expected, and so did any sweep."""
    compared = all(comparison.ok for comparison in view.comparisons)
    return view.ran and view.report.ok and not kinds(view) and compared and (not view.sweep or view.sweep.ok)


def passing(view):
    return [trial.value for trial in view.sweep.trials if trial.ok]


def answers(view):
    return view.compute("schedules").answers
