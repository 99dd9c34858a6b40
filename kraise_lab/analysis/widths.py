"""Which 64-bit integers are only ever used for their low 32 bits."""

from __future__ import annotations

from collections.abc import Collection

from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.solver import ARITHMETIC, Edge, Node
from kraise_lab.ir import Op, Program, ops

_LOW_BITS_FROM_LOW_BITS = frozenset({"add", "sub", "mul", "neg", "not", "and", "or", "xor", "select", "cast"})


def needing_high_bits(program: Program) -> Collection[Node]:
    graph = graph_of(program)
    whole = (value for op in graph.ops if not op.regions and not _is_modular(op) for value in op.operands)
    return graph.reach(whole, ARITHMETIC, _passes_high_bits, backward=True)


def _is_modular(op: Op) -> bool:
    passes = isinstance(op, ops.Read) or (
        isinstance(op, ops.Apply) and op.intrinsic in _LOW_BITS_FROM_LOW_BITS
    )
    return passes and op.result.type.is_integer


def _passes_high_bits(edge: Edge) -> bool:
    return edge.way == "copy" or edge.op.result.type.bits == 64
