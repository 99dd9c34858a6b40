"""Writes ``files/``. Run it only with the released package on the path: see README.md."""

import contextlib
import io
from pathlib import Path

import nbclient
import nbformat

from kraise_lab.cli import main

FILES = Path(__file__).with_name("files")
NOTEBOOK = "answers.ipynb"

_TOTAL = ["--launch", 'total<<<1, 4>>>(np.zeros(1, "f4"), np.ones(4, "f4"), n)']
CHECKS = {
    "report.json": ["--launch", 'faulty<<<1, 32>>>(np.zeros(33, "f4"), np.ones(32, "f4"), 7)'],
    "expectation.json": [*_TOTAL, "--sweep", "n=0:1", "--expect", "y=0"],
    "repairs.json": [*_TOTAL, "--sweep", "n=1:3", "--repairs"],
    "no-launch.json": [],
    "failure.json": ["--launch", "absent<<<1, 1>>>()"],
}
CELLS = [
    "%load_ext kraise_lab.course\nimport numpy as np\n\nx = np.arange(4.0)",
    "%%gpukernel shift[1, 4](x)\ndef shift(x):\n    t = cuda.threadIdx.x\n    x[t] = x[(t + 1) % 4]",
    """%%exercise scale
def scale(y, x, factor):
    i = cuda.grid(1)
    if i <= x.size:
        y[i] = factor * x[i]""",
    """%%exercise accumulate
__global__ void accumulate(float* y, const float* x, int n) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = first; i < n; i += gridDim.x * blockDim.x) y[i] += x[i];  // à la grid stride
}""",
    "%%exercise invert\ndef invert(out, image):\n    out[0, 0] = x[0]",
]


def checked(name):
    """What ``kraise-lab check --json`` prints."""
    with contextlib.chdir(FILES), contextlib.redirect_stdout(io.StringIO()) as printed:
        main(["check", "kernels.cu", "--json", *CHECKS[name]])
    return printed.getvalue()


def executed(notebook):
    return nbclient.execute(
        notebook, kernel_name="python3", allow_errors=True, record_timing=False, store_widget_state=False
    )


def write_grades(folder):
    arguments = ["--exercises", "1", "count_above", "--output", str(folder / "grades"), "--overwrite"]
    return main(["grade", str(FILES / NOTEBOOK), *arguments])


if __name__ == "__main__":
    for name in CHECKS:
        (FILES / name).write_text(checked(name), encoding="utf-8")
    blank = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    nbformat.write(executed(blank), FILES / NOTEBOOK)
    write_grades(FILES)
