import importlib.util
import json
import shutil
import subprocess
import sys
import types

import nbformat
import pytest
from packaging.requirements import Requirement

from kraise_lab import KraiseError
from kraise_lab.cli import main
from kraise_lab.notebook.handout import hand_out
from kraise_lab.notebook.lessons import FIRST_LESSON, shipped_lessons

WHEEL = "kraise_lab-0.1.0-py3-none-any.whl"


@pytest.fixture
def student(notebook, tmp_path, monkeypatch):
    """Runs the tour's first cell on a machine that lacks the package, and notes what pip is asked for."""
    machine = types.SimpleNamespace(packages=set(), has_gpu=False, asked=[], status=0)

    def pip(command, **_):
        machine.asked.append(command[-1])
        machine.packages |= set() if machine.status else {"kraise_lab"}
        return subprocess.CompletedProcess(command, machine.status, "", "no such host")

    def run():
        with monkeypatch.context() as patch:
            patch.setattr(importlib.util, "find_spec", lambda name: name in machine.packages)
            patch.setattr(shutil, "which", lambda _: machine.has_gpu)
            patch.setattr(subprocess, "run", pip)
            patch.setattr(notebook.shell, "showtraceback", lambda *_, **__: None)
            return notebook.attempt(nbformat.read(FIRST_LESSON, 4).cells[0].source)

    machine.run = run
    monkeypatch.chdir(tmp_path)
    return machine


@pytest.mark.parametrize(
    ("named", "address"),
    [
        ("git+https://example.org/a/b.git@v1#subdirectory=c",) * 2,
        (" https://example.org/a/b.git\n", "git+https://example.org/a/b.git"),
        (
            f"https://example.org/$HOME {{x}}'\"\\é%20/{WHEEL}",
            f"https://example.org/$HOME%20%7Bx%7D%27%22%5C%C3%A9%20/{WHEEL}",
        ),
    ],
)
def test_pip_gets_the_teachers_address_once(student, tmp_path, named, address):
    hand_out(tmp_path, named)
    assert student.run() is None and student.run() is None
    assert [(r.name, r.url) for r in map(Requirement, student.asked)] == [("kraise-lab", address)]


@pytest.mark.parametrize(("packages", "extra"), [(set(), "[cu12]"), ({"cuda"}, "")])
def test_a_gpu_gets_nvidias_packages_unless_it_has_them(student, tmp_path, packages, extra):
    (wheel := tmp_path / "it's {a} $b" / WHEEL).parent.mkdir()
    wheel.write_text("a wheel")
    hand_out(tmp_path, str(wheel))
    shutil.rmtree(wheel.parent)
    student.has_gpu, student.packages = True, packages
    assert student.run() is None
    assert student.asked == [f"{tmp_path / WHEEL}{extra}"]


def test_a_missing_wheel_is_asked_for_and_a_failure_stops_the_cell(student, notebook, tmp_path, monkeypatch):
    hand_out(tmp_path, f'/content/drive/My "Drive" {{0}}/{WHEEL}')
    files = types.SimpleNamespace(upload=(tmp_path / WHEEL).touch)
    monkeypatch.setitem(sys.modules, "google.colab", types.SimpleNamespace(files=files))
    monkeypatch.setitem(sys.modules, "google.colab.files", files)
    assert f"Put a file called {WHEEL} beside this notebook" in str(student.run())
    monkeypatch.setattr(type(notebook.shell), "__module__", "google.colab._shell")
    student.status = 1
    assert "was not installed. pip said:\nno such host" in str(student.run())
    assert student.asked == [str(tmp_path / WHEEL)]


def test_handing_out_again_changes_only_the_first_cell(tmp_path, capsys):
    assert main(["lessons", str(tmp_path), "--install", "https://example.org/old.zip"]) == 0
    edited = json.loads((tmp_path / FIRST_LESSON).read_text(encoding="utf-8"))
    edited["cells"][1]["source"] = ["Größe"]
    (tmp_path / FIRST_LESSON).write_text(json.dumps(edited), encoding="utf-8-sig")
    assert main(["lessons", str(tmp_path), "--install", WHEEL]) == 0
    assert "not on this machine" in capsys.readouterr().out
    for shipped in shipped_lessons().glob("*.ipynb"):
        notebook, original = nbformat.read(tmp_path / shipped.name, 4), nbformat.read(shipped, 4)
        nbformat.validate(notebook)
        if shipped.name == FIRST_LESSON:
            original.cells[0].source = "Größe"
        assert WHEEL in notebook.cells[0].source and notebook.cells[1:] == original.cells


@pytest.mark.parametrize(
    "named", ["", "kraise-lab", "git@example.org:a/b", "other-1-py3-none-any.whl", "http://[a"]
)
def test_what_pip_could_not_install_from_is_refused(tmp_path, named):
    with pytest.raises(KraiseError, match="name an address that begins with"):
        hand_out(tmp_path, named)
    assert not list(tmp_path.iterdir())


def test_an_address_that_pip_may_not_read_is_refused_or_questioned(tmp_path, capsys):
    with pytest.raises(KraiseError, match="pip cannot install from gs://"):
        hand_out(tmp_path, f"gs://course/{WHEEL}")
    for path, is_questioned in [("a/b", True), (f"{WHEEL}?signature={'a' * 300}", False)]:
        assert main(["lessons", str(tmp_path), "--install", f"https://example.org/{path}"]) == 0
        assert ("put git+ before it" in capsys.readouterr().out) == is_questioned


def test_a_damaged_lesson_is_named_and_no_other_is_changed(tmp_path):
    (tmp_path / "02_atomics.ipynb").write_text("my work")
    with pytest.raises(KraiseError, match=r"02_atomics\.ipynb is not a notebook"):
        hand_out(tmp_path, WHEEL)
    assert (tmp_path / FIRST_LESSON).read_bytes() == (shipped_lessons() / FIRST_LESSON).read_bytes()
