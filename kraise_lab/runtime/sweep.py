"""Checking a launch again for each of many sizes, to find the smallest that fails."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from kraise_lab.errors import LaunchError
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.variation import Variation
from kraise_lab.runtime.wording import kind_of

if TYPE_CHECKING:
    from kraise_lab.check import Report
    from kraise_lab.check.expect import Comparison

Case: TypeAlias = tuple[Launch, Sequence[Any]] | tuple[Launch, Sequence[Any], Mapping[str, Any]]

_EXAMPLE = "kl.sweep(lambda n: (kernel[(n + 31) // 32, 32], [np.zeros(n), np.ones(n)]), range(1, 100))"


@dataclass(frozen=True)
class Trial:
    """One value of a sweep. A launch that was refused has no report."""

    value: Any
    report: Report | None
    comparisons: tuple[Comparison, ...] = ()
    refusal: LaunchError | None = None

    @property
    def failed(self) -> bool:
        return self.report is None or bool(self.report.errors) or not all(c.ok for c in self.comparisons)

    @property
    def ok(self) -> bool:
        """A partial check has neither failed nor passed."""
        return not self.failed and self.report is not None and self.report.ok

    @property
    def summary(self) -> str:
        if self.report is None:
            return str(self.refusal)
        return "\n".join([str(self.report), *(c.summary for c in self.comparisons if not c.ok)])


@dataclass(frozen=True, repr=False)
class Sweep:
    trials: tuple[Trial, ...]
    varied: bool = True
    """False if several values all gave the same launch."""
    untried: int = 0
    """How many values an interrupt left."""

    @property
    def ok(self) -> bool:
        """As for a report, warnings do not count against it."""
        return self.varied and not self.untried and all(trial.ok for trial in self.trials)

    @property
    def failures(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.failed]

    @property
    def warned(self) -> list[Trial]:
        """Those that have warnings, and do not fail."""
        return [trial for trial in self.trials if trial.report and trial.report.warnings and not trial.failed]

    @property
    def partial(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.ok and not trial.failed]

    @property
    def smallest_failure(self) -> Trial | None:
        return _smallest(self.failures)

    @property
    def smallest_warned(self) -> Trial | None:
        return _smallest(self.warned)

    @property
    def forbids_running(self) -> bool:
        """Whether a cell only simulates the launch that it shows, and leaves its arguments alone."""
        return bool(self.failures or self.untried)

    @property
    def summary(self) -> str:
        count, parts = len(self.trials), []
        if smallest := self.smallest_failure:
            parts.append(f"{len(self.failures)} of {count} values fail; the smallest is {smallest.value!r}")
        if smallest := self.smallest_warned:
            parts.append(
                f"{len(self.warned)} of {count} values have warnings; the smallest is {smallest.value!r}"
            )
        if self.partial:
            parts.append(f"{len(self.partial)} of {count} values were checked only in part")
        if not self.varied:
            parts.append(f"all {count} values gave the same launch, so only one was tested")
        if not parts:
            return f"all {count} values pass"
        return ("" if self.failures else "no errors found, but ") + "; and ".join(parts)

    def __repr__(self) -> str:
        smallest = self.smallest_failure or self.smallest_warned
        return f"{self.summary}\n\n{smallest.summary}" if smallest else self.summary


def _smallest(trials: Sequence[Trial]) -> Trial | None:
    """The first, where the values have no order."""
    try:
        return min(trials, key=lambda trial: trial.value, default=None)
    except (TypeError, ValueError):
        return trials[0]


def have_varied(trials: Sequence[Trial], variation: Variation) -> bool:
    """``variation`` has not seen the launches that were refused."""
    return bool(variation) or len(trials) < 2 or any(trial.refusal for trial in trials)


def sweep(launch_for: Callable[[Any], Case], values: Iterable[Any], budget: float | None = None) -> Sweep:
    """``launch_for(value)`` gives a launch, its arguments and, if wanted, the expected arrays by name.

    ``budget`` is in seconds for each value. Results come from the simulator, and no argument changes.
    """
    if not callable(launch_for) or isinstance(launch_for, Launch) or not isinstance(values, Iterable):
        raise LaunchError("a sweep takes a function, and the values to call it with", hint=_EXAMPLE)
    trials: list[Trial] = []
    variation = Variation()
    try:
        for value in values:
            trials.append(_trial(launch_for, value, budget, variation))
    except KeyboardInterrupt as interrupt:
        if trials:
            interrupt.add_note(f"The sweep stopped early. Until then, {Sweep(tuple(trials))!r}")
        raise
    if not trials:
        raise LaunchError("the sweep has no values, so it would check nothing")
    return Sweep(tuple(trials), have_varied(trials, variation))


def _trial(
    launch_for: Callable[[Any], Case], value: Any, budget: float | None, variation: Variation
) -> Trial:
    try:
        case: Any = launch_for(value)
    except LaunchError as refusal:
        return Trial(value, None, refusal=refusal)
    is_case = isinstance(case, tuple) and len(case) in (2, 3) and isinstance(case[0], Launch)
    if not is_case or not isinstance(case[1], Sequence):
        raise LaunchError(
            "the function that is swept must return a launch and a list of its arguments", hint=_EXAMPLE
        )
    launch, args, expected = case[0], case[1], case[2] if len(case) == 3 else None
    try:
        report = launch.check(*args, budget=budget)
    except LaunchError as refusal:
        return Trial(value, None, refusal=refusal)
    variation.note(launch, args)
    return Trial(value, report, compare_results(launch, args, expected) if report.ok else ())


def compare_results(
    launch: Launch, args: Sequence[Any], expected: Mapping[str, Any] | None
) -> tuple[Comparison, ...]:
    from kraise_lab.check.expect import compare

    if not isinstance(expected, Mapping | None):
        raise LaunchError(
            f"the expected results must be a dict, and are {kind_of(expected)}",
            hint='give each under the name of its parameter, as in {"y": x**2}',
        )
    if not expected:
        return ()
    launch, args = launch.spread(args)
    names = launch.kernel.parameter_names
    for name in expected:
        if name not in names:
            raise LaunchError(f"`{name}` is not a parameter of {launch.kernel.name}({', '.join(names)})")
    results = dict(zip(names, launch.simulate(*args).values, strict=True))
    reruns = launch.reruns(*args)
    return tuple(
        compare(name, results[name], wanted, reruns.of(itemgetter(names.index(name))) if reruns else None)
        for name, wanted in expected.items()
    )
