"""What running a cell does: compile it, bind its names, check its launch, and run that."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import MutableMapping
from functools import partial
from typing import Any

from kraise_lab import loading
from kraise_lab.backends.simulated import SCHEDULE
from kraise_lab.errors import KernelError, Source
from kraise_lab.notebook.line import Line
from kraise_lab.notebook.screen import Screen
from kraise_lab.notebook.sweeping import Sweeper, is_stale
from kraise_lab.runtime import defaults
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.sweep import Sweep
from kraise_lab.simulate import Lap
from kraise_lab.view import Overview, View
from kraise_lab.view.run import Inputs, Run
from kraise_lab.view.source import Numbering
from kraise_lab.view.study import Study


class Cell:
    def __init__(
        self,
        line: Line,
        body: str,
        name: str,
        offset: int,
        namespace: MutableMapping[str, Any],
        screen: Screen,
    ) -> None:
        """``offset`` is the number of lines above the body, the magic's own among them."""
        self.line = line
        self.view: View | None = None
        self.overview: Overview | None = None
        self._body, self._name, self._offset = body, name, offset
        self._namespace = namespace
        self._screen = screen
        self._language = line.lang or loading.detect_language(body)
        self._compiled: tuple[dict[str, Any], loading.Module] | None = None

    def run(self) -> None:
        if self.line.arguments is None:
            self._define()
            return
        swept = self.line.swept(self._namespace)
        if swept is None:
            self._launch()
            return
        sweeper = Sweeper(self.line, self._namespace, lambda: self._prepare()[0], self._screen.progress)
        sweeper.run(*swept, self._launch)

    def numbering(self, source: Source) -> Numbering:
        return (
            Numbering(source, self._offset, editable=True)
            if source.name == self._name
            else Numbering.of(source)
        )

    def _module(self) -> loading.Module:
        """Compiled again only if a sweep has changed the value of a ``-D``, or of a captured constant."""
        defines = self.line.defined(self._namespace, self._language)
        if self._compiled is None or repr(self._compiled[0]) != repr(defines) or is_stale(self._compiled[1]):
            module = loading.compile_module(
                self._body,
                filename=self._name,
                lang=self._language,
                defines=defines,
                namespace=self._namespace,
            )
            self._compiled = defines, module
        return self._compiled[1]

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

    def _prepare(self) -> tuple[Run, tuple[Any, ...]]:
        module, name = self._module(), self.line.kernel or ""
        kernel = self._namespace.get(name)
        here = [*module.names(), *(full.rpartition("::")[2] for full in module.kernel_names)]
        if name in here or not isinstance(kernel, Kernel):
            kernel = module.kernel(name)
        visible = ChainMap(self._own_names(), self._namespace)
        launch, args = self.line.evaluate(kernel, visible)
        return Run(launch, Inputs(launch, args), self.line.expectations(kernel, args, visible)), args

    def _own_names(self) -> dict[str, Any]:
        """The line sees what the cell's top level and ``-D`` define, as in ``k[n // TILE, TILE]``."""
        assert self._compiled
        defines, module = self._compiled
        return {**defines, **module.names()}

    def _launch(self, sweep: Sweep | None = None, swept: str = "", changes: str = "") -> None:
        self._bind()
        run, args = self._prepare()
        if "<" in (self.line.kernel or ""):
            self._namespace[run.launch.kernel.name] = run.launch.kernel
        study = Study(run, self.numbering(run.launch.kernel.source), self.line.flag("--gpu"), sweep, swept)
        study.changes = changes
        if run.launch.checks:
            run.check(partial(self._show_progress, study.numbering.offset))
        self.view = view = View(study)
        if run.is_refused or "--no-run" in self.line.flags:
            run.why_not_run = "not run"
        elif sweep and sweep.forbids_running:
            run.simulate(SCHEDULE if run.has_errors else None)
        else:
            self._execute(view, args)
        self._screen.preview(view)
        for name in self.line.flags.get("--show", ()):
            view.show(name)
        self._screen.finish(view)
        if "--strict" in self.line.flags:
            _insist(run)

    def _show_progress(self, offset: int, done: int, total: int, lap: Lap | None = None) -> None:
        self._screen.progress("Checking", done, total, f"blocks, {lap.describe(offset)}" if lap else "blocks")

    def _execute(self, view: View, args: tuple[Any, ...]) -> None:
        run = view.study.run
        self._screen.preview(view)
        try:
            run.execute(args)
        except BaseException as error:
            # What the check found is still worth seeing, above the error.
            run.why_not_run = "interrupted" if isinstance(error, KeyboardInterrupt) else "could not run"
            self._screen.finish(view)
            raise


def _insist(run: Run) -> None:
    """Raises if the view shows a failure. Findings are not repeated: there they have the editor's lines."""
    wrong = [item.summary for item in run.result.comparisons if not item.ok] if run.result else []
    if run.has_errors or wrong:
        error = KernelError(run.report, ran=run.result is not None and run.result.ran)
        error.args = (f"{run.report.summary}, shown above" if run.report and run.has_errors else wrong[0],)
        raise error
