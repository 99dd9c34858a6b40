"""The one route by which an answer is judged, from a notebook's cell and from ``kraise-lab grade``."""

from __future__ import annotations

import glob
import math
import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import psutil

import kraise_lab
from kraise_lab.course.marking.marks import Mark, Reply
from kraise_lab.workers import Limits, Worker, WorkerError, python_command

_SETTINGS = ("JAX_", "XLA_", "NPY_", "NUMPY_", "NUMBA_", "CUDA_", "CPATH", "C_INCLUDE", "CPLUS_", "PYTHON")
"""How the names of the variables begin that could change a mark."""
_WHERE_PYTHON_IS = ("HOME", "USERBASE", "NOUSERSITE", "PLATLIBDIR", "PYCACHEPREFIX", "DONTWRITEBYTECODE")
_FIXED = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "JAX_PLATFORMS": "cpu",
    "JAX_LOGGING_LEVEL": "CRITICAL",  # Its CUDA plugin would complain of the hidden GPU.
    "CUDA_VISIBLE_DEVICES": "",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Question:
    exercise: str
    """As a cell spells it."""
    file: str | None
    """That defines it, unless it is the course's."""
    answer: str
    limits: Limits
    seed: int = 0
    cell: tuple[int | None, int] | None = None
    """If a cell asks, its execution count and its lines above the answer. Its reply has what a view needs."""


class Grader:
    """A worker that has loaded the package, and that gives each answer a process and a folder of its own."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._folder = os.path.join(tempfile.gettempdir(), f"kraise-lab-{uuid.uuid4().hex[:12]}-")
        # Not all of sys.path, which has the notebook's folder and whatever its cells have added.
        path = [str(Path(module.__file__ or "").parents[1]) for module in (kraise_lab, np, psutil)]
        command = python_command(f"{__package__}.worker", light=False, path=path, folder=self._folder)
        self._worker = Worker(command, _neutral(environment), detached=True)

    def start(self) -> None:
        """So that it has loaded by the time of the first question. If it cannot, that question says so."""
        try:
            self._worker.start()
        except WorkerError:
            self.close()

    def ask(self, question: Question, stop: threading.Event | None = None) -> Reply:
        try:
            # The worker keeps the limits, so they hold whatever happens to this process.
            said = self._worker.ask(asdict(question), Limits(math.inf), stop)
        except WorkerError as error:
            self.close()
            last_words = "".join(f": {line}" for line in error.said.splitlines()[-1:])
            return Reply(Mark("ungraded", f"the grader {error}{last_words}"))
        return Reply(**said | {"mark": Mark(**said["mark"])})

    def close(self) -> None:
        self._worker.close()
        for folder in glob.glob(f"{glob.escape(self._folder)}*"):  # If the worker was killed outright.
            shutil.rmtree(folder, ignore_errors=True)


def _neutral(environment: Mapping[str, str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in environment.items()
        if not name.startswith(_SETTINGS) or name.removeprefix("PYTHON") in _WHERE_PYTHON_IS
    }
    # An empty entry, or a dot, would show an answer the files beside its notebook.
    entries = environment.get("PYTHONPATH", "").split(os.pathsep)
    libraries = [os.path.abspath(entry) for entry in entries if os.path.normpath(entry) != os.curdir]
    return kept | _FIXED | {"PYTHONPATH": os.pathsep.join(libraries)}
