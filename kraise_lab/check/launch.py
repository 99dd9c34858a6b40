"""Checks one launch: simulates it under the observers, and turns what they saw into a report."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kraise_lab.check.collector import Cause, Collector
from kraise_lab.check.coverage import shortfalls
from kraise_lab.check.dependence import Dependence, Node
from kraise_lab.check.explain import explain
from kraise_lab.check.races import Race, RaceDetector
from kraise_lab.check.report import Report, Scope
from kraise_lab.check.sampling import blocks_are_independent, sample_blocks
from kraise_lab.ir import ArrayParam, Geometry, Program, ops
from kraise_lab.simulate import faults
from kraise_lab.simulate.machine import FIRST_RAMPED_THREADS, Machine, Progress

SHORT_BUDGET = 1.0
_SYNCS = (ops.Barrier, ops.GridSync, ops.WarpSync, ops.Fence)


def check_launch(
    program: Program,
    geometry: Geometry,
    args: Sequence[Any],
    budget: float | None = None,
    sample: bool = False,
    undefined: Mapping[int, Any] | None = None,
    progress: Progress | None = None,
    *,
    unknown: Collection[int] = (),
    schedule: int | None = None,
    batch_threads: int | None = None,
) -> Report:
    """Never changes the arguments.

    ``sample`` asks for the short check that precedes a launch. ``undefined`` flags the elements, by position
    of the argument, that nothing has written. ``unknown`` are the positions of arguments whose contents
    were made up: only findings that do not depend on them are kept.
    """
    machine = Machine(program, geometry, args, undefined, schedule)
    machine.print_room = 0
    detector = RaceDetector(machine)
    collector = Collector(lambda: detector.time)
    blocks = None
    if sample:
        budget = SHORT_BUDGET if budget is None else budget
        if geometry.blocks * geometry.threads_per_block > FIRST_RAMPED_THREADS and blocks_are_independent(
            program
        ):
            blocks = sample_blocks(geometry)
    stopped = machine.run([detector, collector], budget, blocks, batch_threads, progress, ramp=sample)
    if not stopped and machine.blocks_done < geometry.blocks:
        stopped = "a large launch is only sampled before it runs"
    if not stopped and detector.inexact:
        stopped = "too many accesses were ordered by fences to compare them all"

    causes, races = list(collector.causes.values()), detector.found()
    data = Dependence(machine.code, program.body, machine.entered, machine.arrays)
    scope: Scope = "partial" if stopped else _scope(machine, data, causes, races)
    missing = []
    if unknown:
        made_up = Dependence(machine.code, program.body, _all_regions(machine), _contents(program, unknown))
        causes = [cause for cause in causes if not _cause_depends(cause, made_up, machine)]
        races = [race for race in races if not _race_depends(race, made_up, machine)]
    elif not stopped and not machine.scheduler.endless:
        missing = shortfalls(machine, args, detector, data)
    findings = explain(machine, causes, races, missing)
    return Report(program.name, findings, scope, machine.blocks_done, geometry.blocks, stopped)


def _scope(machine: Machine, data: Dependence, causes: Sequence[Cause], races: Sequence[Race]) -> Scope:
    depends = (
        data.steers_anything()
        or (machine.origins.ever and data.chooses_values())
        or any(_cause_depends(cause, data, machine) for cause in causes)
        or any(race.kind == "same-value-race" and _race_depends(race, data, machine) for race in races)
    )
    return "this-input" if depends else "any-input"


def _all_regions(machine: Machine) -> set[Any]:
    return {region for op in machine.code.ops for region in op.regions}


def _contents(program: Program, positions: Collection[int]) -> list[Node]:
    params = [program.params[position] for position in positions]
    return [
        n for p in params for n in ([p.buffer] if isinstance(p, ArrayParam) else [v for _, v in p.fields])
    ]


def _cause_depends(cause: Cause, data: Dependence, machine: Machine) -> bool:
    fault, code = cause.fault, machine.code
    involved: list[Node] = [fault.op]
    if cause.kind == "signed-overflow":
        involved += code.operands[fault.op]
    elif isinstance(fault, faults.UndefinedFault):
        source = fault.origin.op
        involved += [source, *code.operands[source]] if not isinstance(source, ops.Shuffle) else [source]
        involved += code.accesses[fault.origin.buffer] if fault.origin.buffer else []
    elif isinstance(fault, faults.BarrierFault | faults.MaskFault | faults.EndlessFault):
        involved += [op for op in code.ops if isinstance(op, (*_SYNCS, ops.WarpOp))]
    return any(node in data for node in involved)


def _race_depends(race: Race, data: Dependence, machine: Machine) -> bool:
    involved: list[Node] = [race.first.op, race.second.op]
    syncs = [op for op in machine.code.ops if isinstance(op, _SYNCS)]
    if any(isinstance(op, ops.Fence) for op in syncs):
        involved += [op for op in machine.code.ops if isinstance(op, ops.Atomic)]
    if race.kind == "same-value-race":
        involved += [value for past in (race.first, race.second) for value in machine.code.operands[past.op]]
    return any(node in data for node in [*involved, *syncs])
