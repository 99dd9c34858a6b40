"""Which scalar arguments a launch must be checked again for, and which are worth compiling in."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from kraise_lab.analysis.graph import Aliases, Graph, graph_of, steering_operands
from kraise_lab.analysis.solver import Edge, Node, Way
from kraise_lab.ir import ArrayParam, Program, ScalarParam, Space, Value, ops
from kraise_lab.ir.program import per_program

_DATA: frozenset[Way] = frozenset({"copy", "operand", "exchange", "memory"})
# Not "race": a race is found whatever value it carries.
_INFLUENCE: frozenset[Way] = _DATA | {"steers", "control", "effect"}


@dataclass(frozen=True)
class Steering:
    """Positions of scalar parameters."""

    checked: frozenset[int]
    """A new value can change the check's verdict."""
    compiled: frozenset[int]
    """Those of them with an integer that leads straight to an address, a branch or a warp's lanes."""
    fields: frozenset[Value]
    """The scalars within them that are the reason, since a struct may hold others too."""


def steering(
    program: Program, aliases: Iterable[tuple[int, int]] = (), unwritten: Iterable[int] = ()
) -> Steering:
    """``checked`` depends on the launch, and ``compiled`` does not. Answers are kept, so asking is cheap.

    ``aliases`` are pairs of positions of arrays that overlap: a scalar stored in one can be read from the
    other. ``unwritten`` are the positions of arrays that nothing has written.
    """
    return _steering(program, frozenset(aliases), frozenset(unwritten))


@per_program
def _steering(program: Program, aliases: Aliases, unwritten: frozenset[int]) -> Steering:
    scalars = {n: param for n, param in enumerate(program.params) if isinstance(param, ScalarParam)}
    positions = {value: n for n, param in scalars.items() for _, value in param.fields}
    if not positions:
        return Steering(frozenset(), frozenset(), frozenset())
    graph = graph_of(program, aliases)
    undefined = graph.reach(_undefined_at_first(program, graph, unwritten), _DATA)
    deciding = graph.reach(_verdicts(graph, undefined), _INFLUENCE, backward=True)
    shaping = graph.reach(_shapes(graph), {"copy", "operand"}, _carries_integer, backward=True)
    compiled = {value for value in positions if value in shaping}
    checked = compiled.union(value for value in positions if value in deciding)
    return Steering(
        frozenset(positions[value] for value in checked),
        frozenset(positions[value] for value in compiled),
        frozenset(checked),
    )


def _undefined_at_first(program: Program, graph: Graph, unwritten: Collection[int]) -> Iterator[Node]:
    yield from (buffer for buffer in program.buffers if buffer.space in (Space.SHARED, Space.LOCAL))
    yield from (param.buffer for n in unwritten if isinstance(param := program.params[n], ArrayParam))
    yield from (op.result for op in graph.ops if isinstance(op, ops.Undefined | ops.Shuffle))


def _verdicts(graph: Graph, undefined: Collection[Node]) -> Iterator[Node]:
    """All that the checker judges. A choice between plain values matters only if one may be undefined."""
    for op in graph.ops:
        if isinstance(op, ops.If):
            if any(value in undefined for value in (op.condition, *op.results)):
                yield op
        elif not isinstance(op, ops.Apply):
            if not isinstance(op, (*ops.PURE, *ops.RECORDS)):
                yield op
        elif op.may_divide_by_zero:
            yield op
        elif op.intrinsic == "select" and op.result in undefined:
            yield op.args[0]
        elif op.intrinsic in ("and", "or") and op.result in undefined:
            yield from op.args


def _shapes(graph: Graph) -> Iterator[Value]:
    for op in graph.ops:
        chooses = isinstance(op, ops.Apply) and op.intrinsic == "select"
        if not isinstance(op, ops.Assert):
            yield from op.operands[:1] if chooses else steering_operands(op)


def _carries_integer(edge: Edge) -> bool:
    return isinstance(edge.source, Value) and not edge.source.type.is_float
