"""What a ``%%gpukernel`` cell shows, and what ``launch.inspect`` gives."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.errors import LaunchError
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.ir import Array
from kraise_lab.runtime.launch import Launch
from kraise_lab.view import diagnostics, document, words
from kraise_lab.view.document import Page, Verbatim
from kraise_lab.view.drawing.picture import Picture
from kraise_lab.view.expectations import Expectation
from kraise_lab.view.focus import Focus
from kraise_lab.view.likeness import Case, likened, run_on_copies
from kraise_lab.view.names import COARSEST, PANELS, parts
from kraise_lab.view.output import Output, new_key, output_of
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

MAX_BYTES = 270_000
"""For the report as a notebook stores it: the HTML, the text and the metadata. The script comes on top."""

_SMALL_BYTES = 21_000
"""A small, clean cell has coarser pictures if it would pass this, so that it saves under 30 kB in all."""
_SMALL_ARRAYS = 16 << 20
_ROOMS = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 24)
_LONGEST_TEXT = 40_000


class View:
    """It holds copies of the arguments, so it stays true whatever happens to them afterwards."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.panel: str | None = None
        """The one that it opens on, if not the most important."""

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
        self.study.note_asked(part)
        return value

    @safely_interrupted
    def show(self, name: str) -> View:
        """Opens the view on a panel, or on a part, which is computed now. A failure is shown, not raised."""
        known = parts()
        if name not in known and name not in PANELS:
            raise LaunchError(f"the view has no {name!r}", hint=f"choose from {', '.join(PANELS | known)}")
        if name in known:
            self.study.attempt(name)
            self.study.note_asked(name)
        self.panel = known[name].panel if name in known else name
        return self

    @safely_interrupted
    def figures(self, dark: bool = False) -> dict[str, Figure]:
        """Every picture of the view, by name, as a matplotlib figure."""
        from kraise_lab.view.drawing.figure import figure

        return {name: figure(picture, dark) for name, picture in self._pictures().items()}

    @safely_interrupted
    def figure(self, name: str, dark: bool = False) -> Figure:
        from kraise_lab.view.drawing.figure import figure

        if name in ("schedules", "graph", "origin"):
            self.compute(name)
        pictures = self._pictures()
        if name not in pictures:
            raise LaunchError(
                f"this view has no picture called {name!r}", hint=f"it has {', '.join(pictures)}"
            )
        return figure(pictures[name], dark)

    def html(self) -> str:
        return self.output(new_key(), PANELS).self_contained()

    @safely_interrupted
    def output(self, key: str, panels: Collection[str] | None = None) -> Output:
        """As a notebook saves it. By default it has the first screen, and the panels that were opened."""
        text = words.clip(str(self), _LONGEST_TEXT)
        findings = self.report.findings if self.report else ()
        metadata = diagnostics.of_findings(findings, self.study.numbering)
        is_small = not (panels or self.study.parts or findings) and self.study.run.nbytes <= _SMALL_ARRAYS
        for room in _ROOMS:
            output = output_of(self.page(room, panels), key, text, metadata)
            if output.stored_size <= (_SMALL_BYTES if is_small and room > COARSEST else MAX_BYTES):
                return output
        text = text[: _LONGEST_TEXT // 4]
        return output_of(Page(verdict(self.study), [Verbatim(text)]), key, text, {})

    def page(self, room: float, panels: Collection[str] | None = None) -> Page:
        # Imported here, so that a view in a terminal costs no more than its text.
        from kraise_lab.view.sheet import seen, sheet

        drawn = seen(self.study) | {self.panel or "checks"} if panels is None else panels
        return sheet(self.study, drawn, room, self.panel)

    def __repr__(self) -> str:
        return as_text(self.study)

    def _ipython_display_(self) -> None:
        from kraise_lab.notebook.screen import present

        present(self)

    def _repr_html_(self) -> str:
        """For whatever shows HTML and is not IPython."""
        return self.html()

    def _pictures(self) -> dict[str, Picture]:
        named: dict[str, Picture] = {}
        for picture in document.pictures(self.page(1, PANELS).blocks):
            repeats = sum(other.name == picture.name for other in named.values())
            named[f"{picture.name}-{repeats + 1}" if repeats else picture.name] = picture
        return named


def inspect(
    launch: Launch,
    args: Sequence[Any],
    *,
    expect: Mapping[str, Any] | None = None,
    like: tuple[Any, ...] | None = None,
    gpu: str | None = None,
    block: int | None = None,
    thread: int | Sequence[int] | None = None,
    origin: tuple[str, Any] | None = None,
    show: str | Iterable[str] = (),
    run: bool = True,
) -> View:
    """Checks the launch and runs it, on copies. ``block`` is the timeline's, counted with x fastest.

    ``thread`` is one of that block's to step through, and ``origin`` an array's name and an index in it.
    ``like`` is another launch and its arguments, and perhaps the ``outputs`` of ``assert_same``.
    """
    from kraise_lab.hardware.gpus import find_gpu

    attempt = Run(launch, Inputs(launch, args), _expectations(launch, expect or {}))
    if like is not None:
        attempt = likened(attempt, args, Case.of(like, "`like`", takes_outputs=True))
    study = Study(attempt, Numbering.of(launch.kernel.source), gpu and find_gpu(gpu).name, block=block)
    study.focus = Focus.of(attempt, thread, block, origin)
    attempt.is_meant_to_run = run
    run_on_copies(attempt)
    view = View(study)
    for name in [*study.focus.parts, *([show] if isinstance(show, str) else show)]:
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
