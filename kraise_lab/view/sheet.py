"""A study as a page: its verdict, and a tab for each panel."""

from __future__ import annotations

from collections.abc import Callable, Collection

from kraise_lab.view.document import Block, Later, Page, Paragraph, Tab, Tabs, Tone, Verbatim
from kraise_lab.view.names import LIVE, PANELS, code_tabs, parts
from kraise_lab.view.panels import checks, code, debug, launch, result, timeline
from kraise_lab.view.study import Study
from kraise_lab.view.verdict import verdict

_FIRST_SCREEN = ("checks", "result")
_NO_THREADS = "The range is empty, so no thread runs and there is nothing to draw."


def sheet(study: Study, drawn: Collection[str], room: float, chosen: str | None = None) -> Page:
    """The panels that are not ``drawn`` are left for a live view to fetch."""
    tabs = [
        Tab(key, label, _panel(study, key, room) if key in drawn else [Later(key)], *_badge(study, key))
        for key, label in PANELS.items()
        # So that it costs a saved notebook nothing until it is used.
        if key != "debug" or room == LIVE or key in seen(study) or key == chosen
    ]
    return Page(verdict(study), [Tabs("Panels", tabs, chosen or most_important(study))])


def seen(study: Study) -> set[str]:
    """The first screen, and each panel for which something has been computed."""
    return {*_FIRST_SCREEN, *(parts()[part].panel for part in (*study.parts, *study.failures))}


def most_important(study: Study) -> str:
    report, outcome = study.run.report, study.run.result
    if study.run.has_errors or not outcome:
        return "checks"
    wrong = not all(comparison.ok for comparison in outcome.comparisons)
    is_doubtful = (report and report.warnings) or (study.sweep and (study.sweep.warned or not study.sweep.ok))
    return "checks" if not wrong and is_doubtful else "result"


def _panel(study: Study, panel: str, room: float) -> list[Block]:
    if study.run.is_empty and panel in ("timeline", "debug", "launch"):
        return [Paragraph(_NO_THREADS)]
    if study.run.is_pending and panel == "result":
        return [Paragraph("The run has not finished.", "muted")]
    for name, part in parts().items():
        if part.is_basic and part.panel == panel:
            study.ensure(name)
    stage = next((part for part in reversed(study.asked) if part in code_tabs()), None)
    builders: dict[str, Callable[[], list[Block]]] = {
        "checks": lambda: checks.checks_panel(study, room),
        "result": lambda: result.result_panel(study, room),
        "timeline": lambda: timeline.timeline_panel(study, room),
        "debug": lambda: debug.debug_panel(study, room),
        "code": lambda: code.code_panel(study, room, stage),
        "launch": lambda: launch.launch_panel(study, room),
    }
    try:
        return builders[panel]()
    except Exception as error:
        # A fault in one panel must not cost the reader the findings, nor the run its cell.
        return [Verbatim(study.explain(error), "warning")]


def _badge(study: Study, panel: str) -> tuple[str, Tone]:
    report, outcome = study.run.report, study.run.result
    if panel == "checks" and report and report.findings:
        return str(len(report.findings)), "error" if report.errors else "warning"
    if panel == "result" and outcome and outcome.comparisons:
        return ("✓", "ok") if all(comparison.ok for comparison in outcome.comparisons) else ("✕", "error")
    return "", ""
