"""Whether two launches leave the same values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kraise_lab.check.expect import Comparison
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.runtime.launch import Launch
from kraise_lab.testing.running import run_unless_faulty, warn_if_hollow
from kraise_lab.view.likeness import Case, likened
from kraise_lab.view.pairing import Outputs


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
    run = likened(own.run(), own.args, other, run_unless_faulty)
    run_unless_faulty(run)
    assert run.result
    if wrong := [str(item) for item in run.result.comparisons if not item.ok]:
        heading = f"{own.launch.kernel.name} and {other.launch.kernel.name} differ"
        raise AssertionError("\n\n".join([heading, *wrong]))
    warn_if_hollow(run)
    return run.result.comparisons
