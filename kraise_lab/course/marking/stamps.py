"""What a mark rests on besides its answer, so that a run can resume without keeping a stale one."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

import kraise_lab
from kraise_lab.course.definition import Exercise


def of_cases(exercise: Exercise, seed: int) -> str:
    """It makes every case, so it raises ExerciseError if the exercise is at fault."""
    digest = hashlib.sha256()
    for size in exercise.sizes:
        case = exercise.case(size, seed)
        digest.update(repr((size, case.wishes, case.scratch, case.budget)).encode())
        for name, value in (*case.args.items(), *case.expect.items()):
            array = np.asarray(value)
            contents = repr(value).encode() if array.dtype.hasobject else array.tobytes()
            digest.update(repr((name, array.dtype, array.shape)).encode() + contents)
    return digest.hexdigest()


def of_file(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_size} bytes at {status.st_mtime_ns}"


def of_files_read(home: Path) -> dict[str, str]:
    """From now on it gains each file, but a library's, that is read while an exercise's own code runs."""
    found: dict[str, str] = {}
    libraries = (os.path.dirname(kraise_lab.__file__), os.path.dirname(os.__file__), "/proc", "/sys", "/dev")
    elsewhere = tuple(os.path.join(folder, "") for folder in libraries)

    def note(event: str, details: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(details[0], int) or details[2] & (os.O_WRONLY | os.O_RDWR):
            return
        with contextlib.suppress(OSError, ValueError):
            path = os.path.abspath(os.fsdecode(details[0]))
            if os.path.samefile(".", home) and not path.startswith(elsewhere):
                path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
                if "site-packages" not in path or path.startswith(os.path.join(home, "")):
                    found.setdefault(path, of_file(path))

    sys.addaudithook(note)
    return found
