"""A run of ``kraise-lab grade`` that is stopped leaves only its marks, and the next goes on from them."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from kraise_lab.cli import main
from kraise_lab.course import find
from kraise_lab.course.marking import Journal, Limits, Mark, Question, Reply, stamps
from kraise_lab.course.marking.journal import key_of
from tests.course.test_marking import SCALE, write_notebook
from tests.course.test_route import has_ended, wait_until


@pytest.mark.skipif(sys.platform == "win32", reason="kills a group of processes")
def test_a_killed_run_leaves_nothing_but_its_marks_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    log, temporary = tmp_path / "log", tmp_path / "temporary"
    temporary.mkdir()
    log.touch()
    logged = f"%%exercise scale\nprint('graded', file=open({str(log)!r}, 'a'), flush=True)\n"
    write_notebook(Path("in/a.ipynb"), logged + SCALE)
    write_notebook(Path("in/b.ipynb"), logged + SCALE)
    spinning = logged.replace("print", "import subprocess; subprocess.Popen(['sleep', '300']); print")
    write_notebook(Path("in/c.ipynb"), spinning + "while True: pass")
    arguments = ["grade", "in", "--jobs", "1"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(
        [sys.executable, "-m", "kraise_lab", *arguments], env=environment, process_group=0
    ) as run:
        wait_until(lambda: log.read_text().count("graded") == 2)
        family = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, signal.SIGKILL)
    wait_until(lambda: all(has_ended(member.pid) for member in family))
    assert len(family) >= 3 and not list(temporary.iterdir())
    assert [path.name for path in Path().glob("grades*")] == ["grades.unfinished.jsonl"]

    write_notebook(Path("in/c.ipynb"), logged + SCALE.replace("<", "<="))
    Path("grades.csv").write_text("another class")
    assert main(arguments) == 2 and Path("grades.csv").read_text() == "another class"
    assert "Resuming: 1 of 2" in capsys.readouterr().out and not Path("grades.json").exists()
    assert main([*arguments, "--overwrite"]) == 0
    assert log.read_text().count("graded") == 3 and "Resuming: 2 of 2" in capsys.readouterr().out
    rows = json.loads(Path("grades.json").read_text())["submissions"]
    assert [row["passed"] for row in rows] == [1, 1, 0] and not Path("grades.unfinished.jsonl").exists()


def test_whatever_could_change_a_mark_changes_its_key():
    question, scale = Question("scale", None, SCALE, Limits(60, 2048)), find("scale")
    changes = [{}, {"answer": ""}, {"seed": 1}, {"limits": Limits(6, 2048)}, {"limits": Limits(60, 20)}]
    keys = {key_of(replace(question, **change), "") for change in [*changes, {"exercise": "halve"}]}
    exercises = [scale, scale, replace(scale, sizes=(1,)), replace(scale, make_case=find("halve").make_case)]
    assert (len(keys), len({stamps.of_cases(exercise, 0) for exercise in exercises})) == (6, 3)


def test_a_journal_keeps_only_marks_that_still_stand(tmp_path):
    path, data = tmp_path / "journal", tmp_path / "data"
    data.write_text("1")
    for key, reply in {
        "plain": Reply(Mark("failed", "why", "result", [1, 2])),
        "read": Reply(Mark("passed"), {str(data): stamps.of_file(str(data))}),
        "crashed": Reply(Mark("crashed")),
    }.items():
        Journal(path).add(key, "a.ipynb", "scale", reply)
        with path.open("a") as file:
            file.write(
                '[]\n{"version": 2, "key": "newer", "files": {}, "mark": {"status": "passed"}}\n{"vers'
            )
    journal = Journal(path)
    assert journal.find("plain") == Mark("failed", "why", "result", [1, 2]) and journal.find("read")
    assert not journal.find("crashed") and not journal.find("newer")
    data.write_text("22")
    assert not Journal(path).find("read")
