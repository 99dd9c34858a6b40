"""Findings about where threads go and what they compute: barriers, masks, endless loops and arithmetic."""

from __future__ import annotations

import re

from kraise_lab.analysis.solver import ARITHMETIC
from kraise_lab.check.collector import Cause
from kraise_lab.check.report import Finding, Label
from kraise_lab.check.witness import BarrierWitness, MaskWitness, ValueWitness, Waiting
from kraise_lab.check.words import Words, agreeing, during, iterations_of, listed, several, who
from kraise_lab.errors import Span
from kraise_lab.ir import Op, Region, ops
from kraise_lab.ir.intrinsics import INTRINSICS
from kraise_lab.simulate import faults
from kraise_lab.simulate.threads import lanes_of, unravel

_MAX_PLACES = 4


def _split_label(split: Op | None, primary: bool) -> tuple[Label, ...]:
    if split is None:
        return ()
    loop = isinstance(split, ops.Loop)
    text = "they make different numbers of trips round this loop" if loop else "this condition splits them"
    return (Label(split.span.user, text, primary),)


def _jump_between(branch: Span, barrier: Span) -> str | None:
    lines = range(branch.line, barrier.line + 1) if branch.source == barrier.source else ()
    text = "\n".join(branch.source.line(n)[: barrier.column if n == barrier.line else None] for n in lines)
    found = re.search(r"\b(break|continue|return)\b", text)
    return found[1] if found else None


def barrier(words: Words, cause: Cause, fault: faults.BarrierFault) -> Finding:
    block = int(fault.threads.blocks[0])
    places: dict[tuple[Op, tuple[int, ...]], Waiting] = {}
    for visit in fault.visits:
        iterations = iterations_of(visit.op, visit.threads.trip)
        key = (visit.op, tuple(iteration.number for iteration in iterations))
        ranks = sorted([*visit.threads.ranks.tolist(), *(places[key].ranks if key in places else ())])
        places[key] = Waiting(visit.op.span.user, tuple(ranks), iterations)
    waiting, exited = sorted(places.values(), key=lambda place: place.ranks), tuple(fault.exited.tolist())
    condition = fault.split.span.user if fault.split else None
    witness = BarrierWitness(unravel(block, words.geometry.grid), tuple(waiting), exited, condition)
    labels = tuple(
        Label(
            w.span,
            f"{words.ranks_name(w.ranks)} {agreeing(w.ranks, 'waits', 'wait')} here{during(w.iterations)}",
        )
        for w in waiting[:_MAX_PLACES]
    )
    if len(places) == 1 and not exited:
        return Finding(
            cause.kind,
            f"{words.block_name(block)} waits at a grid sync, and {fault.blocks:,} other "
            f"{'block ends' if fault.blocks == 1 else 'blocks end'} without coming to it",
            "a GPU waits here for every block, and hangs: let every thread reach the grid sync, and "
            "guard only the accesses",
            labels,
            witness,
        )
    if cause.kind == "exit-before-barrier":
        return Finding(
            cause.kind,
            f"{words.ranks_name(exited)} of {words.block_name(block)} {agreeing(exited, 'ends', 'end')} "
            "without coming to a barrier that the others wait at",
            "current GPUs count a thread that has ended as arriving, but older ones may hang, and such a "
            "thread does none of its share of later work: let every thread reach the barrier, and guard "
            "only the "
            "accesses",
            (*labels, *_split_label(fault.split, False)),
            witness,
        )
    if len(places) == 1 and not fault.later:
        return Finding(
            cause.kind,
            f"{words.ranks_name(exited)} of {words.block_name(block)} {agreeing(exited, 'ends', 'end')} "
            "without coming to a grid sync that the others wait at",
            "the other blocks wait for this block's first thread, and a GPU hangs: let every thread reach "
            "the grid sync, and guard only the accesses",
            (*labels, *_split_label(fault.split, True)),
            witness,
        )
    one_barrier = len({tuple(op.span.chain()) for op, _ in places}) == 1
    difference = "one barrier in different iterations" if one_barrier else "different barriers"
    message = f"the threads of {words.block_name(block)} wait at {difference}"
    if fault.later:
        message = (
            f"in {words.block_name(block)}, {words.ranks_name(waiting[0].ranks)} "
            f"{agreeing(waiting[0].ranks, 'waits', 'wait')} at a barrier that others pass by to go on working"
        )
        labels += (Label(fault.later.span.user, "they go on here, without having waited", primary=False),)
    if isinstance(fault.split, ops.Loop):
        hint = (
            "give the loop a condition that is the same for the whole block, and guard the work inside it, "
            "not the barrier, with the thread's own test"
        )
    elif fault.split and (jump := _jump_between(fault.split.span.user, waiting[0].span)):
        hint = (
            f"some threads `{jump}` before they come to the barrier: keep them going, and guard "
            "only their work"
        )
    else:
        hint = "move the barrier out of the branch, so that all threads of the block reach the same one"
    return Finding(
        cause.kind,
        message,
        hint,
        (*labels, *_split_label(fault.split, True)),
        witness,
        notes=(
            "a barrier is for the whole block at once; otherwise a GPU may hang, or let threads through "
            "early",
        ),
    )


