"""What running a cell does: compile it, bind its names, check its launch, and run that."""

from __future__ import annotations

import abc
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping
from functools import partial
from typing import Any

from kraise_lab import loading
from kraise_lab.backends.simulated import SCHEDULE
from kraise_lab.errors import KernelError, Source
from kraise_lab.notebook import scanning
from kraise_lab.notebook.body import Body, short_name
from kraise_lab.notebook.like import kernel_called, liked
from kraise_lab.notebook.line import Line
from kraise_lab.notebook.screen import Screen
from kraise_lab.notebook.sweeping import Sweeper
from kraise_lab.runtime import defaults
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.sweep import Sweep
from kraise_lab.simulate import Lap
from kraise_lab.view import Overview, View, likeness
from kraise_lab.view.run import Inputs, Run
from kraise_lab.view.source import Numbering
from kraise_lab.view.study import LaunchText, Study


class Launching(abc.ABC):
    """What both magics do with the launch on their line."""

    def __init__(self, line: Line, text: str, namespace: MutableMapping[str, Any], screen: Screen) -> None:
        """``text`` is the line as it was typed."""
        self.line = line
        self.view: View | None = None
        self.overview: Overview | None = None
        self._text = text
        self._namespace = namespace
        self._screen = screen
        self._is_shown = False

    def numbering(self, source: Source) -> Numbering:
        return Numbering.of(source)

    @abc.abstractmethod
    def _kernel(self) -> tuple[Kernel, Mapping[str, Any]]:
        """The kernel of the launch, and the names that the line sees."""

    def run(self) -> None:
        swept = self.line.swept(self._namespace)
        if swept is None:
            self._launch()
            return
        sweeper = Sweeper(
            self.line, self._namespace, lambda: self._prepare(likeness.simulate)[0], self._screen.progress
        )
        sweeper.run(*swept, self._launch)

    def conclude(self, error: BaseException) -> None:
        """What the check found is still worth seeing, above the error. It may be called again."""
        if self.view and not self._is_shown:
            if self.view.study.run.is_pending:
                self.view.study.run.give_up(error)
            with self.view.study.hurried():
                self._screen.finish(self.view)
            self._is_shown = True

    def _body_of(self, name: str) -> Body | None:
        """The cell that ``--like`` takes a kernel from, where the notebook's name will not do."""
        return None

    def _prepare(
        self, perform: Callable[[Run], None] = likeness.run_on_copies
    ) -> tuple[Run, tuple[Any, ...]]:
        """``perform`` is for the launch of ``--like``."""

        def find(name: str) -> Kernel:
            body = self._body_of(name)
            return body.module.kernel(name) if body and body.module else kernel_called(name, visible)

        kernel, visible = self._kernel()
        launch, args = self.line.evaluate(kernel, visible)
        run = Run(launch, Inputs(launch, args), self.line.expectations(launch.kernel, args, visible))
        other = liked(self.line, launch, args, visible, find)
        return (likeness.likened(run, args, other, perform) if other else run), args

    def _launch(self, sweep: Sweep | None = None, swept: str = "", changes: str = "") -> None:
        run, args = self._prepare()
        study = Study(run, self.numbering(run.launch.kernel.source), self.line.flag("--gpu"), sweep, swept)
        study.changes, study.focus = changes, self.line.focus(run, args, self._namespace)
        shown = [*study.focus.parts, *self.line.flags.get("--show", ())]
        study.has_other_sizes = sweep is not None
        study.launch_text = None if sweep else _launch_text(self.line, self._text)
        if run.launch.checks:
            run.check(partial(self._show_progress, study.numbering.offset))
        self.view = view = View(study)
        run.is_meant_to_run = "--no-run" not in self.line.flags
        if sweep and sweep.forbids_running and not run.is_refused:
            run.simulate(SCHEDULE if run.has_errors else None)
        elif run.is_refused or not run.is_meant_to_run:
            run.why_not_run = "not run"
        else:
            self._preview(view)
            run.execute(args)
        if run.has_errors or shown:
            self._preview(view)
        for name in shown:
            view.show(name)
        self._screen.finish(view)
        self._is_shown = True
        if "--strict" in self.line.flags:
            _insist(run)

    def _preview(self, view: View) -> None:
        with view.study.hurried():
            self._screen.preview(view)

    def _show_progress(self, offset: int, done: int, total: int, lap: Lap | None = None) -> None:
        self._screen.progress("Checking", done, total, f"blocks, {lap.describe(offset)}" if lap else "blocks")


