"""The lessons that ship with the package, and a student's own copy of them."""

from __future__ import annotations

from pathlib import Path

from kraise_lab.errors import KraiseError

FIRST_LESSON = "00_tour.ipynb"
LESSONS_FOLDER = "kraise-lab-lessons"

_PACKAGE = Path(__file__).resolve().parent.parent
_SHIPPED = (_PACKAGE / "lessons", _PACKAGE.parent / "notebooks")  # in a wheel, in a checkout


def shipped_lessons() -> Path:
    shipped = next((place for place in _SHIPPED if (place / FIRST_LESSON).is_file()), None)
    if shipped is None:
        raise KraiseError("the lessons are missing from this installation; install kraise-lab again")
    return shipped


def copy_lessons(folder: Path) -> Path:
    """Copy the lessons that ``folder`` lacks, and give the path of the first. Edits are never overwritten."""
    shipped = shipped_lessons()
    for lesson in shipped.rglob("*"):
        name = lesson.relative_to(shipped)
        hidden = any(part.startswith((".", "__")) for part in name.parts)
        try:
            if lesson.is_file() and not hidden and not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_whole(folder / name, lesson.read_bytes())
        except OSError as error:
            raise KraiseError(f"cannot copy the lessons to {folder}: {error.strerror}") from None
    return folder / FIRST_LESSON


def write_whole(path: Path, data: bytes) -> None:
    """A full disk must not leave part of a lesson, which would then be kept as if it had been edited."""
    unfinished = path.with_name(f".{path.name}.part")
    try:
        unfinished.write_bytes(data)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
