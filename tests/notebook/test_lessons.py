import pytest

from kraise_lab import KraiseError
from kraise_lab.notebook.lessons import copy_lessons


def test_copying_again_restores_what_is_missing_and_keeps_what_was_edited(tmp_path):
    tour = copy_lessons(tmp_path / "größe")
    original = tour.read_bytes()
    tour.write_text("my work")
    assert copy_lessons(tour.parent).read_text() == "my work"
    tour.unlink()
    assert copy_lessons(tour.parent).read_bytes() == original


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "taken").write_text("a file")
    with pytest.raises(KraiseError, match=r"cannot copy the lessons to .*taken"):
        copy_lessons(tmp_path / "taken")
