"""A home folder that cannot be written. A path below a file is one even for root."""

import os
from pathlib import Path

import platformdirs
import pytest

from kraise_lab import cache
from kraise_lab.cli import doctor, jupyter_folders, main


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    settings = {name: value for name, value in os.environ.items() if not name.startswith(("JUPYTER", "XDG"))}
    home = tmp_path / "file" / "home"
    monkeypatch.setattr(os, "environ", settings | {"HOME": str(home), "USERPROFILE": str(home)})
    monkeypatch.setattr(cache._settings, "folder", None)
    monkeypatch.chdir(tmp_path)
    return home


def test_doctor_says_what_cannot_be_written(home, monkeypatch, capsys):
    probes = [probe for probe in doctor._probes() if probe[0] in ("Settings", "Lessons", "Cache")]
    monkeypatch.setattr(doctor, "_probes", lambda: probes)
    assert main(["doctor"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "Settings limited Jupyter cannot write" in said and "Lessons ok" in said
    assert "Cache limited" in said and "each process compiles afresh" in said


def test_stand_ins_keep_the_users_settings_in_sight_and_are_removed(home, tmp_path):
    with jupyter_folders.stand_ins({"JUPYTER_CONFIG_DIR": (str(tmp_path), "Read-only file system")}):
        stand_in = Path(os.environ["JUPYTER_CONFIG_DIR"])
        assert stand_in.is_dir() and os.environ["JUPYTER_CONFIG_PATH"] == str(tmp_path)
    assert not stand_in.exists()


def test_lessons_with_nowhere_to_go_are_one_error(home, capsys):
    assert main(["--folder", str(home)]) == 2
    assert capsys.readouterr().err.startswith(f"error: cannot copy the lessons to {home}")


def test_a_user_with_no_home_has_no_cache_and_is_told_what_jupyter_needs(home, monkeypatch, capsys):
    def fail(*_, **__):
        raise RuntimeError

    monkeypatch.setattr(platformdirs, "user_cache_path", fail)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    assert cache.fetch(cache.key("homeless"), lambda: b"made") == b"made"
    assert "no home folder" in cache.describe()
    assert main([]) == 2 and "set HOME" in capsys.readouterr().err
