"""Every claim that the tour's prose makes about an output."""

from pathlib import Path

import nbformat
import numpy as np

from kraise_lab.notebook import last_view
from kraise_lab.notebook.variants import resized

TOUR = nbformat.read(Path(__file__).parents[2] / "notebooks" / "00_tour.ipynb", 4)


def test_the_tour_says_what_happens(notebook):
    setup, racy, repaired, reverse, gradient = (
        cell.source for cell in TOUR.cells if cell.cell_type == "code"
    )
    notebook.run(setup)
    assert "1639.0" in notebook.output

    notebook.run(racy)
    view = last_view()
    assert [finding.kind for finding in view.report.findings] == ["race"] and not view.ran
    assert len(set(view.compute("schedules").answers)) > 1
    assert view.compute("repairs")[0].report.ok

    notebook.run(repaired)
    view = last_view()
    assert view.report.ok and view.ran and view.outputs["out"] == 1639
    assert "sum" in str(view.compute("tensor").tensor)
    assert resized(view.study.run, (16, 1, 1)).has_errors

    notebook.run(reverse)
    view = last_view()
    assert [trial.value for trial in view.sweep.failures] == list(range(1, 128))
    witness = view.report.errors[0].witness
    assert (witness.read.thread.rank, str(witness.element)) == (0, "tile[127]")
    notebook.run(reverse.replace("127 - t", "n - 1 - t"))
    assert last_view().sweep.ok and last_view().comparisons[0].ok

    notebook.run(gradient)
    np.testing.assert_array_equal(notebook.names["gradient"], 2 * notebook.names["x"])
