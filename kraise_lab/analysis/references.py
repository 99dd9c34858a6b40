"""Which buffers each ref may stand for, and so which a program may write."""

from __future__ import annotations

import operator
from collections.abc import Mapping

from kraise_lab.analysis.solver import Edges, Node
from kraise_lab.ir import ArrayParam, Buffer, Program, Type, Value, ops
from kraise_lab.ir.flow import joins
from kraise_lab.ir.program import per_program


@per_program
def referents(program: Program) -> Mapping[Value, tuple[Buffer, ...]]:
    """For each ref, the buffers that it may refer to, in the order of ``program.buffers``."""
    edges, numbers = Edges(), {buffer: number for number, buffer in enumerate(program.buffers)}
    found: dict[Node, frozenset[int]] = {}
    for op in program.body.walk():
        if isinstance(op, ops.Reference):
            found[op.result] = frozenset([numbers[op.buffer]] if op.buffer else [])
            continue
        for target, sources in joins(op) if op.regions else [(result, None) for result in op.results]:
            if target.type is Type.REF:
                found[target] = frozenset()
                edges.connect(sources or op.operands, [target], "copy", op)
    return {
        ref: tuple(program.buffers[number] for number in sorted(buffers))
        for ref, buffers in edges.solve(found, {"copy"}, operator.or_).items()
        if isinstance(ref, Value)
    }


def written_buffers(program: Program) -> set[Buffer]:
    targets = referents(program)
    writes = (op for op in program.body.walk() if isinstance(op, ops.Store | ops.Atomic))
    return {buffer for op in writes for buffer in targets[op.address.ref]}


@per_program
def written_params(program: Program) -> tuple[int, ...]:
    """The positions of the array parameters that the source may write, whatever the sizes."""
    return _positions(program, written_buffers(program))


@per_program
def read_params(program: Program) -> tuple[int, ...]:
    """The positions of the array parameters whose contents the source may use. An atomic does."""
    targets = referents(program)
    reads = (op for op in program.body.walk() if isinstance(op, ops.Load | ops.Atomic))
    return _positions(program, {buffer for op in reads for buffer in targets[op.address.ref]})


def _positions(program: Program, buffers: set[Buffer]) -> tuple[int, ...]:
    return tuple(
        position
        for position, param in enumerate(program.params)
        if isinstance(param, ArrayParam) and param.buffer in buffers
    )
