"""An estimate of the registers that a thread needs, for when there is no compiler to ask."""

from __future__ import annotations

from collections.abc import Container, Iterable

from kraise_lab.analysis.graph import graph_of
from kraise_lab.hardware.gpus import MAX_REGISTERS_PER_THREAD, declared_buffers
from kraise_lab.ir import Op, Program, Region, Space, Type, Value, ops

# Fitted to ptxas on the sample kernels.
_BASE = 9
_UNROLLED_LOADS = 12
_LARGEST_REGISTER_ARRAY = 512


def estimate_registers(program: Program) -> int:
    """The most values that are live at once, plus small local arrays and what unrolling keeps in flight."""
    graph = graph_of(program)
    # What comes from the arguments and the launch alone stays in constant memory or uniform registers.
    own = [op for op in graph.ops if not isinstance(op, ops.PURE) or _is_thread_index(op)]
    carried = [param for op in own if isinstance(op, ops.Loop) for param in op.params]
    pressure = _Pressure(graph.reach([*carried, *(value for op in own for value in op.results)], {"operand"}))
    pressure.live_before(program.body, set())
    sizes = (buffer.nbytes or 0 for buffer in declared_buffers(program, Space.LOCAL))
    arrays = sum(size // 4 for size in sizes if size <= _LARGEST_REGISTER_ARRAY)
    unrolled = any(_overlaps_loads(op) for op in graph.ops if isinstance(op, ops.Loop))
    return min(_BASE + pressure.peak + arrays + _UNROLLED_LOADS * unrolled, MAX_REGISTERS_PER_THREAD)


def _is_thread_index(op: Op) -> bool:
    return isinstance(op, ops.Coordinate) and op.kind == "thread"


def _overlaps_loads(loop: ops.Loop) -> bool:
    """A compiler unrolls such a loop and starts its loads early, each into a register of its own."""
    body = loop.body.ops
    in_order = any(isinstance(op, ops.Barrier | ops.Atomic | ops.Store) for op in body)
    return not in_order and any(isinstance(op, ops.Load) for op in body)


class _Pressure:
    def __init__(self, varying: Container[object]) -> None:
        self.varying = varying
        self.peak = 0

    def held(self, values: Iterable[Value]) -> set[Value]:
        return {
            value for value in values if value in self.varying and value.type not in (Type.BOOL, Type.REF)
        }

    def live_before(self, region: Region, after: set[Value]) -> set[Value]:
        live = after | self.held(region.yields)
        for op in reversed(region.ops):
            # A 64-bit integer is nearly always an index that the compiler narrows.
            self.peak = max(self.peak, len(live) + sum(value.type is Type.F64 for value in live))
            live.difference_update(op.results)
            if isinstance(op, ops.Loop):
                live |= self.held(_taken_from_outside(op))
                self.live_before(op.header, self.live_before(op.body, live))
            elif op.regions:
                live = set().union(*(self.live_before(inner, live) for inner in op.regions))
            live |= self.held(op.operands)
        return live


def _taken_from_outside(loop: ops.Loop) -> set[Value]:
    """These stay live on every trip."""
    used, defined = {*loop.header.yields, *loop.body.yields}, set(loop.params)
    for op in (*loop.header.walk(), *loop.body.walk()):
        used.update(op.operands, *(inner.yields for inner in op.regions))
        defined.update(op.results, op.params if isinstance(op, ops.Loop) else ())
    return used - defined
