"""One launch as the view knows it: its inputs as they were, its check, and what came of it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab import backends, gpu
from kraise_lab.analysis.references import written_params
from kraise_lab.backends.simulated import SCHEDULE, backend_despite
from kraise_lab.errors import CompileError, KernelError
from kraise_lab.ir import Array, Geometry
from kraise_lab.runtime.allocations import Allocation
from kraise_lab.runtime.arguments import accept, copies
from kraise_lab.runtime.arrays import DeviceArray
from kraise_lab.runtime.checking import placements_of
from kraise_lab.runtime.launch import Launch
from kraise_lab.view import words
from kraise_lab.view.expectations import Expectation

if TYPE_CHECKING:
    from kraise_lab.check import Report
    from kraise_lab.check.expect import Comparison


class Inputs:
    """Copies of the arguments, ``__device__`` variables and captured constants, which nothing writes to."""

    def __init__(self, launch: Launch, args: Sequence[Any]) -> None:
        launch.geometry(*args)  # Refuses a wrong argument by its name, which copying could not.
        _wait_for(launch)
        self.values = copies(args)
        self.names = launch.kernel.parameter_names
        self._placements = placements_of(args, list(map(accept, self.names, args)))
        self._symbols = launch.kernel.symbols
        self._variables = dict(self._symbols)
        self._moment = launch.kernel.definition.moment()

    @contextlib.contextmanager
    def lent(self, copied: Sequence[Any] | None = None) -> Iterator[list[Any]]:
        """The arguments as they were, or copies of them. So is all else, until the block ends."""
        args = list(copied or self.values)
        for position, placement in self._placements:
            args[position] = DeviceArray(args[position], Allocation.of(args[position], placement))
        current = dict(self._symbols)
        try:
            self._set(self._variables)
            with self._moment.relived():
                yield args
        finally:
            self._set(current)

    def _set(self, variables: dict[str, Any]) -> None:
        for name, value in variables.items():
            self._symbols[name] = value


@dataclass(frozen=True)
class Like:
    """The launch that a run is compared with."""

    launch: Launch
    inputs: Inputs

    @property
    def args(self) -> tuple[Any, ...]:
        """Copies, from before either launch ran."""
        return self.inputs.values


@dataclass(frozen=True)
class Result:
    backend: str
    """A back end's name, or ``simulator``."""
    where: str
    values: tuple[Any, ...]
    printed: str
    comparisons: tuple[Comparison, ...]
    ran: bool
    """False if it was only simulated, on the side."""
    unchanged: bool = False
    """Whether something was expected, and the outputs are all as they were."""


