"""Grades one answer: size by size from the smallest, on the simulator, until something is wrong."""

from __future__ import annotations

import builtins
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from operator import itemgetter
from typing import Any, Literal, TypeAlias

import numpy as np
from pygments.lexers.python import PythonLexer
from pygments.token import Name, is_token_subtype

from kraise_lab import loading, simulate
from kraise_lab.check import Report, check_launch
from kraise_lab.check.expect import compare
from kraise_lab.course import order
from kraise_lab.course.budget import Cost
from kraise_lab.course.definition import Attempt, Case, Exercise, Size, working_in
from kraise_lab.errors import CompileError, KernelError, KraiseError, LaunchError, Source
from kraise_lab.ir import ArrayParam, Buffer
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.launch import Launch

Reason: TypeAlias = Literal[
    "compile", "launch", "banned", "finding", "unfinished", "result", "budget", "judge"
]

SECONDS_FOR_A_CHECK = 20
"""Of processor time."""
SCHEDULES = (None, 1, 2)
"""The checker does not object to an answer that depends on the order of its atomics. Other orders show it."""

_ADVICE_ON_COSTS = {
    "accesses_per_thread": " Share the work among the threads.",
    "elements_per_block": " Share the work among the blocks.",
    "barriers": " Let many threads work between one barrier and the next.",
}


@dataclass(frozen=True)
class Evidence:
    """The launch that failed, for the view to draw."""

    launch: Launch
    args: tuple[Any, ...]
    report: Report
    expected: Mapping[str, Any]
    unused: Mapping[str, Any]
    """The case's arguments that the kernel does not take. Another language may need them."""
    schedule: int | None = None


@dataclass(frozen=True, repr=False)
class Grade:
    exercise: Exercise
    reason: Reason | None = None
    """None for a pass."""
    message: str = ""
    size: Size | None = None
    """The smallest of the exercise's sizes that fails, if the answer got as far as a launch."""
    costs: tuple[Cost, ...] = ()
    """At the size that failed, or else at the largest."""
    warnings: tuple[str, ...] = ()
    evidence: Evidence | None = field(default=None, compare=False)
    error: CompileError | None = field(default=None, compare=False)

    @property
    def passed(self) -> bool:
        return self.reason is None

    @property
    def headline(self) -> str:
        if self.passed:
            count = len(self.exercise.sizes)
            return {1: "passes", 2: "passes at both sizes"}.get(count, f"passes at all {count} sizes")
        if self.size is None:
            return "does not compile" if self.reason == "compile" else "fails"
        size = " by ".join(map(str, self.size)) if isinstance(self.size, tuple) else self.size
        return f"fails at size {size}"

    def __repr__(self) -> str:
        return f"{self.exercise.name} {self.headline}" + (f": {self.message}" if self.message else "")


@simulate.by_processor_time()
def grade(
    exercise: Exercise,
    answer: str | Kernel | Callable[..., None],
    *,
    seed: int = 0,
    filename: str = "<answer>",
) -> Grade:
    """A fault in the answer gives a failing grade. One in the exercise raises ExerciseError."""
    libraries = [(module, dict(vars(module))) for module in (np, np.random, math, builtins)]
    try:
        return _grade(exercise, answer, seed, filename)
    except Exception:
        if not (replaced := _restore(libraries)):
            raise
        return Grade(exercise, "banned", f"The answer replaces `{replaced[0]}`, which the grader needs.")
    finally:
        _restore(libraries)


def _restore(libraries: list[tuple[Any, dict[str, Any]]]) -> list[str]:
    """Gives the names that had been changed."""
    changed = []
    for module, before in libraries:
        now = module.__dict__
        changed += [f"{module.__name__}.{name}" for name in before if now.get(name) is not before[name]]
        now.update(before)
    return changed


