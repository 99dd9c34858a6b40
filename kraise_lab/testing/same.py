"""Whether two launches leave the same values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.analysis.references import read_params
from kraise_lab.errors import CompileError
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.runtime.arguments import copies
from kraise_lab.runtime.launch import Launch
from kraise_lab.testing.running import run_unless_faulty
from kraise_lab.view.likeness import Case, likened
from kraise_lab.view.pairing import Outputs
from kraise_lab.view.run import Run

if TYPE_CHECKING:
    from kraise_lab.check.expect import Comparison


@safely_interrupted
def assert_same(
    first: tuple[Launch, Sequence[Any]], second: tuple[Launch, Sequence[Any]], outputs: Outputs = None
) -> tuple[Comparison, ...]:
    """Fails unless both launches leave the same values, to within rounding. The arguments stay as they are.

    Each is a launch and its arguments. ``outputs`` names the arrays of the first to compare, or maps them to
    those of the second. By default they are all that either writes, but for scratch that only one takes.
    """
    __tracebackhide__ = True
    own = Case.of(first, "the first argument of assert_same")
    other = Case.of(second, "the second argument of assert_same")._replace(outputs=outputs)
    run = _compared(own, other, "")
    assert run.result
    if run.result.unchanged and any(np.any(array) for array in run.outputs.values() if not array.dtype.names):
        # The answer was there already, as after an earlier launch, and would hide a write that is missing.
        cleared = _cleared([own, other])
        _compared(cleared[0], cleared[1], ", once their outputs are set to zero beforehand")
    return run.result.comparisons


def _compared(own: Case, other: Case, condition: str) -> Run:
    __tracebackhide__ = True
    run = likened(own.run(), own.args, other, run_unless_faulty)
    run_unless_faulty(run)
    assert run.result
    if wrong := [str(item) for item in run.result.comparisons if not item.ok]:
        heading = f"{own.launch.kernel.name} and {other.launch.kernel.name} differ{condition}"
        raise AssertionError("\n\n".join([heading, *wrong]))
    return run


def _cleared(cases: Sequence[Case]) -> list[Case]:
    """With zeros in the outputs, if neither kernel reads any. Arrays that the two share stay shared."""
    values = iter(copies([arg for case in cases for arg in case.args]))
    made = [case._replace(args=tuple(next(values) for _ in case.args)) for case in cases]
    read, written = [], []
    for case in made:
        try:
            program = case.launch.bind(*case.args).program
        except CompileError:
            return made
        read += [case.args[n] for n in read_params(program) if n < len(case.args)]
        written += [case.args[n] for n in case.run().written.values()]
    if not any(np.may_share_memory(output, other) for output in written for other in read):
        for output in written:
            output[...] = 0
    return made
