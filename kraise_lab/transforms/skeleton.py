"""Strips a kernel down to who writes where."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.solver import Way
from kraise_lab.ir import Buffer, Builder, Op, Program, Value, ops
from kraise_lab.ir.program import per_program
from kraise_lab.ir.simplify import constant
from kraise_lab.transforms.rewriting import rewrite


@per_program
def skeleton(
    program: Program, written: frozenset[Buffer], aliases: frozenset[tuple[int, int]]
) -> Program | None:
    """Its threads write the same elements of these buffers, but not the same values, and nothing else.

    There is none if what some thread writes can decide where one does, or if nothing can go.
    """
    graph = graph_of(program, aliases)
    writes = [
        op for op, buffers in graph.targets.items() if not isinstance(op, ops.Load) and written & {*buffers}
    ]
    needed = graph.reach(writes, get_args(Way), backward=True)
    kept = {op for op in graph.ops if op in needed or any(result in needed for result in op.results)}
    changing = {
        graph.memories[b] for op, bs in graph.targets.items() if not isinstance(op, ops.Load) for b in bs
    }
    for op in kept:
        if isinstance(op, ops.Access) and any(result in needed for result in op.results):
            if any(graph.memories[buffer] in changing for buffer in graph.targets[op]):
                return None
        elif getattr(op, "compare", None) or not isinstance(op, (*ops.PURE, ops.If, ops.Loop, ops.Access)):
            return None

    def zeros(op: Op, b: Builder) -> Sequence[Value]:
        return [constant(0, result.type) for result in op.results]

    # Never the program itself, which its own answer would keep alive.
    dropped = [op for op in graph.ops if op not in kept]
    return rewrite(program, dropped, zeros) if dropped else None
