"""Whether a launch has no errors, and leaves what is expected."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kraise_lab.errors import LaunchError
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.sweep import compare_results
from kraise_lab.runtime.wording import kind_of

if TYPE_CHECKING:
    from kraise_lab.check import Report


def assert_clean(
    launch: Launch,
    *args: Any,
    expect: Mapping[str, Any] | None = None,
    allow_warnings: bool = True,
    budget: float | None = None,
) -> Report:
    """Fails with the report unless a whole check finds no error. The arguments stay as they are.

    ``expect`` gives, by parameter name, what arrays must hold afterwards, to within rounding.
    """
    __tracebackhide__ = True
    if not isinstance(launch, Launch):
        raise LaunchError(
            f"assert_clean takes a launch, and got {kind_of(launch)}\n"
            "help: write assert_clean(kernel[blocks, threads], *args)"
        )
    report = launch.check(*args, budget=budget)
    if not report.ok or (report.warnings and not allow_warnings):
        raise AssertionError(f"{launch.kernel.name} is not clean\n\n{report}")
    comparisons = compare_results(launch, args, expect)
    if wrong := [f"{item.summary} {item.hint}".strip() for item in comparisons if not item.ok]:
        raise AssertionError("\n".join(wrong))
    return report
