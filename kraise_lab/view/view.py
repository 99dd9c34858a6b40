"""What a ``%%gpukernel`` cell shows, and what ``launch.inspect`` gives."""

from __future__ import annotations

import copy
import json
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.errors import LaunchError
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.ir import Array
from kraise_lab.runtime.launch import Launch
from kraise_lab.view import diagnostics, document, words
from kraise_lab.view.document import Block, Paragraph, Tab, Tabs, Tone, Verbatim
from kraise_lab.view.drawing.picture import Picture
from kraise_lab.view.expectations import Expectation
from kraise_lab.view.names import PANELS, code_tabs, parts
from kraise_lab.view.run import Inputs, Run
from kraise_lab.view.source import Numbering
from kraise_lab.view.study import Study
from kraise_lab.view.text import as_text
from kraise_lab.view.verdict import verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from kraise_lab.check import Report
    from kraise_lab.check.expect import Comparison
    from kraise_lab.runtime.sweep import Sweep

MAX_BYTES = 290_000
"""For a whole output as a notebook stores it: the HTML, the text and the metadata."""

_CHEAP_PARTS = ("timeline", "launch", "ir", "tensor")
_ROOMS = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 24)
_LONGEST_TEXT = 40_000
_NO_THREADS = "The range is empty, so no thread runs and there is nothing to draw."


