"""``kraise-lab demo``: the first five minutes, for a machine with no browser."""

from __future__ import annotations

import argparse

import numpy as np
from rich.console import Console
from rich.syntax import Syntax

from kraise_lab.cli.terminal import Status, show
from kraise_lab.loading import compile_module

_SOURCE = """\
def sum_of_squares(out, x):
    part = cuda.shared.array(32, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] * x[i] if i < x.size else 0.0
    cuda.syncthreads()
    step = 16
    while step > 0:
        if t < step:
            part[t] += part[t + step]
        step //= 2
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""


def run(options: argparse.Namespace) -> Status:
    console = Console(force_jupyter=False)

    def step(title: str) -> None:
        console.print()
        console.rule(title, align="left")

    out, x = np.zeros(1, np.float32), np.arange(100, dtype=np.float32)
    kernel = compile_module(_SOURCE, filename="sum_of_squares.py").kernel()

    step("1. Four blocks of 32 threads add up the squares of 0 to 99")
    console.print(Syntax(_SOURCE.rstrip(), "python", theme="ansi_dark", line_numbers=True))

    step("2. The checker finds a race, with no GPU")
    report = kernel[4, 32].check(out, x)
    show(report)

    step("3. So the answer depends on the order of the threads")
    for schedule in range(1, 4):
        show(f"schedule {schedule} gives {kernel[4, 32].replay(out, x, schedule=schedule)[0][0]:.0f}")

    step("4. A repair, tried and checked again")
    repair = kernel[4, 32].repairs(out, x, report=report)[0]
    show(str(repair).rstrip())
    launch = kernel.with_source(repair.source).launch(4, 32, backend="xla")

    step("5. The repaired kernel, raised from threads to tensors")
    show(launch.code("tensor", out, x).rstrip())

    step("6. XLA runs it")
    launch(out, x)
    show(f"the kernel gives {out[0]:.0f}, and NumPy gives {x @ x:.0f}")

    step("7. The same launch on a GPU")
    show(launch.config(out, x))
    show("\nNext: `kraise-lab` opens the lessons in JupyterLab.")
    return Status.OK if out[0] == x @ x else Status.FOUND_ERRORS
