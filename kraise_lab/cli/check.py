"""``kraise-lab check``."""

from __future__ import annotations

import argparse
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from kraise_lab.backends.simulated import SCHEDULE
from kraise_lab.check import Report
from kraise_lab.check.repair import Repair
from kraise_lab.check.report import JSON_VERSION
from kraise_lab.cli.request import Request, output_set_aside, read_request
from kraise_lab.cli.terminal import Status, progress_bar, show
from kraise_lab.errors import CompileError, KernelError, KraiseError, LaunchError
from kraise_lab.notebook.like import liked
from kraise_lab.runtime.sweep import Sweep, Trial, have_varied
from kraise_lab.runtime.variation import Variation
from kraise_lab.view import likeness
from kraise_lab.view.run import Inputs, Run


@dataclass(frozen=True)
class _Answer:
    status: Status
    text: str
    data: dict[str, Any]


def run(options: argparse.Namespace) -> Status:
    try:
        with output_set_aside():
            answer = _answer(options)
    except KraiseError as error:
        if options.json:
            print(json.dumps(_failure(error), indent=2))
        raise
    if options.json:
        print(json.dumps(answer.data, indent=2))
    else:
        show(answer.text)
    return answer.status


def _answer(options: argparse.Namespace) -> _Answer:
    try:
        request = read_request(options)
    except KernelError as error:
        note = "note: the file makes this launch when it is run, so nothing else was checked"
        advice = 'help: to give a launch here instead, put the file\'s under `if __name__ == "__main__":`'
        return _Answer(Status.FOUND_ERRORS, f"{error.report}\n\n{note}\n{advice}", error.report.to_dict())
    budget, wants_repairs = options.budget, options.repairs
    if request.line.arguments is None:
        return _without_launch(request)
    if swept := request.line.swept(request.namespace):
        return _swept(request, *swept, budget, wants_repairs)
    with progress_bar("Checking blocks") as progress:
        trial = _trial(request, budget, progress)
    return _described(request, trial, wants_repairs)


def _without_launch(request: Request) -> _Answer:
    module, name = request.module, request.line.kernel
    names = [name] if name or not module.kernel_names else module.kernel_names
    texts, entries, status = [], [], Status.COULD_NOT
    for each in names:
        try:
            report = module.kernel(each).check()
        except KraiseError as error:
            if len(names) == 1:
                raise
            texts.append(f"{each} was not checked: {error}")
            entries.append({"kernel": each} | _failure(error))
        else:
            texts.append(str(report))
            entries.append(report.to_dict())
            status = Status.FOUND_ERRORS if report.errors else status
    advice = "help: races and bounds depend on the launch, so give one with --launch"
    data = {"version": JSON_VERSION, "ok": False, "kernels": entries}
    return _Answer(status, "\n\n".join([*texts, advice]), data)


def _trial(
    request: Request,
    budget: float | None,
    progress: Callable[[int, int], None] | None = None,
    variation: Variation | None = None,
) -> Trial:
    line = request.line
    kernel = request.module.kernel(line.kernel)
    launch, args = line.evaluate(kernel, request.namespace)
    expectations = line.expectations(kernel, args, request.namespace)
    if other := liked(line, launch, args, request.namespace, request.module.kernel):
        run = Run(launch, Inputs(launch, args), expectations)
        expectations = list(likeness.likened(run, args, other, likeness.simulate).expectations)
    budget = math.inf if budget is None and launch.checks == "always" else budget
    report = launch.check(*args, budget=budget, progress=progress)
    if variation is not None:
        variation.note(launch, args)
    despite_errors = launch.checks == "warn" and report.scope != "partial"
    if not expectations or not (report.ok or despite_errors):
        return Trial(None, report)
    values = launch.simulate(*args, schedule=SCHEDULE if report.errors else None).values
    reruns = None if report.errors else launch.reruns(*args)
    return Trial(None, report, tuple(expectation.compare(values, reruns) for expectation in expectations))


def _swept(request: Request, name: str, values: range, budget: float | None, wants_repairs: bool) -> _Answer:
    def at(value: int) -> Request:
        return replace(request, namespace=request.namespace | {name: value})

    trials, variation = [], Variation()
    with progress_bar(f"Sweeping {name}") as progress:
        for done, value in enumerate(values):
            progress(done, len(values))
            try:
                trials.append(replace(_trial(at(value), budget, None, variation), value=value))
            except LaunchError as refusal:
                raise LaunchError(f"with {name} = {value}: {refusal}") from None
    sweep = Sweep(tuple(trials), have_varied(trials, variation))
    shown = sweep.smallest_failure or next(iter(sweep.partial), sweep.smallest_warned or trials[-1])
    answer = _described(at(shown.value), shown, wants_repairs)
    failing = [trial.value for trial in sweep.failures]
    data = {"name": name, "values": len(trials), "failing": failing, "shown": shown.value}
    text = f"With {name} = {shown.value}:\n\n{answer.text}\n\n{name}: {sweep.summary}"
    return _Answer(answer.status, text, answer.data | {"sweep": data})


def _described(request: Request, trial: Trial, wants_repairs: bool) -> _Answer:
    report = trial.report
    assert report is not None
    parts = [str(report), *map(str, trial.comparisons)]
    data = report.to_dict() | {"ok": trial.ok}
    if trial.comparisons:
        data["expectations"] = [
            {"name": item.name, "verdict": item.verdict, "summary": item.summary}
            for item in trial.comparisons
        ]
    if wants_repairs:
        repairs = _repairs(request, report)
        parts += map(str, repairs or ["No repair was found."] * bool(report.errors))
        data["repairs"] = [{"title": repair.title, "diff": repair.diff} for repair in repairs]
    status = Status.FOUND_ERRORS if trial.failed else Status.OK if trial.ok else Status.COULD_NOT
    return _Answer(status, "\n\n".join(parts), data)


def _repairs(request: Request, report: Report) -> tuple[Repair, ...]:
    launch, args = request.line.evaluate(request.module.kernel(request.line.kernel), request.namespace)
    return launch.repairs(*args, report=report)


def _failure(error: KraiseError) -> dict[str, Any]:
    line = error.line if isinstance(error, CompileError) else None
    failure = {"type": type(error).__name__, "message": str(error), "line": line}
    return {"version": JSON_VERSION, "ok": False, "failure": failure}
