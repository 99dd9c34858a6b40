"""Follows values from the operation that spoilt them: through registers, other lanes and memory.

It sleeps until the simulator tells of an overflow, so a launch that has none pays nothing. A *mark* is zero
for a sound value. Otherwise it numbers a birth, with earlier ones larger, so that the maximum is the first.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from kraise_lab.check.collector import line_of
from kraise_lab.ir import Array, Buffer, Op, Value, ops
from kraise_lab.simulate import Access, Batch, Observer, Setup, Threads
from kraise_lab.simulate.memory import Memory, zeros
from kraise_lab.simulate.values import at, data_of, distinct, spread, take
from kraise_lab.simulate.warps import Exchange

FIRST = (1 << 60) - 1
"""The first mark. The bits above it are the subclass's."""
_MOST_BIRTHS = 1 << 21
"""Threads' worth that are kept before those that nothing refers to are dropped."""
_THREADS_AN_ENTRY = 32


@dataclass(frozen=True, eq=False)
class Birth:
    op: Op
    threads: Threads
    operands: Sequence[Any]
    first: int
    """How many were marked before these threads' values."""


@dataclass(eq=False)
class Harm:
    """The first value of one line that mattered, and the access at which it did."""

    birth: Birth
    position: int
    access: Access
    arrival: int
    """The position of the thread in the access."""
    is_intact: bool = True
    """Whether the value still showed what had happened to it."""
    count: int = 0

    @property
    def operands(self) -> list[Any]:
        return [at(operand, self.position) for operand in self.birth.operands]


