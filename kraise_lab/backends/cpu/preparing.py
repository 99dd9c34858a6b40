"""The transforms that a kernel goes through on its way to a CPU."""

from __future__ import annotations

from dataclasses import replace

from kraise_lab.analysis.facts import Facts
from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.polling import spins
from kraise_lab.analysis.references import referents, written_buffers
from kraise_lab.analysis.searches import searches
from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.ir import Geometry, Op, Program, Region, ops
from kraise_lab.ir.flow import may_meet_elsewhere
from kraise_lab.transforms.bounds import Guarded, accesses_of, bounds_of
from kraise_lab.transforms.counters import rising_counter, with_common_starts, with_steady_counters
from kraise_lab.transforms.interleave import interleave
from kraise_lab.transforms.invariants import without_invariants
from kraise_lab.transforms.orders import orders_as_fences
from kraise_lab.transforms.quotients import by_quotients, stretches
from kraise_lab.transforms.records import drop_records
from kraise_lab.transforms.remembering import LONGEST_ROW, rereads, with_memories
from kraise_lab.transforms.repeated_loads import repeated_loads, with_results_reused, without_repeats


def plan_for(original: Program, facts: Facts, host: Host) -> Plan:
    repeats = repeated_loads(original)
    accesses = [op for op in accesses_of(original) if op not in repeats]
    program = orders_as_fences(drop_records(without_repeats(original, repeats)))
    plan = Plan(program, facts, host, accesses, frozenset(original.buffers))
    if plan.uses(ops.Loop):
        plan = replace(plan, program=with_steady_counters(_with_patience(plan.program)))
    if start := _first_wait(plan):
        program = interleave(plan.program, start)
        scheduler = program.body.ops[-1]
        assert isinstance(scheduler, ops.Loop)
        return replace(plan, program=program, scheduler=scheduler)
    plan = _better(plan, _by_quotients(plan))
    if plan.uses(ops.Loop):
        for improve in (_without_invariants, _with_common_starts, _with_memories):
            plan = _better(plan, improve(plan))
    return _with_gathers_reused(plan)


def _better(plan: Plan, changed: Plan) -> Plan:
    return changed if changed.costs.per_thread <= plan.costs.per_thread else plan


def _with_patience(program: Program) -> Program:
    """A search that leaves its array reads zeros, and must give up."""
    accesses = accesses_of(program)
    reads = {read for found in searches(program, accesses).values() for read in found}
    doubts = dict.fromkeys(bound for bound in bounds_of(program) if accesses[bound.access] in reads)
    return Guarded(program, Geometry((1, 1, 1), (1, 1, 1)), doubts, "count").program if doubts else program


def _first_wait(plan: Plan) -> Op | None:
    """The statement from which threads cannot simply go in step, if there is one."""
    polls = [op for op in plan.operations if isinstance(op, ops.Access) and op.polls]
    waits: set[Op] = spins(graph_of(plan.program), polls) if polls else set()
    if plan.uses(ops.WarpOp):
        waits |= _stragglers(plan, plan.program.body, [])
    return next((op for op in plan.program.body.ops if not waits.isdisjoint(Region([op]).walk())), None)


def _stragglers(plan: Plan, region: Region, splits: list[Op]) -> set[Op]:
    """The warp operations that may have to wait for lanes which went another way."""
    found: set[Op] = set()
    for op in region.ops:
        if isinstance(op, ops.If | ops.Loop):
            within = splits if plan.variation.of(op.condition).is_uniform else [*splits, op]
            found.update(*[_stragglers(plan, inner, within) for inner in op.regions])
        elif isinstance(op, ops.WarpOp) and splits:
            names_those_here = any(isinstance(o, ops.ActiveMask) and o.result is op.mask for o in region.ops)
            if not names_those_here and may_meet_elsewhere(plan.program, op, splits):
                found.add(op)
    return found


def _unchanging_loads(plan: Plan) -> list[ops.Load]:
    refs, unchanging = referents(plan.program), set(plan.unaliased) - written_buffers(plan.program)
    loads = (op for op in plan.operations if isinstance(op, ops.Load) and not op.polls)
    return [load for load in loads if unchanging.issuperset(refs[load.address.ref])]


def _with_gathers_reused(plan: Plan) -> Plan:
    gathers = [load for load in _unchanging_loads(plan) if plan.variation.elements_apart(load) is None]
    program = with_results_reused(plan.program, gathers)
    return plan if program is plan.program else replace(plan, program=program)


def _without_invariants(plan: Plan) -> Plan:
    loops = [op for op in plan.operations if isinstance(op, ops.Loop) and op not in plan.blockwide]
    innermost = [loop for loop in loops if set(loops).isdisjoint([*loop.header.walk(), *loop.body.walk()])]
    program, order = without_invariants(plan.program, innermost, _unchanging_loads(plan))
    if program is plan.program:
        return plan
    return replace(
        plan, program=program, users_accesses=[plan.sources[op] for op in order if op in plan.sources]
    )


def _by_quotients(plan: Plan) -> Plan:
    variation, gang = plan.choices[0], plan.choices[0].gang

    def scatters_a_run(op: ops.Apply) -> bool:
        return variation.of(op.args[0]).step == 1 and variation.of(op.result).step is None

    if plan.goes_by_warps:
        return plan
    chosen = stretches(plan.program.body, plan.ranges, gang.length, scatters_a_run, plan.blockwide)
    return (
        replace(plan, program=by_quotients(plan.program, chosen, gang.order[0], gang.length))
        if chosen
        else plan
    )


def _with_common_starts(plan: Plan) -> Plan:
    variation, gang, loops = plan.variation, plan.variation.gang, []
    for loop in (op for op in plan.operations if isinstance(op, ops.Loop) and op not in plan.blockwide):
        if counter := rising_counter(loop):
            start = loop.initial[loop.params.index(counter)]
            is_safe = start.type.is_signed and plan.ranges.of(start).low - gang.length >= start.type.limits[0]
            if (
                is_safe
                and variation.of(start).step == 1
                and not plan.uses(ops.WarpOp, ops.ActiveMask, ops.Print)
            ):
                loops.append(loop)
    return (
        replace(plan, program=with_common_starts(plan.program, loops, gang.order[0], gang.length))
        if loops
        else plan
    )


def _with_memories(plan: Plan) -> Plan:
    variation, unchanging = plan.variation, set(_unchanging_loads(plan))
    chosen = {
        load: reread
        for load, reread in rereads(plan.program).items()
        if load in unchanging
        and variation.elements_apart(load) is None
        and variation.of(reread.counter).is_uniform
        and reread.counter.type.is_signed
        and plan.ranges.at(load, reread.counter).low >= 0
    }
    lengths = {load: min(plan.ranges.at(load, r.counter).high + 1, LONGEST_ROW) for load, r in chosen.items()}
    program, misses = with_memories(plan.program, chosen, lengths)
    return replace(plan, program=program, rare=frozenset(misses)) if chosen else plan
