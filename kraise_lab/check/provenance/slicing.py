"""Reads a tape backwards. Each method passes the weights of what a step made to what it was made of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from kraise_lab.check.provenance.demands import (
    WEIGHT,
    WHOLE,
    Registers,
    heaviest,
    part_of_operand,
    steering,
)
from kraise_lab.check.provenance.relevance import Relevance
from kraise_lab.ir import Array, Buffer, Op, Value, ops
from kraise_lab.simulate import Access, Batch, Threads
from kraise_lab.simulate.memory import Memory, zeros
from kraise_lab.simulate.values import distinct, run_starts
from kraise_lab.simulate.warps import Exchange


class Cells:
    """The weights of a memory, in cells of ``granule`` bytes."""

    def __init__(self, memory: Memory, granule: int) -> None:
        self.granule = granule
        self.weights = zeros(len(memory.data) // self.granule if memory.written else 0, WEIGHT, True)
        """Only of what can be written: nothing else is looked up."""

    def under(self, index: Array, size: int, part: int) -> Array:
        """A row for each element, of the cells that hold this part of it."""
        if size == self.granule:
            return index[:, None]
        cells: Array = index[:, None] * (size // self.granule) + _cells_of(part, size, self.granule)
        return cells

    def parts(self, size: int) -> list[int]:
        """One for each cell of an element."""
        return [(1 << self.granule) - 1 << byte for byte in range(0, size, self.granule)]


@cache
def _cells_of(part: int, size: int, granule: int) -> Array:
    return np.array([n for n in range(size // granule) if part >> n * granule & (1 << granule) - 1])


class Slicer:
    def __init__(self, relevance: Relevance, target: tuple[Memory, int, int]) -> None:
        """``target`` is the element's memory, first byte and size."""
        self._relevance, self._setup, self._target = relevance, relevance.setup, target
        self._telling, self._loaded, self._packed = relevance.telling, relevance.loaded, relevance.packed
        self._batches: dict[Batch, Registers] = {}
        self._memories: dict[Memory, Cells] = {}
        self.ops: set[Op] = set()
        """Those that computed it."""
        self.writes: list[tuple[Op, Threads]] = []
        """To the element, the latest first."""
        self.reads: dict[Buffer, list[tuple[Array, Array]]] = defaultdict(list)
        """Cells of the arguments, with the weights of those reads."""

    def cells(self, memory: Memory) -> Cells:
        if memory not in self._memories:
            self._memories[memory] = Cells(memory, self._relevance.granule(memory))
        return self._memories[memory]

    def read(self, entries: list[Any]) -> None:
        """It empties the list, so that memory is freed as it goes."""
        batch = None
        while entries:
            method, subject, threads, detail = entries.pop()
            if threads.batch is not batch:
                batch = threads.batch
                self._registers = self._batches.setdefault(batch, Registers(batch))
            method(self, subject, threads.lanes, detail)

    def first_contents(self, buffer: Buffer) -> list[tuple[Array, Array]]:
        """At the start of the tape: bytes of the memory that were read as this array, and their weights."""
        cells, reads = self.cells(self._setup.places[buffer].memory), self.reads[buffer]
        if not len(cells.weights):
            return [(found * cells.granule, weights) for found, weights in reads]
        found = distinct(np.concatenate([found for found, _ in reads]))
        return [(found * cells.granule, cells.weights.take(found))]

    # Registers

    def compute(self, op: Op, lanes: Array, detail: Any) -> None:
        result, registers = op.results[0], self._registers
        if result not in registers.wanted:
            return
        for part, weights in registers.take(result, lanes):
            self._note(op, weights)
            if isinstance(op, ops.Apply) and op.intrinsic == "select":
                self._steer(op.args[:1], lanes, weights)
                for value, chosen in zip(op.args[1:], (detail, ~detail), strict=True):
                    if np.count_nonzero(own := np.where(chosen, weights, 0)):
                        self._give(value, part, lanes, own)
            elif result in self._packed:
                for position, value in self._relevance.sources[op]:
                    needed = (
                        part_of_operand(op, position, part, detail) if isinstance(op, ops.Apply) else part
                    )
                    self._give(value, needed, lanes, weights)
            else:
                for _, value in self._relevance.sources.get(op, ()):
                    registers.give(value, WHOLE, lanes, weights)

    def copy(self, op: ops.If | ops.Loop, lanes: Array, pairs: tuple[Sequence[Value], ...]) -> None:
        registers, (targets, sources) = self._registers, pairs
        taken = [
            (source, part, weights)
            for target, source in zip(targets, sources, strict=True)
            if target in registers.wanted
            for part, weights in registers.take(target, lanes)
        ]
        for source, part, weights in taken:
            self._give(source, part, lanes, weights)
        # The test has not been made yet as a loop is entered.
        if taken and op.condition in self._loaded and sources is not getattr(op, "initial", None):
            self._steer([op.condition], lanes, reduce(np.add, (weights for _, _, weights in taken)))

    def forget(self, op: Op, lanes: Array, _: None) -> None:
        """An access that faulted read nothing."""
        for result in op.results:
            self._registers.take(result, lanes)

    def _give(self, value: Value, part: int, lanes: Array, weights: Array) -> None:
        if part and value.constant is None and value in self._telling:
            is_part = value in self._packed and part != (1 << value.type.size) - 1
            self._registers.give(value, part if is_part else WHOLE, lanes, weights)

    def _steer(self, values: Iterable[Value], lanes: Array, weights: Array) -> None:
        for value in values:
            if value in self._loaded:
                self._registers.give(value, WHOLE, lanes, steering(weights))

    def _note(self, op: Op, weights: Array) -> None:
        if op not in self.ops and np.count_nonzero(weights.real):
            self.ops.add(op)

    def _decide(self, op: Op, lanes: Array, weights: Array) -> None:
        """For an access or an exchange that counts."""
        self._note(op, weights)
        self._steer(self._relevance.deciders(op), lanes, weights)

    # Other threads

    def exchange(self, parties: Sequence[Exchange], lanes: Array, _: None) -> None:
        offered: dict[int, Array] = {}
        for party in parties:
            op, threads = party.op, party.threads
            for part, weights in self._registers.take(op.result, threads.lanes):
                self._decide(op, threads.lanes, weights)
                part = part if isinstance(op, ops.Shuffle) else WHOLE
                positions, givers = party.links(weights.nonzero()[0])
                table = offered.setdefault(part, np.zeros(len(threads.batch.exists), WEIGHT))
                np.add.at(table, givers, weights[positions])
        for party in parties:
            for part, table in offered.items():
                if (weights := table.take(party.threads.lanes)).any():
                    self._give(party.op.operands[1], part, party.threads.lanes, weights)

    def vote(self, votes: Sequence[Exchange], lanes: Array, _: None) -> None:
        blocks = np.zeros(len(votes[0].threads.batch.blocks), WEIGHT)
        for vote in votes:
            for _part, weights in self._registers.take(vote.op.result, vote.threads.lanes):
                self._decide(vote.op, vote.threads.lanes, weights)
                np.add.at(blocks, vote.threads.slots, weights)
        for vote in votes:
            if (weights := blocks.take(vote.threads.slots)).any():
                self._give(vote.op.operands[0], WHOLE, vote.threads.lanes, weights)

    # Memory

    def load(self, access: Access, lanes: Array, _: None) -> None:
        op = access.op
        for number, result in enumerate(op.results):
            for part, weights in self._registers.take(result, lanes):
                self._decide(op, lanes, weights)
                live = weights.nonzero()[0]
                index = access.index.take(live)
                self._want(access, index + number if number else index, part, weights.take(live))

    def _want(self, access: Access, index: Array, part: int, weights: Array) -> None:
        memory, cells = access.memory, self.cells(access.memory)
        rows = cells.under(index, access.op.element.size, part)
        found, weights = rows.ravel(), weights if rows.shape[1] == 1 else weights.repeat(rows.shape[1])
        if memory.written:
            np.add.at(cells.weights, found, weights)
        if access.buffer in self._setup.arrays:
            self.reads[access.buffer].append((found, weights))

    def store(self, access: Access, lanes: Array, _: None) -> None:
        op, cells = access.op, self._memories.get(access.memory)
        if cells is None:
            return
        assert isinstance(op, ops.Store)
        size, counted = op.element.size, []
        for number in reversed(range(op.count)):
            for part in cells.parts(size):
                found = cells.under(access.index + number if number else access.index, size, part)[:, 0]
                weights = cells.weights.take(found)
                live = weights.nonzero()[0]
                if not len(live):
                    continue
                found = found.take(live)
                if len(live) > 1 and not (found[1:] > found[:-1]).all():
                    # Of the threads that write one cell, the last wins.
                    cells.weights[found] = ranks = np.arange(len(live), dtype=np.float32)
                    weights[live[cells.weights.take(found).real != ranks]] = 0
                cells.weights[found] = 0
                counted.append((number, part, weights))
        for number, part, weights in _joined(counted):
            self._decide(op, lanes, weights)
            self._give(op.values[number], part, lanes, weights)
        if counted:
            self._note_writes(access, sum(weights for _, _, weights in counted))

    def atomic(self, access: Access, lanes: Array, _: None) -> None:
        op, index = access.op, access.index
        assert isinstance(op, ops.Atomic)
        cells, part = self.cells(access.memory), WHOLE
        rows = cells.under(index, op.element.size, part)
        left = cells.weights.take(rows[:, 0]) if rows.shape[1] == 1 else heaviest(cells.weights.take(rows))
        found = [weights for _, weights in self._registers.take(op.result, lanes)]
        if not (found or left.any()):
            return
        wrote = np.ones(len(index), np.bool) if access.wrote is None else access.wrote
        replaces = wrote & (op.kind in ("exch", "cas"))
        if found or replaces.any():
            seen = heaviest(np.stack(found, 1)) if found else np.zeros_like(left)
            left, firsts, before = _in_turn(index, left, seen, replaces)
            cells.weights[rows[firsts]] = 0
            live = before.nonzero()[0]
            self._want(access, index[firsts[live]], part, before[live])
            self._decide(op, lanes, seen)
        if (weights := left if access.wrote is None else np.where(wrote, left, 0)).any():
            self._decide(op, lanes, weights)
            self._give(op.value, part, lanes, weights)
            self._steer(filter(None, [op.compare]), lanes, weights)
            self._note_writes(access, weights)

    def _note_writes(self, access: Access, weights: Any) -> None:
        memory, byte, size = self._target
        if access.memory is memory:
            offsets = access.offsets
            hits = ((offsets < byte + size) & (offsets > byte - access.width) & (weights.real > 0)).nonzero()
            if len(hits[0]):
                self.writes.append((access.op, access.threads[hits[0]]))


