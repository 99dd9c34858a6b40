"""Running a launch for an assertion, which no kernel with errors may pass by luck."""

from __future__ import annotations

import math

from kraise_lab.errors import CompileError, KernelWarning, warn
from kraise_lab.view.run import Run

CHECKING_SECONDS = 3.0
"""For the blocks that the short check of a large launch leaves out."""
_HOLLOW = ("unwritten-output", "non-finite", "index-overflow")


def run_unless_faulty(run: Run) -> None:
    """Checks it whatever its ``check`` says, and runs it on copies."""
    __tracebackhide__ = True
    try:
        run.check()
    except CompileError:
        if run.launch.checks:  # Otherwise it may be C++ that only NVRTC can read.
            raise
    if run.report and run.report.scope == "partial" and not run.has_errors:
        budget = math.inf if run.launch.checks == "always" else CHECKING_SECONDS
        with run.inputs.lent() as args:
            run.report = run.launch.check(*args, budget=budget)
    if not run.has_errors:
        run.launch = run.launch.replace(check=True) if run.report else run.launch  # To hear of strays.
        run.execute_on_copies()
    if run.has_errors:
        raise AssertionError(
            f"{run.launch.kernel.name} has errors, so its results mean nothing\n\n{run.report}"
        )


def warn_if_hollow(run: Run) -> None:
    """Two launches also agree where both write nothing, or both leave a NaN."""
    for finding in run.report.findings if run.report else ():
        if finding.kind in _HOLLOW:
            warn(KernelWarning(run.launch.kernel.name, finding))
