"""Checks one launch: simulates it under the observers, and turns what they saw into a report."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from kraise_lab import simulate
from kraise_lab.analysis import Luck
from kraise_lab.analysis.dependence import Dependence
from kraise_lab.analysis.solver import IN_REGISTERS, Node
from kraise_lab.analysis.survey import Survey
from kraise_lab.analysis.uniformity import Uniformity
from kraise_lab.check.cautions import Cautions
from kraise_lab.check.collector import Cause, Collector
from kraise_lab.check.coverage import Touched, shortfalls
from kraise_lab.check.explain import explain
from kraise_lab.check.footprints import Footprints
from kraise_lab.check.quiet import NonFinite, Wraps
from kraise_lab.check.races import Race, RaceDetector
from kraise_lab.check.races.rereads import Rereads, doubtful_reads
from kraise_lab.check.report import ERROR_KINDS, Finding, Report, Scope
from kraise_lab.check.residency import oversized_grid
from kraise_lab.check.sampling import blocks_are_independent, sample_blocks
from kraise_lab.ir import ArrayParam, Geometry, Op, Program, Value, ops
from kraise_lab.simulate import FIRST_RAMPED_THREADS, Progress, Setup, Summary, faults
from kraise_lab.transforms.abridge import abridged

SHORT_BUDGET = 1.0


def check_launch(
    program: Program,
    geometry: Geometry,
    args: Sequence[Any],
    budget: float | None = None,
    sample: bool = False,
    undefined: Mapping[int, Any] | None = None,
    progress: Progress | None = None,
    *,
    skews: Mapping[int, int] | None = None,
    unknown: Collection[int] = (),
    schedule: int | None = None,
    batch_threads: int | None = None,
    observers: Sequence[simulate.Observer] = (),
) -> Report:
    """Never changes the arguments.

    ``sample`` asks for the short check that precedes a launch. ``undefined`` and ``skews`` are as for
    the simulator. ``unknown`` are the positions of arguments whose contents
    were made up: only findings that do not depend on them are kept. ``observers`` watch the same run.
    """
    blocks = None
    if sample:
        budget = SHORT_BUDGET if budget is None else budget
        large = geometry.blocks * geometry.threads_per_block > FIRST_RAMPED_THREADS
        blocks = sample_blocks(geometry) if large and blocks_are_independent(program) else None
    sampled = blocks is not None and len(blocks) < geometry.blocks

    began = time.monotonic()
    detector = RaceDetector()
    collector = Collector(lambda: detector.time)
    observe = partial(
        simulate.observe,
        program,
        geometry,
        args,
        budget=budget,
        blocks=blocks,
        undefined=undefined,
        skews=skews,
        schedule=schedule,
        batch_threads=batch_threads,
        ramp=sample,
    )
    footprints = Footprints(() if sampled else undefined or ())
    touched, cautions, wraps, non_finite = Touched(detector), Cautions(), Wraps(), NonFinite()
    run = observe(
        [detector, collector, footprints, touched, cautions, wraps, non_finite, *observers], progress=progress
    )
    causes, stopped = list(collector.causes.values()), run.stopped
    races = _without_rereads(detector.found(), run, observe)
    if sampled:
        stopped = stopped or "a large launch is only sampled before it runs"
        # What a loop waits for in vain might have come from a block that was left out.
        causes = [cause for cause in causes if not getattr(cause.fault, "awaited", ())]
    if detector.inexact:
        stopped = stopped or "too many threads share an array for all their accesses to be compared"

    data = Dependence(run.setup.survey.graph, run.setup.arrays, run.entered)
    scope: Scope = "partial" if stopped else _scope(run, data, causes, races)
    faulty = any(cause.kind in ERROR_KINDS for cause in causes) or any(r.kind == "race" for r in races)
    made_up = _contents_of(unknown, run.setup) if unknown else data
    missing = [] if faulty else shortfalls(run, args, touched, [data, made_up])
    luck = Luck(run.read_undefined, _agreed(run.setup, races))
    # An error makes values meaningless, and so do contents that were made up.
    wrapped, spoilt = wraps.found(), [] if faulty or unknown else non_finite.found()
    if unknown:
        causes = [cause for cause in causes if not _cause_depends(cause, made_up, run.setup.survey)]
        races = [race for race in races if not _race_depends(race, made_up, run.setup.survey)]
        wrapped = [harm for harm in wrapped if harm.access.op not in made_up]
    findings = (
        explain(run, causes, races, missing, wrapped, spoilt)
        + oversized_grid(run.setup)
        + cautions.findings()
    )
    if sample and run.stopped and not (faulty or missing):
        findings += _unwritten_by_abridgement(program, geometry, args, unknown)
    written = footprints.found(data) if undefined and not (faulty or run.stopped) else {}
    printed = ""
    if faulty and not unknown and any(isinstance(op, ops.Print) for op in run.setup.survey.ops):
        # A second run, so that a check that passes formats no text.
        seconds = max(time.monotonic() - began, SHORT_BUDGET)
        printed = simulate.run(program, geometry, args, schedule, budget=seconds, blocks=blocks).printed
    return Report(
        program.name,
        findings,
        scope,
        run.blocks_done,
        geometry.blocks,
        stopped,
        luck,
        printed,
        run.lap,
        written,
    )


def _unwritten_by_abridgement(
    program: Program, geometry: Geometry, args: Sequence[Any], unknown: Collection[int]
) -> tuple[Finding, ...]:
    """Threads with long loops may not get to their stores in time, and too small a grid would go unseen."""
    if not blocks_are_independent(program) or (brief := abridged(program)) is program:
        return ()
    detector = RaceDetector()
    collector = Collector(lambda: detector.time)
    corners, touched = sample_blocks(geometry, threads=0), Touched(detector)
    run = simulate.observe(
        brief, geometry, args, [detector, collector, touched], SHORT_BUDGET / 4, blocks=corners
    )
    if run.stopped or any(cause.kind == "out-of-bounds" for cause in collector.causes.values()):
        return ()
    data = [Dependence(run.setup.survey.graph, run.setup.arrays), _contents_of(unknown, run.setup)]
    return explain(run, [], [], shortfalls(run, args, touched, data))


def _without_rereads(races: list[Race], run: Summary, observe: Callable[..., Summary]) -> list[Race]:
    """Following each thread's own stores would slow every check, so that takes runs of its own."""
    if not (reads := doubtful_reads(races, run.setup.survey)):
        return races
    rereads = Rereads(reads, run.setup.survey)
    cut_short = observe([rereads]).stopped and not run.stopped
    harmless = {op for op, always in rereads.always.items() if always}
    if cut_short or not harmless:
        return races
    # A harmless read may have displaced the record of an earlier one that is not.
    detector = RaceDetector(ignored=harmless)
    return races if observe([detector]).stopped and not run.stopped else detector.found()


