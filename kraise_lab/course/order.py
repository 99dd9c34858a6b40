"""Whether the order of the threads can change what a launch leaves."""

from __future__ import annotations

from kraise_lab.analysis.survey import survey_of
from kraise_lab.check import Report
from kraise_lab.ir import Program, ops

_COMMUTING = ("add", "min", "max", "and", "or", "xor")


def may_matter(program: Program, report: Report) -> bool:
    """A launch that was checked whole with no finding has no race, which leaves only the ways tested here."""
    survey = survey_of(program)
    if report.findings or not report.ok or any(isinstance(op, ops.ActiveMask) for op in survey.ops):
        return True
    updates = set()
    for op in survey.targets:
        if isinstance(op, ops.Atomic):
            if op.result in survey.used or op.kind not in _COMMUTING or op.element.dtype.kind not in "iu":
                return True
            updates.add((op.kind, op.element))
        elif op.is_atomic or op.volatile:
            return True
    return len(updates) > 1
