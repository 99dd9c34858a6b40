"""Kernels whose threads do little but take turns at one element. More cores only pass its line around."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.analysis.references import referents
from kraise_lab.backends.cpu.costs import length_of
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.ir import Op, Region, Space, ops
from kraise_lab.ir.flow import free_values

_WORK_OF_A_TURN = 200
"""The operations that a core does in the time that a line takes to come from another."""


def is_crowded(plan: Plan) -> bool:
    if plan.blockwide or plan.uses(ops.WarpOp) or not plan.uses(ops.Atomic):
        return False
    body = plan.program.body
    return _takes_a_turn(plan, body, False) and _work(plan, body, False) <= _WORK_OF_A_TURN


def _takes_a_turn(plan: Plan, region: Region, is_alone: bool) -> bool:
    """Whether a thread does so here by itself, whatever its data."""
    for op in region.ops:
        if isinstance(op, ops.Atomic) and (is_alone or op.kind == "cas") and _is_at_one_place(plan, op):
            return True
        alone = is_alone or op in plan.costs.lane_by_lane
        if any(_takes_a_turn(plan, inner, alone) for inner in _entered(plan, op)):
            return True
    return False


def _is_at_one_place(plan: Plan, op: ops.Atomic) -> bool:
    buffers, address = referents(plan.program)[op.address.ref], op.address
    is_common = all(buffer.space is Space.GLOBAL and buffer not in plan.totals for buffer in buffers)
    parts = (address.offset, *(subscript.index for subscript in address.subscripts))
    return is_common and all(plan.variation.known(part) is not None for part in parts)


def _entered(plan: Plan, op: Op) -> Sequence[Region]:
    """Those of its regions that no datum keeps a thread from. A ticket is none: there is work for it."""
    if not isinstance(op, ops.Loop):
        return op.regions if isinstance(op, ops.If) and op.condition not in plan.costs.from_data else ()
    firsts = dict(zip(op.params, op.initial, strict=True))
    tested = (
        firsts.get(value, value) for value in (*free_values(op.header.ops), *firsts.keys() & {op.condition})
    )
    data = (value for value in tested if value in plan.costs.from_data)
    is_free = all(isinstance(plan.definitions.get(value), ops.Atomic) for value in data)
    return op.regions if is_free else [op.header]


def _work(plan: Plan, region: Region, is_alone: bool) -> float:
    """The most between one turn and the next."""
    total: float = 0
    for op in region.ops:
        alone = is_alone or op in plan.costs.lane_by_lane
        inside = sum(_work(plan, inner, alone) for inner in op.regions)
        if isinstance(op, ops.Loop) and not any(_takes_a_turn(plan, inner, alone) for inner in op.regions):
            inside = inside and inside * plan.trips.most(op)
        total += length_of(op) + inside
    return total
