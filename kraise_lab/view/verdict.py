"""The view's first line: what was found, what was checked, and whether and where the kernel ran."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kraise_lab.view import words
from kraise_lab.view.document import Tone, Verdict
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.check import Finding
    from kraise_lab.runtime.sweep import Sweep

_PENDING = "the run has not finished"
"""True while it runs, and in a notebook whose kernel died meanwhile."""


def verdict(study: Study) -> Verdict:
    run = study.run
    tone, headline = _headline(study)
    details = [_checked(study), run.result.where if run.result else run.why_not_run or _PENDING]
    if sweep := study.sweep:
        if smallest := sweep.smallest_failure:
            # With random inputs, the same value may fail once and then pass.
            outcome = f"with {headline}" if tone == "error" else "though not this time"
            tone, headline = (
                "error",
                f"{study.swept} = {smallest.value} is the smallest that fails, {outcome}",
            )
        if tone != "error" and (sweep.warned or not sweep.ok):
            tone, headline = "warning", f"{headline}, but {_swept(study.swept, sweep)}"
        else:
            details.insert(0, _swept(study.swept, sweep))
    if run.failure and tone != "error":
        details.insert(0, headline)
        tone, headline = "warning" if run.failure == "interrupted" else "error", run.failure
    return Verdict(
        tone, words.clip(run.launch.kernel.name, 80), headline, [*filter(None, [*details, study.changes])]
    )


def _swept(name: str, sweep: Sweep) -> str:
    tried, warned = len(sweep.trials), sweep.warned
    if sweep.untried:
        return f"the sweep stopped early, after {tried:,} of {tried + sweep.untried:,} values of {name}"
    subject = f"the sweep over {words.count(tried, 'value')} of {name}"
    if not sweep.varied:
        return f"nothing varied in {subject}"
    if sweep.failures:
        return ""
    flaws = [f"has warnings for {len(warned):,}, from {name} = {warned[0].value}"] if warned else []
    flaws += [f"was partial for {len(sweep.partial):,}"] * bool(sweep.partial)
    return f"{subject} {words.listed(flaws) or 'passes'}"


def tally(findings: Sequence[Finding]) -> str:
    """Such as "2 errors (race) and 1 warning (negative-index)"."""
    groups = []
    for severity in ("error", "warning"):
        if kinds := [finding.kind for finding in findings if finding.severity == severity]:
            groups.append(f"{words.count(len(kinds), severity)} ({', '.join(dict.fromkeys(kinds))})")
    return words.listed(groups)


def _headline(study: Study) -> tuple[Tone, str]:
    report, result = study.run.report, study.run.result
    comparisons = result.comparisons if result else ()
    found = tally(report.findings) if report else ""
    if report and report.errors:
        return "error", found
    for outcome, phrase in (("different", "a wrong result in"), ("incomparable", "no way to compare")):
        if names := [*{words.clip(item.name, 40): None for item in comparisons if item.verdict == outcome}]:
            return "error", f"{phrase} {words.listed(names[:4])}" + f", and {found}" * bool(found)
    expected = ", result as expected" * bool(comparisons)
    if comparisons and result and result.unchanged:
        expected += " (as it was before the launch)"
    elif study.run.expectations and not result and not study.run.is_pending:
        expected = ", result not compared"
    if report is None:
        return "muted", f"not checked{expected}"
    if report.scope == "partial":
        return "warning", f"partial check, {found or 'nothing found so far'}{expected}"
    if found:
        return "warning", f"no errors, {found}{expected}"
    # No tick for a launch with no threads, nor while a comparison that was asked for is outstanding.
    is_open = study.run.is_empty or (study.run.expectations and not result)
    return "muted" if is_open else "ok", f"no errors{expected}"


def _checked(study: Study) -> str:
    report, geometry = study.run.report, study.run.geometry
    if report is None:
        return ""
    if study.run.is_empty:
        return "the range is empty, so there are no threads"
    threads = f"of {words.extents(geometry.block)} thread{'s' * (geometry.threads_per_block != 1)}"
    if report.scope == "partial":
        lap = f", and stopped {report.lap.describe(study.numbering.offset)}" if report.lap else ""
        return f"checked {report.blocks_checked:,} of {words.count(report.blocks, 'block')} {threads}{lap}"
    scope = "" if report.errors else ", for any input" if report.scope == "any-input" else ", for this input"
    return f"checked {words.count(geometry.blocks, 'block')} {threads}{scope}"
