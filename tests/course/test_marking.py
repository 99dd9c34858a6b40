"""``kraise-lab grade`` on a class with every kind of student in it."""

import csv
import json
from itertools import zip_longest
from pathlib import Path

import pytest

from kraise_lab.cli import main
from kraise_lab.course.marking import Answer, Mark, Sheet, Submission, as_csv, read_submissions
from tests.course.lessons import SOLUTIONS, STARTERS

SCALE, ACCUMULATE = SOLUTIONS["scale"], SOLUTIONS["accumulate"]
HOMEWORK = """
import numpy as np
from kraise_lab.course import Case, exercise

@exercise(sizes=[3])
def scale(n, rng):
    return Case({"y": np.zeros(n)}, expect={"y": 7}, ndrange=n)
"""


def write_notebook(path, *sources, kind="code", counts=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = [
        {"cell_type": kind, "source": source.splitlines(keepends=True), "execution_count": count}
        for source, count in zip_longest(sources, counts)
    ]
    path.write_text(json.dumps({"cells": cells, "nbformat": 4}))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "handed in"


def test_a_class_is_graded_and_one_bad_notebook_stops_nobody(folder, capsys):
    write_notebook(folder / "007.ipynb", "open('ran', 'w')", f"%%exercise scale\n{SCALE}")
    write_notebook(folder / "=1+1" / "a.ipynb", f"%%exercise scale\n{SCALE.replace('<', '<=')}")
    write_notebook(folder / "=1+1" / "b.IPYNB", f"%%exercise accumulate\n{ACCUMULATE}", "%%exercise scael\n")
    write_notebook(folder / "=1+1" / "c.ipynb", "%%exercise accumulate\nan earlier try")
    (folder / "é.ipynb").write_text("{ not a notebook")
    (folder / "notes.txt").write_text("")

    assert main(["grade", str(folder), "--jobs", "2"]) == 0

    out, err = capsys.readouterr()
    assert "007.ipynb: 1 of 2" in out and "get no row: notes.txt\n" in err and not list(Path().rglob("ran"))
    with open("grades.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert [row[:-1] for row in rows] == [
        ["submission", "passed", "out of", "scale", "accumulate"],
        ["007.ipynb", "1", "2", "passed", "missing"],
        ["'=1+1/", "1", "2", "failed", "passed"],
        ["é.ipynb", "0", "2", "missing", "missing"],
    ]
    assert "'scael' | accumulate has several answers, and cell 1 of b.IPYNB counts | " in rows[2][-1]
    assert "scale fails at size 1: out-of-bounds" in rows[2][-1]
    assert (
        rows[3][-1] == "cannot read é.ipynb: it is damaged or cut short: its JSON fails at line 1, column 3"
    )
    table = json.loads(Path("grades.json").read_text(encoding="utf-8"))
    second = table["submissions"][1]
    assert (table["version"], second["name"], second["marks"]["scale"]["size"]) == (1, "=1+1/", 1)

    assert main(["grade", str(folder)]) == 2
    assert "grades.csv is there already" in capsys.readouterr().err


def test_an_instructors_file_is_kept_apart_from_the_course(folder):
    Path("homework.py").write_text(HOMEWORK)
    write_notebook(
        folder / "a.ipynb",
        "%%exercise homework.scale\ndef k(y): y[cuda.grid(1)] = 7",
        "%%exercise homework.scale\ndef starter(y): pass",
        "%%exercise scale\n1",
        counts=[1],
    )
    assert (
        main(["grade", str(folder), "--exercises", "homework.py", "1", "--output", "week.csv", "--jobs", "1"])
        == 0
    )
    marks = json.loads(Path("week.json").read_text())["submissions"][0]["marks"]
    assert {name: mark["status"] for name, mark in marks.items()} == {
        "homework.scale": "passed",
        "scale": "failed",
        "accumulate": "missing",
        "invert": "missing",
    }


def counted(submission):
    return {name: [answer.text.strip() for answer in found] for name, found in submission.answers.items()}


def test_only_the_last_answer_in_a_code_cell_counts(folder):
    write_notebook(folder / "a" / "1.ipynb", "%%exercise scale\nold", "\n%%exercise  scale # final\nnew")
    write_notebook(folder / "a" / "2.ipynb", "%%exercise scale\nprose", kind="markdown")
    write_notebook(folder / "a" / "3.ipynb", "%%exercise scale\nraw", kind="raw")
    write_notebook(folder / "a" / ".ipynb_checkpoints" / "1-checkpoint.ipynb", "%%exercise scale\nolder")
    write_notebook(folder / "__MACOSX" / "1.ipynb")
    (folder / "b").mkdir()
    assert read_submissions(folder) == [
        Submission("a/", {"scale": (Answer("new\n", "cell 2 of 1.ipynb"),)}, (), frozenset({"scale"})),
        Submission("b/", {}, ("there is no notebook",)),
    ]


@pytest.mark.parametrize(
    ("counts", "may_count"), [([], ["c"]), ([1, 2, 3], ["c"]), ([2, 1], ["b", "c"]), ([1], ["a", "c"])]
)
def test_the_last_answer_to_an_instructors_exercise_counts_unless_it_never_ran(folder, counts, may_count):
    write_notebook(folder / "a.ipynb", *(f"%%exercise week.fill\n{text}" for text in "abc"), counts=counts)
    assert counted(read_submissions(folder)[0]) == {"week.fill": may_count}


@pytest.mark.parametrize(
    "files",
    [
        {"X.ipynb": ["starter"], "X-Copy1.ipynb": ["solved"]},
        {"X.ipynb": ["solved"], "X-Copy1.ipynb": ["starter"]},
        {"X.ipynb": ["solved", "starter"]},
        {"X.ipynb": ["solved", "reformatted", "emptied"]},
        {"X.ipynb": ["starter"], ".ipynb_checkpoints/X-checkpoint.ipynb": ["solved"]},
    ],
)
def test_an_untouched_starter_never_beats_an_answer(folder, files):
    sources = {
        "starter": STARTERS["scale"],
        "reformatted": STARTERS["scale"].replace("\n", " \r\n\r\n"),
        "emptied": "%%exercise scale\n",
        "solved": "%%exercise scale\nsolved",
    }
    for name, kinds in files.items():
        write_notebook(folder / "a" / name, *map(sources.get, kinds))
    assert counted(read_submissions(folder)[0]) == {"scale": ["solved"]}


def test_one_notebook_may_stand_for_the_folder_and_a_misplaced_magic_is_noted(folder):
    write_notebook(folder / "a.ipynb", "# My answer\n%%exercise scale\n1", "%%exercise invert\n2")
    (found,) = read_submissions(folder / "a.ipynb")
    assert counted(found) == {"invert": ["2"]}
    assert found.problems == ("a cell for scale does not begin with %%exercise, and is ignored",)


def read_notebook(folder, data):
    folder.mkdir()
    (folder / "a.ipynb").write_bytes(data)
    return read_submissions(folder)[0]


DAMAGED = {
    "it is empty": b" \n",
    "other JSON than a notebook": b"[]",
    "it has no list of cells": b'{"cells": null}',
    "cell 1 is damaged": b'{"cells": [1]}',
    "it is not a Jupyter notebook": b"\xff\xfe\xfd",
    "it begins '<!DOCTYPE html>'": b"<!DOCTYPE html>",
    "nests too deeply": b"[" * 1_000_000,
    "cut short: its JSON fails at line 2": b'{"cells": [\n{"cell_ty',
    "merge conflict at line 2": b'{"cells": [\n<<<<<<< HEAD\n',
    "the format of IPython 2": b'{"worksheets": [], "nbformat": 3}',
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_notebook_is_a_note_that_names_the_cause(folder, cause):
    (note,) = read_notebook(folder, DAMAGED[cause]).problems
    assert note.startswith("cannot read a.ipynb: ") and cause in note


ANSWER = {"cell_type": "code", "source": ["%%exercise scale\n", "é"], "metadata": {}, "outputs": []}
SOUND = {"cells": [ANSWER], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "notebook",
    [
        SOUND | {"nbformat_minor": 0, "metadata": {"colab": {"provenance": []}, "widgets": {"stale": {}}}},
        SOUND | {"cells": [ANSWER | {"source": "%%exercise scale\né", "id": "not an id!"}]},
        SOUND | {"cells": [ANSWER | {"outputs": None, "metadata": None}]},
        SOUND | {"cells": [ANSWER | {"outputs": [{"output_type": "stream", "text": [None]}]}]},
        {"cells": [ANSWER]},
    ],
)
def test_only_the_sources_of_a_notebook_need_be_sound(folder, notebook, encoding):
    data = json.dumps(notebook, ensure_ascii=False).encode(encoding)
    found = read_notebook(folder, data)
    assert (counted(found), found.problems) == ({"scale": ["é"]}, ())


@pytest.mark.parametrize("damage", [{"source": None}, {"cell_type": "Code"}])
def test_a_damaged_cell_costs_no_other_answer(folder, damage):
    found = read_notebook(folder, json.dumps({"cells": [ANSWER | damage, ANSWER]}).encode())
    assert counted(found) == {"scale": ["é"]} and "cell 1 is damaged" in found.problems[0]


@pytest.mark.parametrize(
    "text", ["=A1", "+1", "-1", "@SUM(A1)", "\t=A1", "\r\n=A1", "a;=A1", 'a;"=A1', "\uff1dA1"]
)
def test_students_text_stays_text_in_a_spreadsheet(text):
    table = as_csv(["scale"], [Sheet(text, {"scale": Mark("missing")}, (text,))])
    assert len(table.splitlines()) == 2
    for separator in ",;":
        cells = [cell for row in csv.reader(table.splitlines(), delimiter=separator) for cell in row]
        assert not any(cell.strip(' "').startswith(tuple("=+-@\uff1d")) for cell in cells)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "cannot read the folder"),
        (["empty"], "there are no notebooks"),
        (["handed in"], "no notebook has an %%exercise cell"),
        (["handed in", "--exercises", "14"], "1 to 13"),
        (["handed in", "--exercises", "absent.py"], "cannot load absent.py"),
        (["handed in", "--exercises", "broken.py"], "scale is itself at fault"),
        (["handed in", "--output", "nowhere/grades"], "cannot write in the folder"),
    ],
)
def test_a_mistake_in_the_command_is_named_before_any_grading(folder, capsys, arguments, words):
    write_notebook(folder / "a.ipynb", "print(1)")
    Path("empty").mkdir()
    Path("broken.py").write_text(HOMEWORK.replace("zeros", "zeroes"))
    assert main(["grade", *arguments]) == 2
    assert words in capsys.readouterr().err and not Path("grades.csv").exists()