def mask(words: Words, cause: Cause, fault: faults.MaskFault) -> Finding:
    site, lanes = words.site(fault.op, fault.threads), lanes_of(fault.lanes)
    witness = MaskWitness(site, fault.problem, fault.mask, lanes)
    if fault.problem == "bad-width":
        return Finding(
            cause.kind,
            f"{who(site)} shuffles with the width {fault.width}, which is not 1, 2, 4, 8, 16 or 32",
            "a shuffle stays inside one warp, and its width cuts that warp into equal parts: leave the width "
            "out for the whole warp, and go through shared memory between warps",
            (Label(site.span, "the result is undefined"),),
            witness,
        )
    calls = f"{who(site)} calls this with the mask {fault.mask:#010x}"
    if fault.problem == "omits-caller":
        return Finding(
            cause.kind,
            f"{calls}, which leaves out its own lane, {lanes[0]}",
            "bit n of the mask stands for lane n of the whole warp, and every caller must be in it: shift "
            "the mask to the lanes of the caller's group",
            (Label(site.span, f"{several('lane', lanes)} {agreeing(lanes, 'is', 'are')} not in the mask"),),
            witness,
        )
    hint = "give all the lanes that a mask names the same mask, at the same call"
    if fault.op.span.source.builtin:
        hint = "every thread of the group has to make this call: move it out of the branch or the loop"
    elif fault.split:
        hint = (
            f"move the call to where the whole warp passes, or work out who will take part with "
            f"{words.spell('ballot')} before they split, and pass that as the mask"
        )
    return Finding(
        cause.kind,
        f"{calls}, but {several('lane', lanes)} of its warp {agreeing(lanes, 'is', 'are')} still running and "
        f"{agreeing(lanes, 'does', 'do')} not take part with that mask",
        hint,
        (Label(site.span, f"waits for {several('lane', lanes)}"), *_split_label(fault.split, False)),
        witness,
    )


def endless(words: Words, cause: Cause, fault: faults.EndlessFault) -> Finding:
    site = words.site(fault.op, fault.threads)
    witness = ValueWitness(site, tuple(value for _, value in fault.state))
    if not isinstance(fault.op, ops.Loop):
        message = f"{site.thread.name} waits here for ever, as every other thread is waiting too"
        hint = "bring all threads to their barriers and warp operations in the same order"
        return Finding(cause.kind, message, hint, (Label(site.span, "never passed"),), witness)
    state = [
        f"{name} = {value:.9g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in fault.state
        if name != "done"
    ]
    labels = [Label(site.span, "this loop never ends")]
    labels += [Label(op.span.user, "this keeps finding the same value") for op in fault.awaited[:2]]
    if fault.awaited:
        why = "it waits for a change in memory, and no thread that can still run makes one"
        hint = (
            "see that the awaited value is written on every path (a lock is released, a flag is set), and "
            "that its writer is not waiting at a barrier for this thread"
        )
    elif not fault.repeats:
        why, hint = _runaway(words, fault, state)
    else:
        why = (
            f"it keeps coming back to {listed(state)}"
            if state
            else "nothing that its condition reads changes"
        )
        hint = (
            "make every trip move towards the end: look for a missing update, or a step that rounds to "
            "nothing"
        )
    message = f"{site.thread.name} never leaves this loop: {why}"
    return Finding(cause.kind, message, hint, tuple(labels), witness)


def _runaway(words: Words, fault: faults.EndlessFault, state: list[str]) -> tuple[str, str]:
    """Why, and a hint."""
    assert isinstance(fault.op, ops.Loop) and fault.threads.trip
    why = "no later trip can meet the condition that ends it"
    why += f" (after {fault.threads.trip.number:,} trips, {listed(state)})" if state else ""
    graph = words.survey.graph
    deciding = graph.reach([fault.op.condition], ARITHMETIC | {"choice"}, backward=True)
    tests = [op for op in Region([fault.op]).walk() if isinstance(op, ops.Apply) and op.result in deciding]
    if any(op.intrinsic in ("eq", "ne") for op in tests):
        return why, "the counter steps over the value that it is compared with: test with `<` or `>` instead"
    unsigned = (op for op in tests if op.intrinsic in ("ge", "le") and not op.args[0].type.is_signed)
    if any(arg.constant == 0 for op in unsigned for arg in op.args):
        return why, "an unsigned number is never below 0, but wraps round: give the counter a signed type"
    return why, ""


def arithmetic(words: Words, cause: Cause, fault: faults.ArithmeticFault) -> Finding:
    op = fault.op
    assert isinstance(op, ops.Apply)
    site, operands = words.site(op, fault.threads), fault.operands
    if fault.problem == "division-by-zero":
        message, text = f"{who(site)} divides the integer {operands[0]} by zero", "the divisor is 0"
        hint = "a GPU raises nothing and carries on with a meaningless value: test the divisor first"
    else:
        symbol, bits = INTRINSICS[op.intrinsic].symbol, op.result.type.bits
        formula = f" {symbol} ".join(map(str, operands)) if symbol else f"the negative of {operands[0]}"
        message, text = (
            f"{who(site)} computes {formula}, which does not fit a signed {bits}-bit integer",
            "overflows",
        )
        wider = "`long long` or `size_t`" if bits == 32 else "a floating-point type"
        hint = (
            f"this is undefined in C++: cast an operand to {wider} first, or use an unsigned type if it "
            "should wrap"
        )
    return Finding(cause.kind, message, hint, (Label(site.span, text),), ValueWitness(site, operands))


def assertion(words: Words, cause: Cause, fault: faults.AssertionFault) -> Finding:
    assert isinstance(fault.op, ops.Assert)
    site = words.site(fault.op, fault.threads)
    message = f"an assertion fails in {site.thread.name}{during(site.iterations)}"
    return Finding(
        cause.kind,
        f"{message}: {fault.op.message}" if fault.op.message else message,
        "",
        (Label(site.span, "this is false"),),
        ValueWitness(site),
    )