class View:
    """It holds copies of the arguments, so it stays true whatever happens to them afterwards."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.key = uuid.uuid4().hex[:12]
        self._asked: list[str] = []
        self._panel: str | None = None
        self._turn = 0
        self._room: float = 1

    @property
    def launch(self) -> Launch:
        return self.study.run.launch

    @property
    def args(self) -> tuple[Any, ...]:
        """The arguments as they were before the launch."""
        return self.study.run.inputs.values

    @property
    def report(self) -> Report | None:
        return self.study.run.report

    @property
    def sweep(self) -> Sweep | None:
        return self.study.sweep

    @property
    def backend(self) -> str | None:
        """Where the outputs come from: a back end's name, or ``simulator``."""
        return self.study.run.result.backend if self.study.run.result else None

    @property
    def ran(self) -> bool:
        return self.study.run.result is not None and self.study.run.result.ran

    @property
    def outputs(self) -> dict[str, Array]:
        """The final value of each array that the kernel may write."""
        return self.study.run.outputs

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return self.study.run.result.comparisons if self.study.run.result else ()

    @property
    def printed(self) -> str:
        return self.study.run.printed

    @property
    def verdict(self) -> str:
        return str(verdict(self.study))

    @safely_interrupted
    def compute(self, part: str) -> Any:
        """Gives a costly part, such as ``"repairs"`` or ``"ptx"``, and adds it to the view."""
        value = self.study.compute(part)
        self._note(part)
        return value

    @safely_interrupted
    def show(self, name: str) -> View:
        """Opens the view on a panel, or on a part, which is computed now. A failure is shown, not raised."""
        known = parts()
        if name not in known and name not in PANELS:
            raise LaunchError(f"the view has no {name!r}", hint=f"choose from {', '.join(PANELS | known)}")
        if name in known:
            self.study.attempt(name)
            self._note(name)
        self._panel = known[name].panel if name in known else name
        self._turn += 1
        return self

    def copy(self) -> View:
        """One that takes this one's place on the page, and can change without changing this one."""
        view = copy.copy(self)
        view.study = replace(self.study, parts=dict(self.study.parts), failures=dict(self.study.failures))
        return view

    def next_steps(self) -> None:
        """Moves the timeline on to the steps after those that it shows."""
        from kraise_lab.view.panels.timeline import steps_shown

        self.study.first_step = steps_shown(self.study, self._room).stop
        self.show("timeline")

    @safely_interrupted
    def figures(self, dark: bool = False) -> dict[str, Figure]:
        """Every picture of the view, by name, as a matplotlib figure."""
        from kraise_lab.view.drawing.figure import figure

        return {name: figure(picture, dark) for name, picture in self._pictures().items()}

    @safely_interrupted
    def figure(self, name: str, dark: bool = False) -> Figure:
        from kraise_lab.view.drawing.figure import figure

        if name in ("schedules", "graph"):
            self.compute(name)
        pictures = self._pictures()
        if name not in pictures:
            raise LaunchError(
                f"this view has no picture called {name!r}", hint=f"it has {', '.join(pictures)}"
            )
        return figure(pictures[name], dark)

    def html(self) -> str:
        return self.bundle()[0]["text/html"]

    @safely_interrupted
    def bundle(self, *, early: bool = False) -> tuple[dict[str, str], dict[str, Any]]:
        """A notebook's output and its metadata. An ``early`` one has only what is known already."""
        from kraise_lab.view.page import render

        text = words.clip(str(self), _LONGEST_TEXT)
        metadata = diagnostics.of_findings(self.report.findings if self.report else (), self.study.numbering)
        for room in _ROOMS:
            self._room = room
            tabs = self._tabs(room, early)
            data = {
                "text/html": render(verdict(self.study), [tabs], self.key, self._turn),
                "text/plain": text,
            }
            if stored_size(data, metadata) <= MAX_BYTES:
                return data, metadata
        data["text/html"] = render(verdict(self.study), [Verbatim(text[: _LONGEST_TEXT // 4])], self.key)
        return {**data, "text/plain": text[: _LONGEST_TEXT // 4]}, {}

    def __repr__(self) -> str:
        return as_text(self.study, self._asked)

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, Any]]:
        return self.bundle()

    def _note(self, part: str) -> None:
        self._asked = [*(other for other in self._asked if other != part), part]

    def _pictures(self) -> dict[str, Picture]:
        named: dict[str, Picture] = {}
        for picture in document.pictures([self._tabs(1, early=False)]):
            repeats = sum(other.name == picture.name for other in named.values())
            named[f"{picture.name}-{repeats + 1}" if repeats else picture.name] = picture
        return named

    def _tabs(self, room: float, early: bool) -> Tabs:
        # Imported here, so that a view in a terminal costs no more than its text.
        from kraise_lab.view.panels import checks, code, launch, result, timeline

        study = self.study
        for part in () if early else _CHEAP_PARTS:
            if part not in study.parts and part not in study.failures:
                study.attempt(part)
        stage = next((part for part in reversed(self._asked) if part in code_tabs()), "tensor")
        builders: dict[str, Callable[[], list[Block]]] = {
            "checks": lambda: checks.checks_panel(study, room, pictures=not early),
            "result": lambda: result.result_panel(study, room),
            "timeline": lambda: timeline.timeline_panel(study, room),
            "code": lambda: code.code_panel(study, room, stage),
            "launch": lambda: launch.launch_panel(study, room),
        }
        if study.run.is_empty:
            builders |= dict.fromkeys(("timeline", "launch"), lambda: [Paragraph(_NO_THREADS)])
        if early:
            builders |= dict.fromkeys(
                ("timeline", "code", "launch"), lambda: [Paragraph("On its way…", "muted")]
            )
        tabs = [
            Tab(key, label, self._built(builders[key]), *self._badge(key)) for key, label in PANELS.items()
        ]
        return Tabs("Panels", tabs, self._panel or self._most_important())

    def _built(self, build: Callable[[], list[Block]]) -> list[Block]:
        """A fault in one panel must not cost the reader the findings, nor the run its cell."""
        try:
            return build()
        except Exception as error:
            return [Verbatim(self.study.explain(error), "warning")]

    def _badge(self, panel: str) -> tuple[str, Tone]:
        if panel == "checks" and self.report and self.report.findings:
            return str(len(self.report.findings)), "error" if self.report.errors else "warning"
        if panel == "result" and self.comparisons:
            return ("✓", "ok") if all(comparison.ok for comparison in self.comparisons) else ("✕", "error")
        return "", ""

    def _most_important(self) -> str:
        if self.study.run.has_errors or not self.study.run.result:
            return "checks"
        wrong = not all(comparison.ok for comparison in self.comparisons)
        doubtful = (self.report and self.report.warnings) or (
            self.sweep and (self.sweep.warned or not self.sweep.ok)
        )
        return "checks" if not wrong and doubtful else "result"


def stored_size(data: Mapping[str, str], metadata: Mapping[str, Any]) -> int:
    """A notebook stores each line of a text as an indented string of its own."""
    return len(json.dumps([data, metadata])) + 12 * sum(text.count("\n") for text in data.values())


def inspect(
    launch: Launch,
    args: Sequence[Any],
    *,
    expect: Mapping[str, Any] | None = None,
    gpu: str | None = None,
    block: int | None = None,
    show: str | Iterable[str] = (),
    run: bool = True,
) -> View:
    """Checks the launch and runs it, on copies. ``block`` is the timeline's, counted with x fastest."""
    from kraise_lab.hardware.gpus import find_gpu

    attempt = Run(launch, Inputs(launch, args), _expectations(launch, expect or {}))
    study = Study(attempt, Numbering.of(launch.kernel.source), gpu and find_gpu(gpu).name, block=block)
    if launch.checks:
        attempt.check()
    if not run:
        attempt.why_not_run = "not run"
    elif not attempt.is_refused:
        attempt.execute_on_copies()
    view = View(study)
    for name in [show] if isinstance(show, str) else show:
        view.show(name)
    return view


def _expectations(launch: Launch, expect: Mapping[str, Any]) -> list[Expectation]:
    names = launch.kernel.parameter_names
    for name in expect:
        if name not in names:
            raise LaunchError(f"`{name}` is not a parameter of {launch.kernel.name}({', '.join(names)})")
    return [
        Expectation(name, np.array(value), itemgetter(names.index(name))) for name, value in expect.items()
    ]
