"""Answers what the pages of one live view ask. Each request says all that its reader chose.

So a cell and its copy, which share a responder, never redraw each other.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from kraise_lab.cache import Recent
from kraise_lab.ir import Dim3
from kraise_lab.notebook import controls
from kraise_lab.notebook.controls import Choices
from kraise_lab.notebook.variants import Variant, resized
from kraise_lab.view import View, page, words
from kraise_lab.view.focus import Focus
from kraise_lab.view.names import LIVE, parts
from kraise_lab.view.pieces import PIECES
from kraise_lab.view.run import Run
from kraise_lab.view.sheet import most_important, sheet
from kraise_lab.view.study import Study

_VARIANTS_KEPT = 4
_STUDIES_KEPT = 4


class Responder:
    def __init__(self, view: View, save: Callable[[], None]) -> None:
        """``save`` draws the saved form again."""
        self.view = view
        self._save = save
        self._saved = self._computed()
        self._resized: dict[Dim3, Run] = {}
        """Checks alone, which are small, and may have been long in the making."""
        self._runs: Recent[Variant, Run] = Recent(_VARIANTS_KEPT)
        self._studies: Recent[Choices, Study] = Recent(_STUDIES_KEPT)

    def first(self) -> dict[str, Any]:
        """What a new page shows before it has asked anything."""
        self._saved = self._computed()
        study, html = self.view.study, page.fragment([self.view.page(LIVE)])
        own = Choices.of(study)
        return {"html": html, "asked": study.asked, **controls.describe(own, own, study)}

    def answer(self, request: Mapping[str, Any]) -> Any:
        choices = Choices.read(request["choices"])
        if request.get("part") == "full-check":
            self._check_every_block(choices.block_size)
        choices, study = self._study(choices)
        focus = study.focus
        if "piece" in request:
            piece = PIECES[request["piece"]](study, **request["arguments"])
            self._keep(study, study.focus != focus)
            return piece
        panel, asked = request["panel"] or self.view.panel or most_important(study), request["asked"]
        for part in asked:
            if parts()[part].panel == panel and _applies(part, study.run):
                study.ensure(part)
                study.note_asked(part)
        html = page.fragment([sheet(study, [panel], LIVE, panel)])
        self._keep(study, study.focus != focus)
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

    def _computed(self) -> set[object]:
        study = self.view.study
        return {*study.parts, *study.failures, study.focus}

    def _keep(self, study: Study, is_refocused: bool) -> None:
        """What was shown of the cell's own launch is saved with it."""
        original = self.view.study
        if is_refocused and study.run is original.run:
            original.refocus(study.focus)
        _inherit(original, study)

    def _check_every_block(self, block: Dim3) -> None:
        """Its findings hold for every back end and schedule, so those start again from it."""
        if block == self.view.study.run.geometry.block:
            self.view.study.attempt("full-check")
        else:
            self._checked(block).check(sample=False)
        self._runs.clear()
        self._studies.clear()

    def _study(self, choices: Choices) -> tuple[Choices, Study]:
        """The choices come back too, as they came out: fewer blocks may move the timeline's, for one."""
        original = self.view.study
        own = Choices.of(original)
        run = original.run if choices.variant == own.variant else self._run(choices.variant)
        block = None if choices.block is None else max(0, min(choices.block, run.geometry.blocks - 1))
        choices = replace(choices, block=block, schedule=run.schedule if run.result else choices.schedule)
        if choices == own:
            return choices, original
        study = self._studies.get(choices)
        if study is None or study.run is not run:
            gpu = original.gpu if choices.gpu == own.gpu else choices.gpu
            study = self._studies[choices] = original.restarted(run=run, gpu=gpu, block=block)
            if run is not original.run:
                _mark_as_variant(study, original)
        for earlier in (original, *self._studies.values()):
            _inherit(study, earlier)
        return choices, study

    def _run(self, variant: Variant) -> Run:
        run = self._runs.get(variant)
        if run is None:
            run = self._runs[variant] = variant.run(self._checked(variant.block))
        return run

    def _checked(self, block: Dim3) -> Run:
        original = self.view.study.run
        run = original if block == original.geometry.block else self._resized.get(block)
        if run is None:
            run = self._resized[block] = resized(original, block)
        return run


def _mark_as_variant(study: Study, original: Study) -> None:
    run, changes = study.run, []
    if run.geometry != original.run.geometry:
        changes.append(f"blocks of {words.extents(run.geometry.block)}")
        study.is_as_written, study.sweep = False, None
        study.focus = Focus(element=study.focus.element)
    if run.launch.backend != original.run.launch.backend and run.schedule is None:
        changes.append(f"the {run.launch.backend} back end")
    swept = original.changes
    if original.sweep and not study.sweep:
        smallest = original.sweep.smallest_failure
        swept = f"with {original.swept} = {smallest.value}" if smallest else swept
        swept += " alone, as the sweep was not repeated"
    on_copies = "on copies" + f", with {words.listed(changes)}" * bool(changes)
    study.changes = "; ".join(filter(None, [on_copies, swept]))


def _applies(part: str, run: Run) -> bool:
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


def _inherit(study: Study, other: Study) -> None:
    """Takes over the parts on which the choices that differ have no bearing."""
    if study.run.geometry != other.run.geometry or study.run.report is not other.run.report:
        return
    is_same = {
        "run": study.run is other.run,
        "gpu": study.gpu == other.gpu,
        "block": study.block == other.block,
        "thread": study.focus.thread == other.focus.thread,
        "element": study.focus.element == other.focus.element,
    }
    if is_same["run"] and "timeline" in other.parts:
        study.timelines = other.timelines
    known = parts()
    for name, value in other.parts.items():
        if name not in study.parts and all(is_same[choice] for choice in known[name].varies_with):
            study.parts[name] = value
