"""Cuts short the loops that only compute values, so that a heavy kernel soon shows where it writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.solver import Way
from kraise_lab.ir import Builder, Program, Space, Type, Value, ops
from kraise_lab.transforms.rewriting import rewrite


def abridged(program: Program) -> Program:
    """Such a loop keeps one trip, so that a thread too many still strays as it reads."""
    graph = graph_of(program)
    writes = [
        op
        for op, buffers in graph.targets.items()
        if not isinstance(op, ops.Load) and any(buffer.space is Space.GLOBAL for buffer in buffers)
    ]
    needed = graph.reach(writes, get_args(Way), backward=True)
    return rewrite(program, [op for op in graph.ops if isinstance(op, ops.Loop) and op not in needed], _once)


def _once(loop: ops.Loop, b: Builder) -> Sequence[Value]:
    is_first = Value(Type.BOOL)
    loop.params, loop.initial = (*loop.params, is_first), (*loop.initial, b.constant(True, Type.BOOL))
    with b.inside(loop.header):
        loop.header.yields = (b.apply("and", loop.condition, is_first), *loop.exits)
    loop.body.yields = (*loop.body.yields, b.constant(False, Type.BOOL))
    b.append(loop)
    return loop.results
