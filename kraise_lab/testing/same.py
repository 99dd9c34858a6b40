"""Whether two launches leave the same values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.analysis.references import read_params
from kraise_lab.check.expect import Comparison, compare
from kraise_lab.check.tolerance import as_numbers
from kraise_lab.errors import CompileError
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.runtime.arguments import copies
from kraise_lab.runtime.launch import Launch
from kraise_lab.testing.running import run_unless_faulty, warn_if_hollow
from kraise_lab.view.likeness import Case, likened
from kraise_lab.view.pairing import Outputs, Pairing, members
from kraise_lab.view.run import Run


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
    if cleared := _cleared([own, other], run):
        _compared(cleared[0], cleared[1], ", once their outputs are set to zero beforehand")
    warn_if_hollow(run)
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


def _cleared(cases: Sequence[Case], compared: Run) -> list[Case] | None:
    """With zeros in each pair of outputs that held the answer and that neither kernel reads, if there is one.

    An answer that an earlier launch left would hide a write that is missing.
    """
    assert compared.like
    values = iter(copies([*cases[0].args, *cases[1].args]))  # Arrays that the two share stay shared.
    made = [case._replace(args=tuple(next(values) for _ in case.args)) for case in cases]
    try:
        programs = [case.launch.bind(*case.args).program for case in made]
    except CompileError:
        return None
    # A program's last parameters may be its own variables, which are no arguments.
    read = [
        arg
        for case, program in zip(made, programs, strict=True)
        for n, arg in enumerate(case.args)
        if n in read_params(program)
    ]
    runs, stale = (compared, Run(compared.like.launch, compared.like.inputs)), []
    sides = [members(run, case.args) for run, case in zip(runs, cases, strict=True)]
    pairs = Pairing(sides[0], sides[1], ("", "")).outputs(cases[1].outputs)
    for pair, expectation in zip(pairs, compared.expectations, strict=True):
        arrays = [case.args[member.position] for case, member in zip(made, pair, strict=True)]
        if not any(np.may_share_memory(array, other) for array in arrays for other in read) and any(
            np.any(as_numbers(array)) and compare("", array, expectation.expected).ok for array in arrays
        ):
            stale += arrays
    for array in stale:
        array[...] = 0
    return made if stale else None
