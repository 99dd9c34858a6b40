"""Files that the release wrote are still read, and their fields still mean the same."""

import csv
import json

import nbformat
import pytest

from tests.released.make_files import CHECKS, FILES, NOTEBOOK, checked, executed, write_grades

# These may be reworded, but not emptied. So may the package's version.
PROSE = (".message", ".hint", ".notes", ".summary", ".title", ".why_partial", "].text", ".witness.reason")


def changes(then, now, path=""):
    """A field may be added. No other difference is allowed."""
    if type(then) is not type(now):
        yield f"{path}: {then!r} is now {now!r}"
    elif path.endswith(PROSE) or path == ".kraise_lab":
        if then and not now:
            yield f"{path} is now empty"
    elif isinstance(then, dict):
        for key, value in then.items():
            yield from changes(value, now[key], f"{path}.{key}") if key in now else [f"{path}.{key} has gone"]
    elif isinstance(then, list) and len(then) == len(now):
        for number, pair in enumerate(zip(then, now, strict=True)):
            yield from changes(*pair, f"{path}[{number}]")
    elif then != now:
        yield f"{path}: {then!r} is now {now!r}"


def read_json(path):
    return json.loads(path.read_bytes())


def test_a_change_of_meaning_is_noticed():
    then = {"errors": [{"count": 2, "hint": "so"}], "ok": False}
    assert not list(changes(then, {"errors": [{"count": 2, "hint": "thus", "new": 1}], "ok": False}))
    assert len(list(changes(then, {"errors": [{"count": 3, "hint": ""}]}))) == 3


@pytest.mark.parametrize("name", CHECKS)
def test_a_report_keeps_its_fields(name):
    assert list(changes(read_json(FILES / name), json.loads(checked(name)))) == []


def test_the_notebook_earns_the_same_grades(tmp_path):
    def without_notes(folder):
        with open(folder / "grades.csv", encoding="utf-8-sig", newline="") as file:
            return [row[:-1] for row in csv.reader(file)]

    assert write_grades(tmp_path) == 0
    assert list(changes(read_json(FILES / "grades.json"), read_json(tmp_path / "grades.json"))) == []
    assert without_notes(tmp_path) == without_notes(FILES)


def outcomes(notebook):
    """Each cell's errors, and the diagnostics that the extension reads from its outputs."""
    found = []
    for cell in notebook.cells:
        errors = [output.ename for output in cell.outputs if output.output_type == "error"]
        ours = (output.get("metadata", {}).get("kraise_lab", {}) for output in cell.outputs)
        marks = [{"version": each.version, **mark} for each in ours for mark in each.get("diagnostics", ())]
        found.append({"errors": errors, "diagnostics": marks})
    return found


def test_the_notebook_runs_again_with_the_same_diagnostics():
    notebook = nbformat.read(FILES / NOTEBOOK, 4)
    then = outcomes(notebook)
    assert {"race", "compile error"} <= {mark["kind"] for cell in then for mark in cell["diagnostics"]}
    assert list(changes(then, outcomes(executed(notebook)))) == []