def _joined(counted: list[tuple[int, int, Array]]) -> list[tuple[int, int, Array]]:
    """A value whose cells all weigh the same is passed on whole, or a sum would count once for each."""
    joined: list[tuple[int, int, Array]] = []
    for number, part, weights in counted:
        if joined and joined[-1][0] == number and np.array_equal(joined[-1][2], weights):
            part |= joined.pop()[1]
        joined.append((number, part, weights))
    return joined


def _in_turn(index: Array, final: Array, seen: Array, replaces: Array) -> tuple[Array, Array, Array]:
    """Threads update elements one after another. ``seen`` weighs what each found, and ``final`` its element.

    Gives the weight of what each left; and each element's first thread, with the weight of what that found.
    """
    order = index.argsort(kind="stable")
    starts = run_starts(index[order])
    is_last = np.zeros(len(index), np.bool)
    is_last[starts - 1] = True
    seen, keeps = seen[order], ~replaces[order]
    left = np.where(is_last, final[order], np.roll(seen, -1))
    # A scan in doubling steps, as differences of running sums would lose small weights after large ones.
    linked, step = ~is_last & np.roll(keeps, -1), 1
    while linked.any():
        left = left + np.where(linked, np.roll(left, -step), 0)
        linked, step = linked & np.roll(linked, -step), 2 * step
    before = seen[starts] + np.where(keeps[starts], left[starts], 0)
    unsorted = np.empty_like(left)
    unsorted[order] = left
    return unsorted, order[starts], before
