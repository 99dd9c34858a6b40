"""What a GPU's compiler would make of a kernel's loops: which it unrolls, and what it moves out of them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from kraise_lab.analysis.counting import counted_loops
from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.solver import ARITHMETIC, Node
from kraise_lab.ir import Buffer, Op, Program, Region, Space, Value, ops

_MOST_UNROLLED_TRIPS, _MOST_UNROLLED_OPERATIONS = 64, 4000
_PARTIAL_UNROLLING = 4
_AFFINE = ("add", "sub", "neg", "cast", "mul", "shl")

Loops = frozenset[ops.Loop]


class Loopwork:
    def __init__(
        self, program: Program, trips: Callable[[ops.Loop], float], inputs: Collection[Buffer]
    ) -> None:
        """``trips`` says how often a loop was seen to repeat. It knows that no write changes ``inputs``."""
        self.graph, self.trips, self._inputs = graph_of(program), trips, inputs
        self._counted = counted_loops(program)
        self.around: dict[Op, tuple[Op, ...]] = {}
        """The branches and loops that each operation stands in, innermost first."""
        self.users: dict[Value, list[Op]] = defaultdict(list)
        self._nest(program.body, ())
        loops = [op for op in self.graph.ops if isinstance(op, ops.Loop)]
        self._unknown = self._not_constant(program, ())
        self.unrolled = {
            loop for loop in loops if loop.condition not in self._unknown and self._is_short(loop)
        }
        self._unknown = self._not_constant(program, [loop for loop in loops if loop not in self.unrolled])
        self._unrollings = {loop: self._unrolling(loop) for loop in loops}
        self.in_registers = {buffer for buffer in program.buffers if buffer.space is Space.LOCAL}
        """The local arrays whose every index is a constant."""
        for op, buffers in self.graph.targets.items():
            if not all(map(self.is_constant, op.address.operands[1:])):
                self.in_registers.difference_update(buffers)
        self._varies: dict[Value, Loops] = defaultdict(frozenset)
        self._bends: dict[Value, Loops] = defaultdict(frozenset)
        """The loops in which a value does more than move by even steps."""
        self._writes = {loop: self._written_in(loop) for loop in loops}
        self._follow(program.body)
        self._addresses = self._only_for_addresses()
        self._shares = {op: self._share(op) for op in self.graph.ops}

    def is_constant(self, value: Value) -> bool:
        return value not in self._unknown

    def reads_input(self, op: Op) -> bool:
        """Whether it is a read that may be moved past any write."""
        if not isinstance(op, ops.Load) or op.polls:
            return False
        return all(buffer in self._inputs for buffer in self.graph.targets[op])

    def counters(self, loop: ops.Loop) -> Collection[Value]:
        return self._counted[loop].counters if loop in self._counted else ()

    def unrolling(self, loop: ops.Loop) -> float:
        """How many trips are laid end to end."""
        return self._unrollings[loop]

    def _unrolling(self, loop: ops.Loop) -> float:
        counting, inside = self._counted.get(loop), list(loop.body.walk())
        if loop in self.unrolled:
            return max(self.trips(loop), 1)
        is_plain = not any(isinstance(op, ops.Loop) and op not in self.unrolled for op in inside)
        if not counting or counting.ends_early or not is_plain or self._size(loop.body) >= 200:
            return 1
        # A step that is not a constant, as in a grid-stride loop, would need a division to count the trips.
        tested = counting.counters.keys() & counting.distance.keys()
        steps = {term for counter in tested for term in counting.counters[counter]} - tested
        return min(max(self.trips(loop), 1), _PARTIAL_UNROLLING) if all(map(self.is_constant, steps)) else 1

    def loop_of(self, op: Op) -> ops.Loop | None:
        return next((outer for outer in self.around[op] if isinstance(outer, ops.Loop)), None)

    def share(self, op: Op) -> float:
        """Of the times that the source runs it, the share that is left."""
        return self._shares[op]

    def _share(self, op: Op) -> float:
        is_load = isinstance(op, ops.Load) and not op.polls
        if not (is_load or isinstance(op, ops.PURE)):
            return 1
        if not is_load and all(map(self.is_constant, op.results)):
            return 0
        changes = (self._bends if op in self._addresses else self._varies)[op.results[0]]
        share = 1.0
        for outer in self.around[op]:
            if not isinstance(outer, ops.Loop):
                if is_load and not self.is_constant(outer.operands[0]):
                    break
            elif outer not in changes:
                share /= max(self.trips(outer), 1)
            elif outer not in self.unrolled:
                break
        loop = self.loop_of(op)
        return share / self.unrolling(loop) if loop and self._only_counts(op, loop) and share == 1 else share

    def moves(self, op: ops.Access) -> Loops:
        """The loops in which its address changes."""
        return self._united(self._varies, op.address.operands)

    def bends(self, op: ops.Access) -> Loops:
        return self._united(self._bends, op.address.operands)

    def walked_loop(self, op: ops.Access) -> ops.Loop | None:
        """An unrolled loop whose trips touch neighbouring elements, which one wide access could serve."""
        for loop in self.moves(op) - self.bends(op):
            if loop in self.around[op] and loop in self._counted and self.unrolling(loop) > 1:
                steps = (self._step(s.index, loop) * (s.stride.constant or 0) for s in op.address.subscripts)
                if sum(steps) * op.address.unit == op.element.size * op.count:
                    return loop
        return None

    def _step(self, value: Value, loop: ops.Loop) -> float:
        """What a trip adds to it. NaN if that is not a constant."""
        op = self.graph.definitions.get(value)
        if loop not in self._varies[value]:
            return 0
        if value in loop.params:
            op = self.graph.definitions.get(loop.body.yields[loop.params.index(value)])
            is_sum = isinstance(op, ops.Apply) and op.intrinsic == "add"
            return float(op.operands[1].constant or math.nan) if op and is_sum else math.nan
        if isinstance(op, ops.Apply) and op.intrinsic in ("add", "cast"):
            return sum(self._step(arg, loop) for arg in op.args)
        if isinstance(op, ops.Apply) and op.intrinsic == "mul" and op.args[1].constant:
            return self._step(op.args[0], loop) * float(op.args[1].constant)
        return math.nan

    def _only_counts(self, op: Op, loop: ops.Loop) -> bool:
        """Whether it steps or tests the loop's counter."""
        steps = [loop.body.yields[loop.params.index(counter)] for counter in self.counters(loop)]
        return op.results[0] in (loop.condition, *steps)

    def _nest(self, region: Region, around: tuple[Op, ...]) -> None:
        for op in region.ops:
            self.around[op] = around
            for value in (*op.operands, *(value for inner in op.regions for value in inner.yields)):
                self.users[value].append(op)
            for inner in op.regions:
                self._nest(inner, (op, *around))

    def _not_constant(self, program: Program, rolled: Iterable[ops.Loop]) -> Collection[Node]:
        seeds = [value for loop in rolled for value in (*loop.params, *loop.results)]
        computed = (ops.Apply, ops.Read, ops.If, ops.Loop, ops.Reference, ops.Undefined)
        seeds += [value for op in self.graph.ops if not isinstance(op, computed) for value in op.results]
        seeds += [value for param in program.params for _, value in getattr(param, "fields", ())]
        return self.graph.reach(seeds, ARITHMETIC | {"choice"})

    def _is_short(self, loop: ops.Loop) -> bool:
        size = self._size(Region([loop]))
        return self.trips(loop) <= _MOST_UNROLLED_TRIPS and size <= _MOST_UNROLLED_OPERATIONS

    def _size(self, region: Region) -> float:
        """Its operations, once the loops of a constant length are written out."""
        size = 0.0
        for op in region.ops:
            is_written_out = isinstance(op, ops.Loop) and op.condition not in self._unknown
            copies = self.trips(op) if isinstance(op, ops.Loop) and is_written_out else 1
            size += 1 + copies * sum(map(self._size, op.regions))
        return size

    def _written_in(self, loop: ops.Loop) -> set[Buffer | Space]:
        """Any two arguments may overlap, and after a barrier any memory may have changed."""
        written: set[Buffer | Space] = set()
        for op in Region([loop]).walk():
            if isinstance(op, ops.Store | ops.Atomic):
                written.update(b.space if b.space is Space.GLOBAL else b for b in self.graph.targets[op])
            elif isinstance(op, ops.Barrier | ops.GridSync | ops.WarpSync | ops.Fence):
                written.update((Space.GLOBAL, Space.SHARED))
        return written

    @staticmethod
    def _united(facts: dict[Value, Loops], values: Iterable[Value]) -> Loops:
        return frozenset().union(*(facts[value] for value in values))

    def _follow(self, region: Region) -> None:
        for op in region.ops:
            every = frozenset(outer for outer in self.around[op] if isinstance(outer, ops.Loop))
            if isinstance(op, ops.Loop):
                counters = self.counters(op)
                for param, first in zip(op.params, op.initial, strict=True):
                    is_own = param in counters or self.is_constant(param)
                    self._varies[param] = (self._varies[first] if is_own else every) | {op}
                    self._bends[param] = self._bends[first] if param in counters else self._varies[param]
            for inner in op.regions:
                self._follow(inner)
            varies = bends = self._united(self._varies, op.operands)
            if isinstance(op, ops.Load) and not op.polls:
                read = {key for buffer in self.graph.targets[op] for key in (buffer, buffer.space)}
                changing = {loop for loop in every if read & self._writes[loop] and not self.reads_input(op)}
                varies = bends = varies | changing
            elif isinstance(op, ops.If):
                varies = bends = varies | self._united(self._varies, (*op.then.yields, *op.otherwise.yields))
            elif not isinstance(op, ops.PURE):
                varies = bends = every
            elif _is_affine(op):
                bends = self._united(self._bends, op.operands)
                if isinstance(op, ops.Apply) and op.intrinsic in ("mul", "shl"):
                    left, right = (self._varies[arg] for arg in op.args)
                    bends |= left & right if op.intrinsic == "mul" else right
            for value in op.results:
                self._varies[value], self._bends[value] = varies, bends

    def _only_for_addresses(self) -> set[Op]:
        found: set[Op] = set()
        for op in reversed(self.graph.ops):
            if _is_affine(op) and all(
                user in found or (isinstance(user, ops.Access) and op.result in user.address.operands)
                for user in self.users[op.result]
            ):
                found.add(op)
        return found


def _is_affine(op: Op) -> bool:
    return (
        isinstance(op, ops.Apply)
        and op.intrinsic in _AFFINE
        and op.args[0].type.is_integer
        and op.result.type.is_integer
    )