class Marks(Observer):
    suspect: Op | None = None
    """The operation under way, if it may give birth."""

    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        self.setup = setup
        self.harms: dict[Hashable, Harm] = {}
        self._registers: dict[Batch, dict[Value, Array]] = {}
        self._memories: dict[Memory, Array] = {}
        self._births: list[Birth] = []
        self._born = self._kept = 0
        self._room = _MOST_BIRTHS

    def watches(self, buffer: Buffer) -> bool:
        return self.follows

    def begin(self, batch: Batch) -> None:
        self._registers[batch] = {}

    def end(self, batch: Batch) -> None:
        del self._registers[batch]
        if not self._registers:
            self.settle()

    def settle(self) -> None:
        """No thread is left that could see a mark."""
        self._memories.clear()
        self._births.clear()
        self._kept = 0

    # What a subclass decides

    def result(self, op: ops.Apply, threads: Threads, values: Mapping[Any, Any], marks: list[Any]) -> Any:
        """The marks of a result, or None. There are ``marks``, or None, for each operand."""
        raise NotImplementedError

    def updated(self, access: Access, given: Array | None) -> None:
        """After an atomic, whose operands have these marks."""

    # Births

    def bear(self, op: Op, threads: Threads, born: Any, operands: Sequence[Any]) -> Array | None:
        positions = spread(born, len(threads)).nonzero()[0]
        if not len(positions):
            return None
        if self._kept > self._room:
            self._sweep()
        kept = [take(data_of(operand), positions) for operand in operands]
        self._births.append(Birth(op, threads[positions], kept, self._born))
        marks = np.zeros(len(threads), np.int64)
        marks[positions] = FIRST - self._born - np.arange(len(positions))
        self._born += len(positions)
        self._kept += len(positions) + _THREADS_AN_ENTRY
        return marks

    def _sweep(self) -> None:
        tables = [*self._memories.values(), *(t for r in self._registers.values() for t in r.values())]
        alive = np.concatenate([[FIRST], *(table[table != 0] & FIRST for table in tables)])
        firsts = np.array([birth.first for birth in self._births])
        numbers = distinct(firsts.searchsorted(FIRST - alive, "right") - 1)
        self._births = [self._births[number] for number in numbers[numbers >= 0]]
        self._kept = sum(len(birth.threads) + _THREADS_AN_ENTRY for birth in self._births)
        self._room = _MOST_BIRTHS + 2 * self._kept

    def blame(self, marks: Array, access: Access, positions: Array, intact: Any = True) -> None:
        """These marks, none of them zero, did harm through the threads at these positions of an access."""
        numbers, firsts = np.unique(FIRST - (marks & FIRST), return_index=True)
        done = 0
        while done < len(numbers):
            birth = self._births[bisect(self._births, numbers[done], key=lambda birth: birth.first) - 1]
            position, arrival = int(numbers[done]) - birth.first, firsts[done]
            harm = Harm(birth, position, access, int(positions[arrival]), bool(at(intact, arrival)))
            known = self.harms.setdefault(key := line_of(birth.op.span), harm)
            if birth.first + position < known.birth.first + known.position:
                harm.count, self.harms[key] = known.count, harm
            end = int(numbers.searchsorted(birth.first + len(birth.threads)))
            self.harms[key].count += end - done
            done = end

    def found(self) -> list[Harm]:
        """The earliest first."""
        self.settle()
        return sorted(self.harms.values(), key=lambda harm: harm.birth.first)

    # Registers

    def marks_of(self, value: Value, threads: Threads) -> Array | None:
        table = self._registers[threads.batch].get(value)
        if table is None:
            return None
        marks = table.take(threads.lanes)
        return marks if marks.any() else None

    def _mark(self, value: Value, threads: Threads, marks: Array | None) -> None:
        registers = self._registers[threads.batch]
        if marks is not None and marks.any():
            if value not in registers:
                registers[value] = np.zeros(len(threads.batch.exists), np.int64)
            registers[value][threads.lanes] = marks
        elif value in registers:
            registers[value][threads.lanes] = 0
            if len(threads) == threads.batch.living:
                del registers[value]

    def compute(self, op: Op, threads: Threads, values: Mapping[Any, Any]) -> None:
        registers = self._registers[threads.batch]
        if op is not self.suspect and registers.keys().isdisjoint((*op.operands, op.results[0])):
            return
        marks = [self.marks_of(value, threads) for value in op.operands]
        if not isinstance(op, ops.Apply):
            own = earliest(marks)
        elif op.intrinsic == "select":
            own = np.where(data_of(values[op.args[0]]), *(0 if m is None else m for m in marks[1:]))
            own = own if own.ndim else None
        else:
            own = self.result(op, threads, values, marks)
        self.suspect = None
        self._mark(op.result, threads, own)

    def copy(
        self, op: ops.If | ops.Loop, threads: Threads, targets: Sequence[Value], sources: Sequence[Value]
    ) -> None:
        if self._registers[threads.batch]:
            for target, marks in zip(targets, [self.marks_of(v, threads) for v in sources], strict=True):
                self._mark(target, threads, marks)

    def exchange(self, parties: Sequence[Exchange]) -> None:
        if not self.follows or not isinstance(parties[0].op, ops.Shuffle):
            return
        offered = None
        for party in parties:
            if (marks := self.marks_of(party.op.operands[1], party.threads)) is not None:
                offered = np.zeros(len(party.threads.batch.exists), np.int64) if offered is None else offered
                offered[party.threads.lanes] = marks
        for party in parties:
            got = None
            if offered is not None:
                positions, givers = party.links(np.arange(len(party.threads)))
                got = np.zeros(len(party.threads), np.int64)
                got[positions] = offered[givers]
            self._mark(party.op.result, party.threads, got)

    # Memory

    def access(self, access: Access) -> None:
        op, threads = access.op, access.threads
        for number, result in enumerate(op.results):
            self._mark(result, threads, self.held(access, number))
        if isinstance(op, ops.Store):
            for number, value in enumerate(op.values):
                self.write(access, self.marks_of(value, threads), number)
        elif isinstance(op, ops.Atomic):
            self.updated(access, self.marks_of(op.value, threads))

    def held(self, access: Access, number: int = 0) -> Array | None:
        """For each thread, the mark of one of the elements that it touches."""
        if (table := self._memories.get(access.memory)) is None:
            return None
        marks = table.take(access.memory.cells(access.index + number, access.op.element.size))
        return marks if len(marks) == len(access.index) else marks.reshape(len(access.index), -1).max(1)

    def write(self, access: Access, marks: Array | None, number: int = 0) -> None:
        memory = access.memory
        if marks is not None and memory not in self._memories:
            self._memories[memory] = zeros(memory.size, np.int64, True)
        if memory in self._memories:
            cells = memory.cells(access.index + number, access.op.element.size)
            self._memories[memory][cells] = 0 if marks is None else marks.repeat(len(cells) // len(marks))


def earliest(marks: Sequence[Array | None]) -> Array | None:
    found = [each for each in marks if each is not None]
    return reduce(np.maximum, found) if found else None
