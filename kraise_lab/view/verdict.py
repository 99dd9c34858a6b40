"""The view's first line: what was found, what was checked, and whether and where the kernel ran."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kraise_lab.view import words
from kraise_lab.view.document import Tone, Verdict
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.check import Finding


def verdict(study: Study) -> Verdict:
    run = study.run
    tone, headline = _headline(study)
    details = [_checked(study), run.result.where if run.result else run.why_not_run or "running"]
    if study.sweep and (smallest := study.sweep.smallest_failure):
        headline = f"{study.swept} = {smallest.value} is the smallest that fails, with {headline}"
    elif study.sweep:
        values = f"{words.count(len(study.sweep.trials), 'value')} of {study.swept}"
        details.insert(0, f"the sweep over {values} {'passes' if study.sweep.ok else 'was partial'}")
        details[0] += f", but nothing here names {study.swept}" * (not study.sweep.varied)
        tone = "warning" if tone == "ok" and not (study.sweep.varied and study.sweep.ok) else tone
    return Verdict(
        tone, words.clip(run.launch.kernel.name, 80), headline, [*filter(None, [*details, study.changes])]
    )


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
    if report is None:
        return "muted", f"not checked{expected}"
    if report.scope == "partial":
        return "warning", f"partial check, {found or 'nothing found so far'}{expected}"
    return ("warning", f"no errors, {found}{expected}") if found else ("ok", f"no errors{expected}")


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
