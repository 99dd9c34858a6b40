"""Who touches which memory, and who can wait for whom. The simulator and its observers both ask."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from kraise_lab.analysis.dependence import Dependence
from kraise_lab.analysis.graph import Aliases, graph_of
from kraise_lab.analysis.loops import Relevance, relevance
from kraise_lab.analysis.offsets import offset_arithmetic
from kraise_lab.analysis.polling import Purpose, heeded, purposes
from kraise_lab.ir import Buffer, Op, Program, Region, Value, ops
from kraise_lab.ir.flow import observes_others, used_values
from kraise_lab.ir.program import per_program


def survey_of(program: Program, aliases: Iterable[tuple[int, int]] = ()) -> Survey:
    return _survey_of(program, frozenset(aliases))


@per_program
def _survey_of(program: Program, aliases: Aliases) -> Survey:
    return Survey(program, aliases)


class Survey:
    def __init__(self, program: Program, aliases: Aliases) -> None:
        self.graph = graph_of(program, aliases)
        self.ops, self.targets = self.graph.ops, self.graph.targets
        self.used = used_values(program)
        self.accesses: dict[Buffer, list[ops.Access]] = {buffer: [] for buffer in program.buffers}
        for access, buffers in self.targets.items():
            for buffer in buffers:
                self.accesses[buffer].append(access)
        self.polls = {op for op in self.targets if observes_others(op, self.used)}
        """The atomic and volatile reads through which a thread can learn what others do."""
        loops = [op for op in self.ops if isinstance(op, ops.Loop)] if self.polls else []
        self.polling_loops = [loop for loop in loops if not self.polls.isdisjoint(Region([loop]).walk())]
        self.orders_memory = any(map(ops.orders_memory, self.ops))
        self._relevance: dict[ops.Loop, Relevance] = {}
        self._steering: dict[frozenset[Value], bool] = {}

    @cached_property
    def purposes(self) -> dict[ops.Access, Purpose]:
        return purposes(self.graph, self.polls)

    @cached_property
    def offset_arithmetic(self) -> frozenset[Op]:
        return offset_arithmetic(self.graph)

    @cached_property
    def heeded(self) -> frozenset[ops.Access]:
        return heeded(self.graph, self.polls)

    @cached_property
    def alignments(self) -> dict[ops.Access, tuple[int, int]]:
        """What each address must be a multiple of, once so many bytes are taken off it.

        A compiler may join the loads, or the stores, of several members of an aligned struct into one.
        """
        members: dict[object, set[int]] = defaultdict(set)
        kinds = {
            op: (type(op), self.targets[op], found[0]) for op in self.targets if (found := op.address.aligned)
        }
        for op, kind in kinds.items():
            members[kind].add((op.address.aligned or (0, 0))[1])
        joined = {
            op for op, kind in kinds.items() if len(members[kind]) > 1 and not (op.is_atomic or op.volatile)
        }
        return {op: (op in joined and op.address.aligned) or (op.alignment, 0) for op in self.targets}

    @cached_property
    def position(self) -> dict[Op, int]:
        return {op: number for number, op in enumerate(self.ops)}

    def touching(self, buffer: Buffer) -> list[ops.Access]:
        """The accesses to a buffer, and to those that it overlaps."""
        memories = self.graph.memories
        return [
            op for other in memories if memories[other] is memories[buffer] for op in self.accesses[other]
        ]

    def neighbours(self, op: ops.Access) -> list[ops.Access]:
        """The accesses that may touch the same memory as this one, which is among them."""
        return [other for buffer in self.targets[op] for other in self.touching(buffer)]

    def relevance(self, loop: ops.Loop) -> Relevance:
        if loop not in self._relevance:
            self._relevance[loop] = relevance(self.graph, loop, self._may_change, self._may_steer)
        return self._relevance[loop]

    def _may_change(self, read: ops.Access) -> bool:
        return read.is_atomic or any(not isinstance(other, ops.Load) for other in self.neighbours(read))

    def _may_steer(self, write: ops.Access) -> bool:
        """Whether what it writes can decide a branch or an address of any thread."""
        seen = frozenset(value for op in self.neighbours(write) for value in op.results) & self.used
        if seen not in self._steering:
            self._steering[seen] = Dependence(self.graph, seen).steers_anything()
        return self._steering[seen]