def _grade(exercise: Exercise, answer: str | Kernel | Callable[..., None], seed: int, filename: str) -> Grade:
    try:
        kernel = _compile(exercise, answer, filename) if isinstance(answer, str) else loading.compile(answer)
        if banned := _banned_names(exercise, kernel.source):
            return Grade(exercise, "banned", f"This exercise is to be done without `{banned[0]}`.")
        grades = []
        for size in exercise.sizes:
            grades.append(_Trial(exercise, size, exercise.case(size, seed), kernel).grade())
            if not grades[-1].passed:
                return grades[-1]
    except CompileError as error:
        _advise(exercise, error, seed)
        return Grade(exercise, "compile", error.message, error=error)
    except LaunchError as error:
        return Grade(exercise, "launch", str(error))
    kinds = tuple(dict.fromkeys(kind for each in grades for kind in each.warnings))
    return Grade(exercise, costs=grades[-1].costs, warnings=kinds)


def _compile(exercise: Exercise, text: str, filename: str) -> Kernel:
    try:
        with np.errstate(), warnings.catch_warnings():  # What it sets must not trip the grader.
            module = loading.compile_module(text, filename=filename)
    except KernelError as error:
        hint = "the exercise makes the launches, so take this one out"
        raise CompileError(
            "the answer launches a kernel itself, and that launch has errors", hint=hint
        ) from error
    if exercise.name not in module.kernel_names and len(module.kernel_names) > 1:
        raise CompileError(f"the answer has several kernels, so call the one to be graded `{exercise.name}`")
    return module.kernel(exercise.name if exercise.name in module.kernel_names else None)


def _advise(exercise: Exercise, error: CompileError, seed: int) -> None:
    if (name := error.undefined_name) is None:
        return
    offered = exercise.case(exercise.sizes[0], seed).args
    if name in offered:
        error.hint = f"make `{name}` a parameter of the kernel, and the exercise will pass it by that name"
    else:
        own = f"define `{name}` in this cell, which sees no other, or take a parameter: {', '.join(offered)}"
        error.hint = f"{error.hint}\nhelp: or {own}" if error.hint else own


def _banned_names(exercise: Exercise, source: Source) -> list[str]:
    if not exercise.banned:
        return []
    if source.language == "cuda":
        from kraise_lab.frontend.cpp.macros import names_used

        names = sorted(names_used(source.text), key=source.text.find)
    else:
        names = [text for kind, text in PythonLexer().get_tokens(source.text) if is_token_subtype(kind, Name)]
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in exercise.banned)]


def _changed(before: Any, after: Any) -> bool:
    return isinstance(before, np.ndarray) and before.tobytes() != after.tobytes()


class _Remains(simulate.Observer):
    """What the check's own run leaves in the arrays, which saves running that order of the threads again."""

    def start(self, setup: simulate.Setup, tick: Callable[[], None]) -> None:
        self._places = [
            setup.places[param.buffer] if isinstance(param, ArrayParam) else None
            for param in setup.program.params
        ]

    def watches(self, buffer: Buffer) -> bool:
        return False

    def values(self) -> tuple[Any, ...] | None:
        """By position, with None for a scalar. A check does not keep the whole of a very large array."""
        if any(place and place.memory.sparse for place in self._places):
            return None
        return tuple(at.view.of(at.memory.data).copy() if at and at.view else None for at in self._places)