def _agreed(setup: Setup, races: Sequence[Race]) -> frozenset[Value]:
    """All that is stored where racing writes agreed, as one of them may have replaced another value.

    Nothing counts for a store that races only with itself, if it has one value for all threads and trips.
    """
    alike = [(race.first.op, race.second.op) for race in races if race.kind == "same-value-race"]
    if not alike:
        return frozenset()
    survey, uniformity = setup.survey, Uniformity(setup.program, "grid")
    carried = [param for op in survey.ops if isinstance(op, ops.Loop) for param in op.params]
    changing = survey.graph.reach(carried, IN_REGISTERS | {"memory"})

    def stored(op: ops.Access) -> Sequence[Value]:
        return op.values if isinstance(op, ops.Store) else ()

    return frozenset(
        value
        for first, second in alike
        if first is not second or any(v in changing or uniformity.varies(v) for v in stored(first))
        for op in survey.neighbours(first)
        for value in stored(op)
    )


def _scope(run: Summary, data: Dependence, causes: Sequence[Cause], races: Sequence[Race]) -> Scope:
    survey = run.setup.survey
    depends = (
        data.steers_anything()
        or (run.read_undefined and data.chooses_values())
        or any(_cause_depends(cause, data, survey) for cause in causes)
        or any(race.kind == "same-value-race" and _race_depends(race, data, survey) for race in races)
    )
    return "this-input" if depends else "any-input"


def _contents_of(positions: Collection[int], setup: Setup) -> Dependence:
    """What depends on these arguments."""
    contents: list[Node] = []
    for param in (setup.program.params[position] for position in positions):
        contents += [param.buffer] if isinstance(param, ArrayParam) else [value for _, value in param.fields]
    return Dependence(setup.survey.graph, contents)


def _cause_depends(cause: Cause, data: Dependence, survey: Survey) -> bool:
    fault = cause.fault
    involved: list[Node] = [fault.op]
    if cause.kind == "signed-overflow":
        involved += fault.op.operands
    elif isinstance(fault, faults.UndefinedFault):
        source = fault.origin.op
        involved += [source, *source.operands] if not isinstance(source, ops.Shuffle) else [source]
        involved += survey.accesses[fault.origin.buffer] if fault.origin.buffer else []
    elif isinstance(fault, faults.BarrierFault | faults.MaskFault | faults.EndlessFault):
        involved += [op for op in survey.ops if _synchronises(op) or isinstance(op, ops.WarpOp)]
    return any(node in data for node in involved)


def _race_depends(race: Race, data: Dependence, survey: Survey) -> bool:
    involved: list[Node] = [race.first.op, race.second.op]
    syncs = [op for op in survey.ops if _synchronises(op)]
    if any(map(ops.orders_memory, syncs)):
        involved += [op for op in survey.targets if op.is_atomic]
    if race.kind == "same-value-race":
        involved += [value for past in (race.first, race.second) for value in past.op.operands]
    return any(node in data for node in [*involved, *syncs])


def _synchronises(op: Op) -> bool:
    return isinstance(op, ops.Barrier | ops.GridSync | ops.WarpSync) or ops.orders_memory(op)