class Cell(Launching):
    def __init__(
        self, line: Line, text: str, body: Body, namespace: MutableMapping[str, Any], screen: Screen
    ) -> None:
        super().__init__(line, text, namespace, screen)
        self._body = body

    def run(self) -> None:
        if self.line.arguments is None:
            self._define()
        else:
            super().run()

    def numbering(self, source: Source) -> Numbering:
        return Numbering(source, source.lines_above, editable=source.name == self._body.name)

    def _module(self) -> loading.Module:
        return self._body.compiled(self.line.defined(self._namespace, self._body.language), self._namespace)

    def _body_of(self, name: str) -> Body | None:
        return self._body if short_name(name) in self._body.kernel_names else None

    def _bind(self) -> dict[str, Any]:
        bindings = self._module().bindings()
        self._namespace.update(bindings)
        return bindings

    def _define(self) -> None:
        module, bindings = self._module(), self._bind()
        kernels = {name: item for name, item in bindings.items() if isinstance(item, Kernel)}
        templates = [name for name in module.kernel_names if name.rpartition("::")[2] not in bindings]
        others = [name for name in [*bindings, *templates] if name not in kernels]
        if self.line.kernel and self.line.kernel not in others:
            kernel = module.kernel(self.line.kernel)
            kernels, others = {self.line.kernel: kernel}, [name for name in others if name != kernel.name]
            self._namespace[kernel.name] = kernel
        check = bool(defaults.current.check if self.line.check is None else self.line.check)
        self.overview = Overview(kernels, others, self.numbering(module.source), check)
        self._screen.finish(self.overview)

    def _kernel(self) -> tuple[Kernel, Mapping[str, Any]]:
        module, name = self._module(), self.line.kernel or ""
        kernel = self._namespace.get(name)
        if name in (*module.names(), *self._body.kernel_names) or not isinstance(kernel, Kernel):
            kernel = module.kernel(name)
        # The line sees what the cell's top level and -D define, as in k[n // TILE, TILE].
        return kernel, ChainMap({**self._body.defines, **module.names()}, self._namespace)

    def _launch(self, sweep: Sweep | None = None, swept: str = "", changes: str = "") -> None:
        self._bind()
        if "<" in (self.line.kernel or ""):
            instance, _ = self._kernel()
            self._namespace[instance.name] = instance
        super()._launch(sweep, swept, changes)


def _launch_text(line: Line, text: str) -> LaunchText | None:
    if line.spelling not in ("[]", "<<<>>>"):
        return None
    commas = [comma.start() for comma in scanning.find(",", line.configuration)]
    sizes = line.configuration[: commas[1]] if len(commas) > 1 else line.configuration
    start = text.find(sizes, text.find("[" if line.spelling == "[]" else "<<<"))
    return LaunchText(text[:start], sizes, text[start + len(sizes) :]) if commas and start >= 0 else None


def _insist(run: Run) -> None:
    """Raises if the view shows a failure. Findings are not repeated: there they have the editor's lines."""
    wrong = [item.summary for item in run.result.comparisons if not item.ok] if run.result else []
    if run.has_errors or wrong:
        error = KernelError(run.report, ran=run.result is not None and run.result.ran)
        error.args = (f"{run.report.summary}, shown above" if run.report and run.has_errors else wrong[0],)
        raise error
