"""Runs inside a fresh installation: the tour, in both languages, and the JupyterLab extension."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import kraise_lab
from kraise_lab.notebook.lessons import copy_lessons

assert Path(kraise_lab.__file__).is_relative_to(sys.prefix)
assert not any(map(shutil.which, ("node", "dot", "cc", "gcc", "g++", "clang", "nvcc")))

tour = nbformat.read(copy_lessons(Path("lessons")), as_version=4)
NotebookClient(tour, timeout=300, store_widget_state=False).execute()
kernels = [cell for cell in tour.cells if cell.source.startswith("%%gpukernel")]
assert {"__global__" in cell.source for cell in kernels} == {True, False}
for cell in kernels:
    assert any("text/html" in output.get("data", {}) for output in cell.outputs), cell.source

for kind, name in (("labextension", "kraise-lab"), ("server extension", "kraise_lab.notebook.server")):
    command = [sys.executable, "-m", "jupyter", *kind.split(), "list"]
    listing = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    assert any(name in line and "OK" in line for line in listing.splitlines()), listing
