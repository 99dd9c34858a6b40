"""A grade as a student sees it: a verdict, the launch that failed, and hints that open one by one."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from kraise_lab.course.budget import FROM_PROFILE
from kraise_lab.course.grading import Evidence, Grade
from kraise_lab.view import View, words
from kraise_lab.view.document import Fold, Page, Paragraph, Verdict
from kraise_lab.view.expectations import Expectation
from kraise_lab.view.output import Output, output_of
from kraise_lab.view.run import Inputs, Run
from kraise_lab.view.source import Numbering
from kraise_lab.view.study import Study


class Feedback:
    def __init__(self, grade: Grade) -> None:
        self._verdict, self._paragraphs = _verdict(grade), _paragraphs(grade)
        self._hints = () if grade.passed else grade.exercise.hints

    def output(self, key: str) -> Output:
        return output_of(Page(self._verdict, [*self._paragraphs, *_nested(self._hints)]), key, str(self), {})

    def __str__(self) -> str:
        lines = (f"{paragraph.lead} {paragraph.text}".strip() for paragraph in self._paragraphs)
        return "\n".join([str(self._verdict), *lines, *["For a hint, run %hint."] * bool(self._hints)])


def view_of(grade: Grade, line_offset: int) -> View | None:
    """The failing launch, as ``%%gpukernel`` would show it."""
    if (evidence := grade.evidence) is None or grade.reason in ("unfinished", "judge"):
        return None
    over = {cost.name for cost in grade.costs if not cost.ok}
    if grade.reason == "budget" and not over & FROM_PROFILE:
        return None
    launch = evidence.launch
    expectations = [
        Expectation(name, np.asarray(value), itemgetter(launch.kernel.parameter_names.index(name)))
        for name, value in evidence.expected.items()
        if grade.reason != "finding"
    ]
    run = Run(launch, Inputs(launch, evidence.args), expectations, evidence.report, why_not_run="not run")
    if grade.reason != "finding":
        run.simulate(evidence.schedule)
    view = View(Study(run, Numbering(launch.kernel.source, line_offset, editable=True), has_other_sizes=True))
    return view.show("profile") if over else view


def _verdict(grade: Grade) -> Verdict:
    details = []
    if grade.size is not None:
        smaller = grade.exercise.sizes.index(grade.size)
        passed = "the smaller one passes" if smaller == 1 else f"the {smaller} smaller ones pass"
        details.append(passed if smaller else "that is the smallest tried")
    if grade.warnings:
        details.append(f"there are warnings ({', '.join(grade.warnings)})")
    return Verdict("ok" if grade.passed else "error", grade.exercise.name, grade.headline, details)


def _paragraphs(grade: Grade) -> list[Paragraph]:
    if grade.passed:
        return [Paragraph(f"{cost}.".capitalize(), "muted", "At the largest size:") for cost in grade.costs]
    paragraphs = [Paragraph(words.clip(grade.message, 2000))]
    if grade.evidence:
        paragraphs.append(Paragraph(_launch(grade.evidence), "muted", "Launch:"))
    if grade.exercise.task:
        paragraphs.append(Paragraph(grade.exercise.task, "muted", "Task:"))
    return paragraphs


def _launch(evidence: Evidence) -> str:
    geometry = evidence.launch.geometry(*evidence.args)
    arguments = map(_argument, evidence.launch.kernel.parameter_names, evidence.args)
    unused = ", ".join(_argument(name, value) for name, value in evidence.unused.items())
    offer = f" A kernel may also take {unused}." if unused else ""
    return (
        f"{words.extents(geometry.grid)} block{'s' * (geometry.blocks != 1)} of "
        f"{words.extents(geometry.block)} thread{'s' * (geometry.threads_per_block != 1)}, "
        f"with {', '.join(arguments)}.{offer}"
    )


def _argument(name: str, value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"`{name}: {value.dtype}[{', '.join(map(str, value.shape))}]`"
    return f"`{name} = {value}`"


def _nested(hints: Sequence[str]) -> list[Fold]:
    """Each hint holds the next, so they come one at a time with no kernel."""
    inner: list[Fold] = []
    for number, hint in reversed(list(enumerate(hints, 1))):
        inner = [Fold(f"Hint {number} of {len(hints)}", [Paragraph(hint), *inner])]
    return inner
