"""How everything in a program feeds everything else: through values, control, lanes and memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

from kraise_lab.analysis.references import referents
from kraise_lab.analysis.solver import Contents, Edges, Node
from kraise_lab.ir import ArrayParam, Buffer, Op, Program, Region, Space, Value, ops
from kraise_lab.ir.flow import joins, meeting_kind
from kraise_lab.ir.program import per_program
from kraise_lab.ir.recursion import deep_recursion

Aliases: TypeAlias = frozenset[tuple[int, int]]
"""Pairs of positions of array arguments whose bytes overlap."""


def graph_of(program: Program, aliases: Iterable[tuple[int, int]] = ()) -> Graph:
    return _graph_of(program, frozenset(aliases))


@per_program
def _graph_of(program: Program, aliases: Aliases) -> Graph:
    return Graph(program, aliases)


def steering_operands(op: Op) -> Sequence[Value]:
    """Those that decide where it goes, or whether it faults, and not only what it computes."""
    if isinstance(op, ops.Apply):
        return op.args[1:] if op.may_divide_by_zero else ()
    if isinstance(op, ops.Access):
        return op.address.operands
    if isinstance(op, ops.If | ops.Loop | ops.Assert):
        return (op.condition,)
    if isinstance(op, ops.Shuffle):
        return op.mask, op.lane, op.width
    return (op.mask,) if isinstance(op, ops.WarpOp) else ()


class Graph(Edges):
    """A buffer is taken as a whole, and buffers that overlap as one."""

    def __init__(self, program: Program, aliases: Aliases) -> None:
        super().__init__()
        self.ops = list(program.body.walk())
        self.definitions = {value: op for op in self.ops for value in op.results}
        self.regions: dict[Op, Region] = {}
        """The one that each operation stands in."""
        refs = referents(program)
        self.targets = {op: refs.get(op.address.ref, ()) for op in self.ops if isinstance(op, ops.Access)}
        self.memories = _memories(program, aliases)
        """For each buffer, the one that stands for all that it overlaps."""
        self._contents: dict[Buffer, Node] = {buffer: buffer for buffer in program.buffers}
        for buffer, memory in self.memories.items():
            if buffer is not memory and self.ops:
                self._replace(memory, both := Contents(), self.ops[0])
                self.connect((buffer,), (both,), "memory", self.ops[0])
        with deep_recursion():
            self._region(program.body, None)
        self._later_writes(program.body)
        self._distant_lanes()

    def _region(self, region: Region, control: Op | None) -> None:
        for op in region.ops:
            self.regions[op] = region
            if control:
                self.connect((control,), (op,), "control", op)
            if isinstance(op, ops.Loop):
                self._loop(op)
                continue
            self.connect(_varying(steering_operands(op)), (op,), "steers", op)
            if isinstance(op, ops.PURE):
                self.connect(_varying(op.operands), op.results, "operand", op)
                continue
            for arm in op.regions:
                self._region(arm, op)
            self.connect((op,), op.results, "effect", op)
            if isinstance(op, ops.If):
                self._join(op, joins(op))
            elif isinstance(op, ops.Access):
                self._access(op)
            elif op.results:
                given = op.operands[1:2] if isinstance(op, ops.WarpOp) else op.operands
                self.connect(_varying(given), op.results, "exchange", op)

    def _join(self, op: ops.If | ops.Loop, copies: Iterable[tuple[Value, Sequence[Value]]]) -> None:
        for target, sources in copies:
            self.connect(sources, (target,), "copy", op)
            self.connect(_varying([op.condition]), (target,), "choice", op)

    def _loop(self, op: ops.Loop) -> None:
        for param, first in zip(op.params, op.initial, strict=True):
            self.connect((first,), (param,), "copy", op)
        writes = (inner for inner in Region([op]).walk() if isinstance(inner, ops.Store | ops.Atomic))
        tops = {memory: Contents() for write in writes for memory in self._touched(write)}
        for memory, top in tops.items():
            self._replace(memory, top, op)
        self._region(op.header, op)
        self.connect(_varying([op.condition]), (op,), "steers", op)
        self._region(op.body, op)
        for memory, top in tops.items():
            self.connect((self._contents[memory],), (top,), "memory", op)
        self._join(op, zip(op.params, zip(op.body.yields), strict=True))
        self._join(op, zip(op.results, zip(op.exits), strict=True))
        self.connect((op,), op.results, "effect", op)

    def _touched(self, op: ops.Access) -> Iterable[Buffer]:
        return dict.fromkeys(self.memories[buffer] for buffer in self.targets[op])

    def _replace(self, memory: Buffer, contents: Contents, op: Op) -> None:
        self.connect((self._contents[memory],), (contents,), "memory", op)
        self._contents[memory] = contents

    def _access(self, op: ops.Access) -> None:
        for memory in self._touched(op):
            self.connect((self._contents[memory],), op.results, "memory", op)
            if not isinstance(op, ops.Load):
                self._replace(memory, after := Contents(), op)
                self.connect(_varying(op.operands[len(op.address.operands) :]), (after,), "memory", op)
                self.connect((op,), (after,), "effect", op)

    def _later_writes(self, body: Region) -> None:
        """A read can see a write that stands below it in the source, if another thread got there first.

        That is a race, unless the two threads have a way to meet from different places.
        """
        ordered = any(map(ops.orders_memory, self.ops))
        syncs = (op for op in self.ops if isinstance(op, ops.WarpSync | ops.GridSync))
        meet = ordered or any(self.regions[op] is not body for op in syncs)
        polled = {m for op in self.targets if op.volatile or op.is_atomic for m in self._touched(op)}
        for op in self.targets:
            for memory in self._touched(op):
                if memory.space is not Space.LOCAL and (last := self._contents[memory]) is not memory:
                    self.connect((last,), op.results, "memory" if meet or memory in polled else "race", op)
                    if ordered and isinstance(op, ops.Atomic) and op.compare:
                        # Only a swap that succeeds releases.
                        self.connect((last, op.compare), (op,), "steers", op)

    def _distant_lanes(self) -> None:
        """Lanes that went different ways can exchange values through different operations of one kind."""
        kinds: dict[Hashable, list[ops.WarpOp]] = defaultdict(list)
        for op in self.ops:
            if isinstance(op, ops.WarpOp) and op.results:
                kinds[meeting_kind(op)].append(op)
        for alike in kinds.values():
            passing = Contents()
            for op in alike if len({self.regions[op] for op in alike}) > 1 else ():
                self.connect(_varying(op.operands[1:2]), (passing,), "exchange", op)
                self.connect((passing,), op.results, "exchange", op)


def _varying(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if value.constant is None]


def _memories(program: Program, aliases: Aliases) -> dict[Buffer, Buffer]:
    memory = {buffer: buffer for buffer in program.buffers}
    for pair in aliases:
        a, b = (memory[p.buffer] for n in pair if isinstance(p := program.params[n], ArrayParam))
        memory = {buffer: a if own is b else own for buffer, own in memory.items()}
    return memory
