"""Keeping a launch inside its arrays, and saying where it tried to leave them, on any back end."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from kraise_lab.analysis.facts import element_strides, position_of
from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.backends.job import Job, Runner
from kraise_lab.backends.values import known_integers
from kraise_lab.ir import Geometry, Program, ScalarParam, Value, ops
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.transforms.bounds import Doubts, Guarded, Stray, bounds_of

Prepare: TypeAlias = Callable[[Job, Sequence[Any]], Runner]


def doubts_after_ranges(job: Job, values: Sequence[Any], static: Collection[int]) -> Doubts:
    """The bounds that the ranges of the integers do not prove, for these shapes and static integers."""
    trial = Guarded(job.program, job.geometry, dict.fromkeys(bounds_of(job.program)), "trial")
    with deep_recursion():
        ranges = Ranges(trial.program, given_by_launch(trial.program, job.geometry, values, static))
    doubts = {}
    for bound, test in trial.tests.items():
        if any(ranges.of(condition).has(False) for condition in test.conditions):
            low, high = ranges.of(test.limit)
            doubts[bound] = low if low == high else None
    return doubts


def given_by_launch(
    program: Program, geometry: Geometry, values: Sequence[Any], static: Collection[int]
) -> dict[Value, Interval]:
    exact: dict[Value, int] = {}
    given: dict[Value, Interval] = {}
    for position, field, number in known_integers(program, values, static):
        param = program.params[position]
        assert isinstance(param, ScalarParam)
        exact[param.fields[field][1]] = int(number)
    counts = {"thread": geometry.block, "block": geometry.grid}
    sizes = {"block_dim": geometry.block, "grid_dim": geometry.grid, "range_dim": geometry.range_dim}
    for op in program.body.walk():
        if isinstance(op, ops.Coordinate) and op.kind in counts:
            given[op.result] = Interval(0, counts[op.kind][op.axis] - 1)
        elif isinstance(op, ops.Coordinate):
            exact[op.result] = sizes[op.kind][op.axis]
        elif isinstance(op, ops.Extent):
            found = position_of(program, op.buffer)
            exact[op.result] = geometry.shared_bytes if found is None else values[found].shape[op.axis]
        elif isinstance(op, ops.Stride) and (found := position_of(program, op.buffer)) is not None:
            exact[op.result] = element_strides(values[found])[op.axis]
    return given | {value: Interval(number, number) for value, number in exact.items()}


def with_guards(job: Job, guarded: Guarded) -> Job:
    return replace(job, lowered=guarded.program, cleared=True, on_strays=None)


def guarded_runner(prepare: Prepare, job: Job, values: Sequence[Any], doubts: Doubts) -> Runner:
    """It tells the job of any strays, when a run has ended."""
    if not job.on_strays:
        return prepare(with_guards(job, Guarded(job.program, job.geometry, doubts)), values)
    guarded = Guarded(job.program, job.geometry, doubts, "log")
    run_logged = prepare(with_guards(job, guarded), [*values, guarded.empty()])

    def run(values: Sequence[Any], stream: int) -> str | None:
        log = guarded.empty()
        printed = run_logged([*values, log], stream)
        tell_of_strays(job, values, list(guarded.strays(log)), printed)
        return printed

    return run


def tell_of_strays(job: Job, values: Sequence[Any], strays: Sequence[Stray], printed: str | None) -> None:
    if strays and job.on_strays:
        from kraise_lab.check.strays import report_strays

        job.on_strays(report_strays(job.program, job.geometry, values, strays, printed or ""))
