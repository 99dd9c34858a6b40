"""The Checks panel: the findings, and the experiments that follow from them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kraise_lab.view import words
from kraise_lab.view.document import Ask, Block, Figure, Heading, Paragraph
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.panels.findings import finding_card
from kraise_lab.view.panels.repairs import repair_card
from kraise_lab.view.panels.result import printed_blocks
from kraise_lab.view.pictures.findings import finding_picture
from kraise_lab.view.pictures.plots import schedules_picture, sweep_picture
from kraise_lab.view.study import Study
from kraise_lab.view.sweeps import smallest_warnings, sweep_paragraphs

if TYPE_CHECKING:
    from kraise_lab.check import Report

_MOST_FINDINGS = 16
_MOST_PICTURES = 4
_MOST_REPAIRS = 3
_SCOPES = {
    "any-input": "No address, branch or error depended on the contents of an array, so no input of these "
    "shapes and these integers gives one of those errors.",
    "this-input": "An address or a branch depended on the contents of an array, so other contents may "
    "behave differently.",
}
_LOOKED_FOR = {
    "races": ("same-value-race", "stale-read"),
    "divergent barriers": ("exit-before-barrier",),
    "accesses out of bounds or out of alignment": ("negative-index", "row-overflow"),
    "reads of undefined values": (),
    "wrong warp masks": (),
    "integer divisions by zero": (),
    "failed assertions": (),
    "endless loops": (),
}
"""Each with the warnings beside which it would be rash to say that there are none."""


def checks_panel(study: Study, room: float) -> list[Block]:
    report = study.run.report
    if report is None:
        return [Paragraph("This launch was not checked."), *missing(study, "full-check")]
    blocks = [*_sweep(study), *_scope(study, report)]
    shown = report.findings[: share(_MOST_FINDINGS, room)]
    for number, finding in enumerate(shown):
        drawn = not study.is_hurried and number < share(_MOST_PICTURES, min(room, 4))
        picture = (
            finding_picture(finding, study.run.geometry, study.numbering, study.timelines.if_any)
            if drawn
            else None
        )
        blocks.append(finding_card(finding, study.numbering, picture))
    if rest := len(report.findings) - len(shown):
        blocks.append(Paragraph(f"`launch.check(...)` lists {words.count(rest, 'more finding')}.", "muted"))
    heading, warnings = smallest_warnings(study)
    blocks += [Heading(heading), *(finding_card(item, study.numbering) for item in warnings)] * bool(warnings)
    if report.errors:
        blocks += printed_blocks(study.run, room)
    if report.errors and study.run.expectations and not study.run.result:
        flag = "--like" if study.run.like else "--expect"
        blocks.append(Paragraph(f"The kernel was not run, so nothing was compared with `{flag}`.", "muted"))
    experiments = list(_experiments(study, report, room))
    return [*blocks, *sorted(experiments, key=lambda block: isinstance(block, Ask))]


def _sweep(study: Study) -> Iterator[Block]:
    if sweep := study.sweep:
        yield from sweep_paragraphs(study.swept, sweep)
        yield Figure(sweep_picture(study.swept, sweep))


def _scope(study: Study, report: Report) -> Iterator[Block]:
    if report.scope == "partial":
        extent = (
            f"{report.blocks_checked:,} of {words.count(report.blocks, 'block')} were checked to their end"
        )
        yield Paragraph(
            f"{words.sentence(report.explain_stop(study.numbering.offset))} {extent}, and the others "
            "may hold errors.",
            "warning",
            "This check is partial.",
        )
        yield from missing(study, "full-check", "Takes longer, and can be interrupted.")
    elif study.run.is_empty:
        yield Paragraph("The range is empty, so there was no thread to check.")
    elif not report.errors:
        warned = {finding.kind for finding in report.warnings}
        *others, last = (what for what, kinds in _LOOKED_FOR.items() if warned.isdisjoint(kinds))
        yield Paragraph(f"There are no {', '.join(others)} or {last}.", "ok", "Every thread was checked.")
        yield Paragraph(_SCOPES[report.scope], "muted")


def _experiments(study: Study, report: Report, room: float) -> Iterator[Block]:
    parts, offset = study.parts, study.numbering.offset
    if "repairs" in parts:
        for repair in parts["repairs"][: share(_MOST_REPAIRS, room)]:
            yield repair_card(repair, study, share(80, room))
        if not parts["repairs"]:
            tried = "Barriers, fences, atomics and what each finding's help names were tried."
            yield Paragraph(tried, lead="No repair was found.")
    elif any(finding.may_be_repaired for finding in report.findings) or "repairs" in study.failures:
        yield from missing(study, "repairs", "Tries edits, and checks each again.")
    if schedules := parts.get("schedules"):
        yield Heading("Other schedules")
        yield Paragraph(str(schedules))
        yield Figure(schedules_picture(schedules.element, schedules.answers, schedules.expected))
    elif study.run.written and not study.run.is_empty:
        yield from missing(study, "schedules", "Replays the launch in several legal orders of its threads.")
    if "barriers" in parts:
        yield Heading("Barriers")
        yield Paragraph(words.sentence(parts["barriers"].describe(offset)))
    elif (
        report.ok and not study.run.is_empty and "sync" in study.numbering.own.text
    ) or "barriers" in study.failures:
        yield from missing(study, "barriers", "Removes each in turn, and checks again.")
