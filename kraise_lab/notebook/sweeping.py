"""``--sweep``: a cell's launch is checked for each value of a variable, and one of them is shown."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from kraise_lab.cuda import DeviceFunction
from kraise_lab.errors import LaunchError
from kraise_lab.notebook.line import Line
from kraise_lab.runtime.sweep import Sweep, Trial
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
        trials = tuple(self._trials(name, values))
        smallest = Sweep(trials).smallest_failure
        value = smallest.value if smallest else self.namespace.get(name, values[-1])
        with self._assigned(name, value):
            sweep = Sweep(trials, varied=self._may_read(name))
            show(sweep, name, "" if smallest else f"with {name} = {words.clip(str(value), 40)}")

    def _trials(self, name: str, values: range) -> Iterator[Trial]:
        failed = False
        for done, value in enumerate(values):
            self.progress(f"Sweeping {name}", done, len(values), "values")
            with self._assigned(name, value):
                trial = self._trial(value)
            if trial.refusal and not failed:
                raise LaunchError(f"with {name} = {value}, {trial.refusal}")
            failed |= trial.failed
            yield trial

    def _trial(self, value: int) -> Trial:
        try:
            run = self.prepare()
            run.check()
            if run.expectations and run.report and run.report.ok:
                run.simulate()
        except LaunchError as refusal:
            return Trial(value, None, refusal=refusal)
        return Trial(value, run.report, run.result.comparisons if run.result else ())

    @contextlib.contextmanager
    def _assigned(self, name: str, value: Any) -> Iterator[None]:
        """In the notebook itself, because its kernels and functions may read the variable too."""
        before = self.namespace.get(name, _UNSET)
        self.namespace[name] = value
        try:
            yield
        finally:
            if before is _UNSET:
                self.namespace.pop(name, None)
            else:
                self.namespace[name] = before

    def _may_read(self, name: str) -> bool:
        """Whether the line, the kernel or any function of the notebook names this variable."""
        source = self.prepare().launch.kernel.source
        functions = (
            item.py_func if isinstance(item, DeviceFunction) else item for item in self.namespace.values()
        )
        return (
            self.line.mentions(name)
            or name in re.findall(r"\w+", source.text)
            or any(name in item.__code__.co_names for item in functions if isinstance(item, FunctionType))
        )
