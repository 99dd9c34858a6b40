"""``--sweep``: a cell's launch is checked for each value of a variable, and one of them is shown."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any

from kraise_lab.errors import KraiseError, LaunchError
from kraise_lab.notebook.line import Line
from kraise_lab.runtime.sweep import Sweep, Trial, have_varied
from kraise_lab.runtime.variation import Variation
from kraise_lab.view import words
from kraise_lab.view.run import Run

_UNSET = object()


@dataclass(frozen=True)
class Sweeper:
    line: Line
    namespace: MutableMapping[str, Any]
    prepare: Callable[[], Run]
    """Evaluates the line again."""
    progress: Callable[[str, int, int, str], None]

    def run(self, name: str, values: range, show: Callable[[Sweep, str, str], None]) -> None:
        """``show`` launches once more. It is given the sweep, its variable, and words for the value."""
        trials: list[Trial] = []
        variation = Variation()
        try:
            for trial in self._trials(name, values, variation):
                trials.append(trial)
        except KeyboardInterrupt:
            if 0 < len(trials) < len(values):
                # What stops the cell is the interrupt, even under --strict.
                with contextlib.suppress(KraiseError):
                    self._show(name, Sweep(tuple(trials), untried=len(values) - len(trials)), show)
            raise
        by_chance = variation.in_contents and not variation.in_form and self._is_random_without(name)
        self._show(name, Sweep(tuple(trials), have_varied(trials, variation) and not by_chance), show)

    def _show(self, name: str, sweep: Sweep, show: Callable[[Sweep, str, str], None]) -> None:
        smallest = sweep.smallest_failure
        if smallest or sweep.untried:
            value = (smallest or sweep.trials[0]).value
        else:
            value = self.namespace.get(name, sweep.trials[-1].value)
        with self._assigned(name, value):
            show(sweep, name, "" if smallest else f"with {name} = {words.clip(str(value), 40)}")

    def _trials(self, name: str, values: range, variation: Variation) -> Iterator[Trial]:
        failed = False
        for done, value in enumerate(values):
            self.progress(f"Sweeping {name}", done, len(values), "values")
            with self._assigned(name, value):
                trial = self._trial(value, variation)
            if trial.refusal and not failed:
                raise LaunchError(f"with {name} = {value}, {trial.refusal}")
            failed |= trial.failed
            yield trial

    def _trial(self, value: int, variation: Variation) -> Trial:
        try:
            run = self.prepare()
            run.check()
            variation.note(run.launch, run.inputs.values)
            if run.expectations and run.report and run.report.ok:
                run.simulate()
        except LaunchError as refusal:
            return Trial(value, None, refusal=refusal)
        return Trial(value, run.report, run.result.comparisons if run.result else ())

    def _is_random_without(self, name: str) -> bool:
        """Whether the line needs no such variable, and makes other contents each time all the same."""
        variation = Variation()
        with self._assigned(name, _UNSET), contextlib.suppress(KraiseError):
            for run in (self.prepare(), self.prepare()):
                variation.note(run.launch, run.inputs.values)
        return bool(variation)

    @contextlib.contextmanager
    def _assigned(self, name: str, value: Any) -> Iterator[None]:
        """In the notebook itself, because its kernels and functions may read the variable too."""
        before = self.namespace.get(name, _UNSET)
        try:
            self._set(name, value)
            yield
        finally:
            self._set(name, before)

    def _set(self, name: str, value: Any) -> None:
        if value is _UNSET:
            self.namespace.pop(name, None)
        else:
            self.namespace[name] = value
