"""Puts errors before warnings, and what may be only a consequence below its cause."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kraise_lab.analysis.dependence import Dependence
from kraise_lab.analysis.survey import Survey
from kraise_lab.check.report import ERROR_KINDS, WARNING_KINDS, Finding
from kraise_lab.ir import Op, ops
from kraise_lab.simulate import Summary

_KINDS = (*ERROR_KINDS, *WARNING_KINDS)
_OUT_OF_STEP = ("race", "uninitialized-read", "warp-mask", "non-termination")
"""What follows easily once threads have passed different barriers."""
_MAX_SUSPECTS = 8


@dataclass(frozen=True)
class Draft:
    finding: Finding
    time: int
    """How many accesses had been made when it first showed."""
    blamed: tuple[Op, ...]


def ranked(run: Summary, drafts: Sequence[Draft]) -> tuple[Finding, ...]:
    survey = run.setup.survey
    findings: list[Finding] = []
    suspects: list[tuple[Draft, Dependence]] = []
    errors = sum(draft.finding.severity == "error" for draft in drafts)
    for draft in sorted(drafts, key=lambda draft: (_shows_early(draft, drafts), draft.time)):
        finding = draft.finding
        if finding.severity == "error" and errors > 1:
            cause = next((other for other, wrong in suspects if _explains(survey, other, wrong, draft)), None)
            if cause:
                finding = replace(finding, consequence_of=cause.finding.kind)
            elif len(suspects) < _MAX_SUSPECTS:
                wrong_values = [value for op in draft.blamed for value in op.results]
                suspects.append((draft, Dependence(survey.graph, wrong_values, run.entered)))
        findings.append(finding)
    return tuple(
        sorted(findings, key=lambda f: (f.severity, f.consequence_of is not None, _KINDS.index(f.kind)))
    )


def _shows_early(draft: Draft, drafts: Sequence[Draft]) -> bool:
    """Whether it may show before its cause does."""
    if draft.finding.kind == "warp-mask":
        # A block primitive shuffles first, and only then waits at its barrier.
        return draft.blamed[0].span.source.builtin
    # An unwritten element shows when it is read, and the race that explains it only when it is written.
    return draft.finding.kind == "uninitialized-read" and any(
        other.finding.kind == "race" and draft.blamed[0] in other.blamed for other in drafts
    )


def _explains(survey: Survey, cause: Draft, wrong: Dependence, effect: Draft) -> bool:
    """``wrong`` is what depends on the values that the cause spoilt."""
    kind = effect.finding.kind
    if kind == cause.finding.kind:
        return False
    if cause.finding.kind == "barrier-divergence":
        return kind in _OUT_OF_STEP
    if cause.finding.kind == "assertion":
        # A GPU stops at a failed assertion, and the check went on.
        return True
    read = effect.blamed[0]
    if kind == "uninitialized-read" and isinstance(read, ops.Access):
        # Its write may have raced with it, or gone astray.
        if cause.finding.kind == "race":
            return read in cause.blamed
        if any(isinstance(op, ops.Store) and op in survey.neighbours(read) for op in cause.blamed):
            return True
    return all(op in wrong for op in effect.blamed)