@dataclass
class Run:
    launch: Launch
    inputs: Inputs
    expectations: Sequence[Expectation] = ()
    report: Report | None = None
    result: Result | None = None
    why_not_run: str = ""
    """Empty while there is no result and one may yet come."""
    is_meant_to_run: bool = True
    failure: str = ""
    """In a word or two, if it was meant to run and did not."""
    schedule: int | None = None
    """Under which the result was simulated."""
    like: Like | None = None
    """What it leaves is among the expectations."""

    @cached_property
    def geometry(self) -> Geometry:
        with self.inputs.lent() as args:
            return self.launch.geometry(*args)

    @cached_property
    def written(self) -> dict[str, int]:
        """The positions of the arrays that the kernel may write, by name."""
        values = self.inputs.values
        try:
            with self.inputs.lent():
                positions = written_params(self.launch.bind(*values).program)
        except CompileError:  # Only NVRTC can read this source.
            positions = tuple(n for n, value in enumerate(values) if isinstance(value, np.ndarray))
        return {name: n for n, name in enumerate(self.inputs.names) if n in positions}

    @property
    def outputs(self) -> dict[str, Array]:
        return {name: self.result.values[n] for name, n in self.written.items()} if self.result else {}

    @property
    def is_empty(self) -> bool:
        """Whether the launch is over a range with no items, and so has no threads."""
        return self.launch.settings.is_empty

    @property
    def nbytes(self) -> int:
        """Of the copies that it keeps."""
        kept = [*self.inputs.values, *(self.result.values if self.result else ())]
        if self.like:
            kept += [*self.like.args, *(expectation.expected for expectation in self.expectations)]
        arrays = {id(value): value for value in kept}
        return sum(value.nbytes for value in arrays.values() if isinstance(value, np.ndarray))

    @property
    def is_pending(self) -> bool:
        return self.result is None and not self.why_not_run

    @property
    def has_errors(self) -> bool:
        return self.report is not None and bool(self.report.errors)

    @property
    def is_refused(self) -> bool:
        return self.has_errors and self.launch.checks != "warn"

    @property
    def printed(self) -> str:
        """By the run, or else by the check that found errors."""
        return self.result.printed if self.result else self.report.printed if self.report else ""

    def check(self, progress: Callable[..., None] | None = None, *, sample: bool = True) -> None:
        always = self.launch.checks == "always"
        with self.inputs.lent() as args:
            self.report = self.launch.check(
                *args, budget=math.inf if always else None, sample=sample and not always, progress=progress
            )
        if self.is_refused and not self.result:
            self.why_not_run = "not run"

    def execute(self, args: Sequence[Any], own: tuple[Any, ...] | None = None) -> None:
        """Runs the launch in place, on arguments that the inputs are copies of.

        ``own`` are their arrays, if nobody else has those. The result then need not copy them.
        """
        errors = frozenset(finding.kind for finding in self.report.errors) if self.report else frozenset()
        # The view shows what the run finds, so that must not be given as a warning too.
        launch = self.launch.replace(check=True) if self.launch.checks == "warn" else self.launch
        try:
            printed = launch.run(*args, report=self.report)
        except KernelError as error:
            printed = error.report.printed
            self._add_findings(error.report)
        _wait_for(launch)
        chosen, reason = launch.choice(*args)
        backend = backend_despite(errors, chosen)
        where = f"ran on {backend.place()}" + f", as {reason}" * bool(reason and backend is chosen)
        self.schedule = None if backend.name in backends.TABLE else SCHEDULE
        self._finish(backend.name, where, own or self._with_copies_from(args), printed, ran=True)

    def give_up(self, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt):
            self.failure, self.why_not_run = "interrupted", "the run did not finish"
        else:
            reason = words.clip(" ".join(str(error).split()), 400).rstrip(".")
            self.failure, self.why_not_run = "could not run", reason or type(error).__name__

    def _add_findings(self, found: Report) -> None:
        checked = self.report or replace(found, findings=())
        known = {(finding.kind, line) for finding in checked.findings for line in finding.lines}
        new = [f for f in found.findings if known.isdisjoint((f.kind, line) for line in f.lines)]
        self.report = replace(checked, findings=(*new, *checked.findings))

    @cached_property
    def _changing(self) -> list[int]:
        """An input that shares no memory with an output stays as it was, and may be large."""
        before = self.inputs.values
        return [
            position
            for position, value in enumerate(before)
            if isinstance(value, np.ndarray)
            and any(np.may_share_memory(value, before[written]) for written in self.written.values())
        ]

    def _with_copies_from(self, args: Sequence[Any]) -> tuple[Any, ...]:
        made = dict(zip(self._changing, copies([args[n] for n in self._changing]), strict=True))
        return tuple(made.get(position, value) for position, value in enumerate(self.inputs.values))

    def execute_on_copies(self) -> None:
        if self.is_refused or not self.is_meant_to_run:
            self.why_not_run = "not run"
            return
        values = self._with_copies_from(self.inputs.values)
        with self.inputs.lent(values) as args:
            self.execute(args, values)

    def simulate(self, schedule: int | None = None) -> None:
        with self.inputs.lent() as args:
            outcome = self.launch.simulate(*args, schedule=schedule)
        self.schedule = schedule
        order = "" if schedule is None else f" under schedule {schedule}"
        self._finish(
            "simulator", f"not run, but simulated{order}", tuple(outcome.values), outcome.printed, ran=False
        )

    def _finish(self, backend: str, where: str, values: tuple[Any, ...], printed: str, *, ran: bool) -> None:
        before = self.inputs.values
        outputs = [n for n in self.written.values() if before[n].size] if self.expectations else []
        unchanged = bool(outputs) and all(np.array_equal(before[n], values[n]) for n in outputs)
        with self.inputs.lent() as args:
            reruns = self.launch.reruns(*args) if self.expectations and not self.has_errors else None
            comparisons = tuple(
                e.judge(before, values, reruns, unchanged=unchanged) for e in self.expectations
            )
        self.result = Result(backend, where, values, printed, comparisons, ran, unchanged)


def _wait_for(launch: Launch) -> None:
    """Copies are made on the default stream, which does not wait for every other."""
    if (handle := gpu.stream_handle(launch.stream)) and gpu.available():
        gpu.Stream(handle).synchronize()
