"""The steps of raising, in order."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kraise_lab.analysis.intervals import Interval, weighted_sum
from kraise_lab.analysis.references import written_buffers
from kraise_lab.ir import Type, source_line
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising.algebra.logic import bounds_given
from kraise_lab.raising.algebra.record import recording
from kraise_lab.raising.algebra.tensors import Input, Tensor
from kraise_lab.raising.passes.forward import forward
from kraise_lab.raising.passes.layout import lay_out
from kraise_lab.raising.passes.schedule import schedule
from kraise_lab.raising.problem import Function, Problem
from kraise_lab.raising.symbolic.loops import KernelEvaluator
from kraise_lab.raising.symbolic.meetings import NeedsInterleaving
from kraise_lab.raising.symbolic.memory import Touch
from kraise_lab.transforms import lower
from kraise_lab.transforms.interleave import interleave


def raise_kernel(problem: Problem) -> Function:
    with deep_recursion():
        function = _evaluate(replace(problem, program=lower(problem.program, is_a_term)))
    function = run_pass(function, lambda roots: forward([], roots, substituting=not problem.general)[1])
    return run_pass(function, lay_out)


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


def _evaluate(problem: Problem) -> Function:
    remarks: list[tuple[int | None, str]] = []
    try:
        evaluator = _run(
            replace(problem, program=interleave(problem.program)) if problem.general else problem,
            problem.general,
        )
    except NeedsInterleaving as need:
        evaluator = _run(replace(problem, program=interleave(problem.program, need.start)), interleaved=True)
        line = source_line(need.cause.span, problem.program)
        remarks.append((line, f"stays general: {need.reason}, so a scheduler runs them in turns, slowly"))
    storage = evaluator.storage
    written = dict.fromkeys(
        view.allocation
        for buffer, view in storage.views.items()
        if buffer in written_buffers(problem.program)
    )
    return Function(
        problem,
        {n: plane.initial for n, plane in storage.arrays.items() if isinstance(plane.initial, Input)},
        evaluator.scalars,
        {allocation: evaluator.memory[storage.arrays[allocation]] for allocation in written},
        list(evaluator.faults.values()),
        evaluator.memory[evaluator.failed],
        remarks + evaluator.remarks,
        evaluator.record,
    )


def _run(problem: Problem, interleaved: bool) -> KernelEvaluator:
    """Memory that is carved into arrays of several types has a tensor for each, unless they overlap."""
    for carve in (not problem.general, False):
        evaluator = KernelEvaluator(problem, carve, interleaved)
        with recording(evaluator.record):
            evaluator.run(problem.program.body)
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
