"""The steps of raising, in order."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from kraise_lab.analysis.contributions import in_vain
from kraise_lab.analysis.intervals import Interval, weighted_sum
from kraise_lab.ir import Program, Type, source_line, source_lines
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising.algebra.logic import bounds_given
from kraise_lab.raising.algebra.record import recording
from kraise_lab.raising.algebra.tensors import Tensor
from kraise_lab.raising.passes.forward import forward
from kraise_lab.raising.passes.layout import lay_out
from kraise_lab.raising.passes.schedule import schedule
from kraise_lab.raising.problem import Function, Problem
from kraise_lab.raising.rolling import rolled
from kraise_lab.raising.steps import Pass, Steps
from kraise_lab.raising.symbolic.loops import KernelEvaluator
from kraise_lab.raising.symbolic.meetings import NeedsInterleaving
from kraise_lab.raising.symbolic.memory import Touch
from kraise_lab.transforms import lower
from kraise_lab.transforms.interleave import interleave

if TYPE_CHECKING:
    from kraise_lab.raising.journal import Journal


def raise_kernel(problem: Problem, journal: Journal | None = None) -> Function:
    with deep_recursion():
        program, repeats = rolled(lower(problem.program, is_a_term))
        function = _evaluate(replace(problem, program=program), journal)
    for line in {line for op in repeats for line in source_lines(op.span, program)}:
        function.record.reached |= 1 << line
        function.remarks.append((line, "a repeat of earlier operations, rolled up with them into a loop"))
    watcher = journal.settled if journal else None
    passes: dict[Pass, Callable[[list[Tensor]], list[Tensor]]] = {
        "Forward": lambda roots: forward([], roots, 0, not problem.general, watcher)[1],
        "Lay out": lay_out,
    }
    if journal:
        journal.finished("Evaluate", function)
    for name, step in passes.items():
        function = run_pass(function, step)
        if problem.explained and name == "Forward":
            function.record.waste(in_vain(problem.program, function.record.read))
        if journal:
            journal.finished(name, function)
    return function


def steps_of(problem: Problem) -> Steps:
    """Raises the kernel afresh, writing down the program as it goes."""
    from kraise_lab.raising.journal import Journal

    journal = Journal(problem.program)
    journal.finished("Schedule", scheduled(raise_kernel(replace(problem, explained=True), journal)))
    return Steps(journal.steps)


def scheduled(function: Function) -> Function:
    """Ready to emit. The function that people read stays as it is."""
    own = replace(function, record=function.record.copy())
    return run_pass(own, partial(schedule, limit=function.problem.size_limit))


def run_pass(function: Function, step: Callable[[list[Tensor]], list[Tensor]]) -> Function:
    """Every pass goes through here, where the tests verify what goes in and what comes out."""
    with deep_recursion(), recording(function.record):
        return function.with_roots(step(function.roots))


def is_a_term(name: str, type: Type) -> bool:
    """The composites that XLA has an instruction for, or that the algebra reasons about."""
    in_xla = name in ("clz", "isnan", "isfinite", "round", "rsqrt")
    return in_xla or (name in ("floordiv", "mod", "pow") and type.is_integer)


def _evaluate(problem: Problem, journal: Journal | None) -> Function:
    try:
        program = interleave(problem.program) if problem.general else problem.program
        evaluator = _run(problem, program, journal)
        if not problem.general and (joined := evaluator.joinable_dimensions()):
            evaluator = _run(problem, program, journal, joined=joined)
        return evaluator.function(problem)
    except NeedsInterleaving as need:
        evaluator = _run(problem, interleave(problem.program, need.start), journal, interleaved=True)
        line = source_line(need.cause.span, problem.program)
        remark = f"stays general: {need.reason}, so a scheduler runs them in turns, slowly"
        evaluator.remarks.insert(0, (line, remark))
        return evaluator.function(problem)


def _run(
    problem: Problem,
    program: Program,
    journal: Journal | None,
    interleaved: bool = False,
    joined: Sequence[int] = (),
) -> KernelEvaluator:
    """Memory that is carved into arrays of several types has a tensor for each, unless they overlap."""
    for carve in (not problem.general, False):
        evaluator = KernelEvaluator(
            replace(problem, program=program), carve, interleaved or problem.general, journal, joined
        )
        if journal:
            journal.begin(evaluator, problem)
        with recording(evaluator.record):
            evaluator.run(program.body)
        if not _planes_overlap(evaluator):
            break
    return evaluator


def _planes_overlap(evaluator: KernelEvaluator) -> bool:
    for planes in evaluator.storage.carved:
        touches = {
            (t.place.plane, t.writes, _bytes(t)) for t in evaluator.memory.touches if t.place.plane in planes
        }
        for (a, a_writes, a_bytes), (b, b_writes, b_bytes) in itertools.permutations(touches, 2):
            if (
                a is not b
                and a_writes
                and not b_writes
                and a_bytes[0] <= b_bytes[1]
                and b_bytes[0] <= a_bytes[1]
            ):
                return True
    return False


def _bytes(touch: Touch) -> Interval:
    index = bounds_given(touch.place.guard, touch.place.index)
    size = touch.place.plane.type.size
    return weighted_sum(0, [(size, index), (1, Interval(0, size - 1))])