class _Trial:
    """One answer on one case."""

    def __init__(self, exercise: Exercise, size: Size, case: Case, kernel: Kernel) -> None:
        self.exercise, self.size, self.case = exercise, size, case
        self.names = kernel.parameter_names
        for name in self.names:
            if name not in case.args:
                offered = ", ".join(case.args)
                raise LaunchError(f"Arguments go by name, and there is no `{name}`. Choose from: {offered}.")
        for name in case.expect:
            if name not in self.names:
                raise LaunchError(f"The result goes in `{name}`, and the kernel has no such parameter.")
        self.args = tuple(case.args[name] for name in self.names)
        self.launch = Launch(kernel, case.wishes, None)
        try:
            self._bound = bound = self.launch.bind(*self.args)
        except LaunchError as error:
            # Its own help would have the student change the arguments or the launch.
            advice = "the exercise chooses the launch and the arguments, so make the kernel fit them"
            raise LaunchError(error.message, advice) from None
        self.costs: tuple[Cost, ...] = ()
        self._tally, self._remains = case.budget.tally(bound.geometry), _Remains()
        observers = [self._remains, self._tally] if self._tally else [self._remains]
        self.report = check_launch(
            bound.program, bound.geometry, bound.values, SECONDS_FOR_A_CHECK, observers=observers
        )
        self._reruns = self.launch.reruns(*self.args)

    def grade(self) -> Grade:
        for finding in self.report.findings:
            if finding.severity == "error" or finding.kind in self.exercise.failing_warnings:
                return self._failure("finding", f"{finding.kind}: {finding.message}")
        if not self.report.ok:
            return self._failure("unfinished", f"The check did not finish: {self.report.why_partial}.")
        order_may_matter = order.may_matter(self._bound.program, self.report)
        results: list[dict[str, Any]] = []
        for schedule in SCHEDULES if order_may_matter else SCHEDULES[:1]:
            outcome = self._outcome(schedule)
            if outcome.stopped:
                return self._failure("unfinished", f"In another order of the threads, {outcome.stopped}.")
            results.append(self._final_arguments(outcome))
            if wrong := self._wrong(results[-1]):
                luck = "" if schedule is None else " It was right in another order of the threads."
                return self._failure("result", wrong + luck, schedule)
        self.costs = tuple(self.case.budget.measure(self.launch, self.args, self._tally))
        if over := [cost for cost in self.costs if not cost.ok]:
            return self._failure("budget", f"Too many {over[0]}.{_ADVICE_ON_COSTS.get(over[0].name, '')}")
        in_each_order = tuple(results if order_may_matter else results * len(SCHEDULES))
        if objection := self._judge(Attempt(self.launch, self.args, in_each_order, order_may_matter)):
            return self._failure("judge", objection)
        kinds = tuple(finding.kind for finding in self.report.warnings)
        return Grade(self.exercise, costs=self.costs, warnings=kinds)

    def _outcome(self, schedule: int | None) -> simulate.Outcome:
        bound = self._bound
        if schedule is None and (values := self._remains.values()):
            return simulate.Outcome(values)
        return simulate.run(bound.program, bound.geometry, bound.values, schedule)

    def _final_arguments(self, outcome: simulate.Outcome) -> dict[str, Any]:
        final = dict(self.case.args)
        for name, value in zip(self.names, outcome.values, strict=False):  # The symbols come last.
            if isinstance(final[name], np.ndarray):
                final[name] = np.reshape(value, final[name].shape)
        return final

    def _wrong(self, results: Mapping[str, Any]) -> str | None:
        for name, before in self.case.args.items():
            if name in self.case.expect:
                rounding = self._reruns.of(itemgetter(self.names.index(name))) if self._reruns else None
                comparison = compare(name, results[name], self.case.expect[name], rounding)
                if comparison.verdict == "incomparable":
                    raise self.exercise.at_fault(self.size, KraiseError(comparison.summary))
                if not comparison.ok:
                    return f"{comparison.summary} {comparison.hint}".strip()
            elif name not in self.case.scratch and _changed(before, results[name]):
                return f"`{name}` is an input, and the kernel changed it."
        return None

    def _judge(self, attempt: Attempt) -> str | None:
        try:
            with working_in(self.exercise.home):
                objection: object = self.case.judge(attempt) if self.case.judge else None
        except KraiseError as refusal:  # Such as a loop that cannot be differentiated.
            return str(refusal)
        except Exception as error:
            raise self.exercise.at_fault(self.size, error) from error
        if objection is None or isinstance(objection, str):
            return objection
        # A judge that says False of a wrong answer would otherwise pass it.
        fault = KraiseError(f"a judge returns what is wrong, as text, or None, and not {objection!r}")
        raise self.exercise.at_fault(self.size, fault)

    def _failure(self, reason: Reason, message: str, schedule: int | None = None) -> Grade:
        unused = {name: value for name, value in self.case.args.items() if name not in self.names}
        evidence = Evidence(self.launch, self.args, self.report, self.case.expect, unused, schedule)
        return Grade(self.exercise, reason, message, self.size, self.costs, evidence=evidence)
