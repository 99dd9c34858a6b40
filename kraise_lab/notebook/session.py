"""Answers what the pages of one live view ask. Each request says all that its reader chose.

So a cell and its copy, which share a session, never redraw each other.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from kraise_lab.cache import Recent
from kraise_lab.notebook import controls
from kraise_lab.notebook.controls import Choices
from kraise_lab.notebook.variants import Variant
from kraise_lab.view import View, page
from kraise_lab.view.names import code_tabs, parts
from kraise_lab.view.pieces import PIECES
from kraise_lab.view.run import Run
from kraise_lab.view.sheet import most_important, sheet
from kraise_lab.view.study import Study

_VARIANTS_KEPT = 4
_STUDIES_KEPT = 4


class Session:
    def __init__(self, view: View, save: Callable[[], None]) -> None:
        """``save`` draws the saved form again."""
        self.view = view
        self._save = save
        self._saved = self._computed()
        self._runs: Recent[Variant, Run] = Recent(_VARIANTS_KEPT)
        self._studies: Recent[Choices, Study] = Recent(_STUDIES_KEPT)

    def first(self) -> dict[str, Any]:
        """What a new page shows before it has asked anything."""
        self._saved = self._computed()
        study, html = self.view.study, page.fragment([self.view.page(math.inf)])
        own = Choices.of(study)
        return {"html": html, "asked": study.asked, **controls.describe(own, own, study)}

    def answer(self, request: Mapping[str, Any]) -> Any:
        choices, study = self._study(Choices.read(request["choices"]))
        if "piece" in request:
            return PIECES[request["piece"]](study, **request["arguments"])
        panel, asked = request["panel"] or self.view.panel or most_important(study), request["asked"]
        for part in asked:
            if parts()[part].panel == panel and (part == request["part"] or _is_carried(part, study.run)):
                study.ensure(part)
                study.note_asked(part)
        html = page.fragment([sheet(study, [panel], math.inf, panel)])
        return {
            "html": html,
            "asked": asked,
            **controls.describe(Choices.of(self.view.study), choices, study),
        }

    def save_if_changed(self) -> None:
        if self._saved != self._computed():
            self._saved = self._computed()
            self._save()

    def forget_variants(self) -> None:
        self._runs.clear()
        self._studies.clear()

    def _computed(self) -> set[str]:
        return {*self.view.study.parts, *self.view.study.failures}

    def _study(self, choices: Choices) -> tuple[Choices, Study]:
        """Fewer blocks may have moved the timeline's block, so the choices come back too."""
        original = self.view.study
        own = Choices.of(original)
        run = original.run if choices.variant == own.variant else self._run(choices.variant)
        if choices.block is not None:
            choices = replace(choices, block=max(0, min(choices.block, run.geometry.blocks - 1)))
        if choices == own:
            return choices, original
        study = self._studies.get(choices)
        if study is None or study.run is not run:
            gpu = original.gpu if choices.gpu == own.gpu else choices.gpu
            study = original.restarted(run=run, gpu=gpu, block=choices.block)
            if run is not original.run:
                changes = [original.changes or _swept_value(original), choices.variant.describe(original.run)]
                study.sweep, study.changes = None, ", ".join(filter(None, changes))
                study.is_as_written = run.geometry == original.run.geometry
            for earlier in (original, *self._studies.values()):
                _inherit(study, earlier)
            self._studies[choices] = study
        return choices, study

    def _run(self, variant: Variant) -> Run:
        run = self._runs.get(variant)
        if run is None:
            run = self._runs[variant] = variant.run(self.view.study.run)
        return run


def _swept_value(study: Study) -> str:
    smallest = study.sweep and study.sweep.smallest_failure
    return f"with {study.swept} = {smallest.value}" if smallest else ""


def _is_carried(part: str, run: Run) -> bool:
    """Whether a part that was asked of one launch is computed for another, without being asked again."""
    match part:
        case "full-check":
            return False
        case "repairs":
            return bool(run.report and any(finding.may_be_repaired for finding in run.report.findings))
        case "barriers":
            return bool(run.report and run.report.ok)
        case "time":
            return bool(run.result and not run.has_errors)
    return True


def _inherit(study: Study, earlier: Study) -> None:
    """Takes over the parts on which the choices that differ have no bearing."""
    if study.run.geometry != earlier.run.geometry:
        return
    stale = {"timeline"}
    if study.run is earlier.run:
        study.timelines = earlier.timelines
    else:
        stale |= {"time", "full-check"}
    if study.gpu != earlier.gpu:
        stale |= {"launch", *code_tabs()}
    study.parts |= {part: value for part, value in earlier.parts.items() if part not in stale}
