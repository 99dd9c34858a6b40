"""Reads a tape backwards. Each method passes the weights of what a step made to what it was made of."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from kraise_lab.check.provenance.registers import WHOLE, Registers, part_of_operand
from kraise_lab.check.provenance.relevance import Relevance
from kraise_lab.check.provenance.weights import (
    add_at,
    counts,
    flows,
    heaviest,
    listed,
    live,
    settled,
    steering,
    totals,
)
from kraise_lab.ir import Array, Buffer, DType, Op, Value, ops
from kraise_lab.simulate import Access, Batch, Threads
from kraise_lab.simulate.memory import Memory, zeros
from kraise_lab.simulate.values import run_starts, spread
from kraise_lab.simulate.warps import Exchange

_REPLACING = ("exch", "cas")


class Cells:
    """The weights of a memory, in cells of ``granule`` bytes."""

    def __init__(self, memory: Memory, granule: int, dtype: DType) -> None:
        self.granule = granule
        self.weights = zeros(len(memory.data) // self.granule if memory.written else 0, dtype, memory.sparse)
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
        self._dtype = relevance.dtype
        self._batches: dict[Batch, Registers] = {}
        self._memories: dict[Memory, Cells] = {}
        self._only_steering: Any = None
        self._expansion: Op | None = None
        self._shared: dict[Value, tuple[Array, Any]] = {}
        """The weights that it gives. A complex product or a cube uses an operand once, as people count."""
        self.ops: set[Op] = set()
        """Those that computed it."""
        self.writes: list[tuple[Op, Threads]] = []
        """To the element, the latest first."""
        self.reads: dict[Buffer, list[tuple[Array | range, Any]]] = defaultdict(list)
        """Cells of the arguments, with the weights of those reads."""

    def cells(self, memory: Memory) -> Cells:
        if memory not in self._memories:
            self._memories[memory] = Cells(memory, self._relevance.granule(memory), self._dtype)
        return self._memories[memory]

    def read(self, entries: list[Any]) -> None:
        """It empties the list, so that memory is freed as it goes."""
        batch = None
        while entries:
            method, subject, threads, detail = entries.pop()
            if self._shared and (
                method is not Slicer.compute or self._relevance.expansions.get(subject) is not self._expansion
            ):
                self._pass_on(*self._shared)
            if threads.batch is not batch:
                batch = threads.batch
                self._registers = self._batches.setdefault(batch, Registers(batch, self._dtype))
            method(self, subject, threads.lanes, detail)

    def first_contents(self, buffer: Buffer) -> list[tuple[Array | range, Any]]:
        """At the start of the tape: cells of the memory that were read as this array, and their weights."""
        table, reads = self.cells(self._setup.places[buffer].memory).weights, self.reads[buffer]
        if not len(table):
            return reads
        cells = np.concatenate([listed(cells) for cells, _ in reads])
        kept = live(weights := table.take(cells))
        return [totals(cells.take(kept), weights.take(kept), np.maximum)]

    # Registers

    def compute(self, op: Op, lanes: Array, detail: Any) -> None:
        result, registers = op.results[0], self._registers
        if result in self._shared:
            self._pass_on(result)
        if result not in registers.wanted:
            return
        for part, weights in registers.take(result, lanes):
            self._note(op, weights)
            if isinstance(op, ops.Apply) and op.intrinsic == "select":
                self._steer(op.args[:1], lanes, weights)
                for value, chosen in zip(op.args[1:], (detail, ~detail), strict=True):
                    if counts(own := np.where(chosen, weights, 0)[()]):
                        self._give(value, part, lanes, own)
            elif result in self._packed:
                self._unpack(op, part, lanes, weights, detail)
            elif op in self._relevance.expansions:
                self._share(op, lanes, weights)
            else:
                for _, value in self._relevance.sources.get(op, ()):
                    registers.give(value, WHOLE, lanes, weights)

    def _share(self, op: Op, lanes: Array, weights: Any) -> None:
        self._expansion = self._relevance.expansions[op]
        for value, uses in Counter(value for _, value in self._relevance.sources[op]).items():
            own = weights + weights if uses > 1 else weights
            if value in self._shared and self._shared[value][0] is not lanes:
                self._pass_on(value)
            self._shared[value] = (
                lanes,
                np.maximum(self._shared[value][1], own) if value in self._shared else own,
            )

    def _pass_on(self, *values: Value) -> None:
        for value in values:
            self._registers.give(value, WHOLE, *self._shared.pop(value))

    def _unpack(self, op: Op, part: int, lanes: Array, weights: Any, second: Any) -> None:
        if type(second) is np.ndarray:
            for amount in np.unique(second[live(spread(weights, len(lanes)))]):
                self._unpack(op, part, lanes, np.where(second == amount, weights, 0), amount)
            return
        for position, value in self._relevance.sources[op]:
            needed = part_of_operand(op, position, part, second) if isinstance(op, ops.Apply) else part
            self._give(value, needed, lanes, weights)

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

    def _give(self, value: Value, part: int, lanes: Array, weights: Any) -> None:
        if part and value.constant is None and value in self._telling:
            is_part = value in self._packed and part != (1 << value.type.size) - 1
            self._registers.give(value, part if is_part else WHOLE, lanes, weights)

    def _steer(self, values: Iterable[Value], lanes: Array, weights: Any) -> None:
        for value in values:
            if value in self._loaded:
                self._registers.give(value, WHOLE, lanes, steering(weights))

    def _note(self, op: Op, weights: Any) -> None:
        if op not in self.ops and weights is not self._only_steering:
            if flows(weights):
                self.ops.add(op)
            else:
                self._only_steering = weights  # They pass unchanged through many operations.

    def _decide(self, op: Op, lanes: Array, weights: Any) -> None:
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
                weights = spread(weights, len(threads))
                positions, givers = party.links(live(weights))
                table = offered.setdefault(part, np.zeros(len(threads.batch.exists), self._dtype))
                np.add.at(table, givers, weights[positions])
        for party in parties:
            for part, table in offered.items():
                if (weights := settled(table.take(party.threads.lanes))) is not None:
                    self._give(party.op.operands[1], part, party.threads.lanes, weights)

    def vote(self, votes: Sequence[Exchange], lanes: Array, _: None) -> None:
        blocks = np.zeros(len(votes[0].threads.batch.blocks), self._dtype)
        for vote in votes:
            for _part, weights in self._registers.take(vote.op.result, vote.threads.lanes):
                self._decide(vote.op, vote.threads.lanes, weights)
                np.add.at(blocks, vote.threads.slots, weights)
        for vote in votes:
            if (weights := settled(blocks.take(vote.threads.slots))) is not None:
                self._give(vote.op.operands[0], WHOLE, vote.threads.lanes, weights)

    # Memory

    def load(self, access: Access, lanes: Array, index: Array | range) -> None:
        op = access.op
        for number, result in enumerate(op.results):
            for part, weights in self._registers.take(result, lanes):
                self._decide(op, lanes, weights)
                own = index
                if type(weights) is np.ndarray:
                    positions = live(weights)
                    own = positions + index.start if isinstance(index, range) else index.take(positions)
                    weights = weights.take(positions)
                self._want(access, listed(own) + number if number else own, part, weights)

    def _want(self, access: Access, index: Array | range, part: int, weights: Any) -> None:
        cells, size = self.cells(access.memory), access.op.element.size
        if size != cells.granule:
            rows = cells.under(listed(index), size, part)
            index, weights = rows.ravel(), spread(weights, len(rows)).repeat(rows.shape[1])
        if access.memory.written:
            add_at(cells.weights, index, weights)
        if access.buffer in self._setup.arrays:
            self.reads[access.buffer].append((index, weights))

    def store(self, access: Access, lanes: Array, _: None) -> None:
        op, cells = access.op, self._memories.get(access.memory)
        if cells is None:
            return
        assert isinstance(op, ops.Store)
        size, counted = op.element.size, []
        for number in reversed(range(op.count)):
            for part in cells.parts(size):
                found = cells.under(access.index + number if number else access.index, size, part)[:, 0]
                if (weights := _overwrite(cells.weights, found)) is not None:
                    counted.append((number, part, weights))
        for number, part, weights in _joined(counted):
            self._decide(op, lanes, weights)
            self._give(op.values[number], part, lanes, weights)
        if counted:
            self._note_writes(access, reduce(np.add, (weights for _, _, weights in counted)))

    def atomic(self, access: Access, lanes: Array, _: None) -> None:
        op, index = access.op, access.index
        assert isinstance(op, ops.Atomic)
        cells = self.cells(access.memory)
        rows = cells.under(index, op.element.size, WHOLE)
        left = cells.weights.take(rows[:, 0]) if rows.shape[1] == 1 else heaviest(cells.weights.take(rows))
        found = [spread(weights, len(index)) for _, weights in self._registers.take(op.result, lanes)]
        if found or (op.kind in _REPLACING and counts(left)):
            seen = heaviest(np.stack(found, 1)) if found else np.zeros_like(left)
            replaces = np.full(len(index), op.kind in _REPLACING) if access.wrote is None else access.wrote
            left, firsts, before = _in_turn(index, left, seen, replaces)
            cells.weights[rows[firsts]] = 0
            self._want(access, index[firsts], WHOLE, before)
            if found:
                self._decide(op, lanes, seen)
        if (
            weights := settled(left if access.wrote is None else np.where(access.wrote, left, 0))
        ) is not None:
            self._decide(op, lanes, weights)
            self._give(op.value, WHOLE, lanes, weights)
            self._steer(filter(None, [op.compare]), lanes, weights)
            self._note_writes(access, weights)

    def _note_writes(self, access: Access, weights: Any) -> None:
        memory, byte, size = self._target
        if access.memory is memory:
            index, each = access.index, access.op.element.size
            hits = (index <= (byte + size - 1) // each) & (index > (byte - access.width) // each)
            hits &= weights.real > 0
            if count := np.count_nonzero(hits):
                self.writes.append(
                    (access.op, access.threads if count == len(hits) else access.threads[hits])
                )


def _overwrite(table: Array, cells: Array) -> Any:
    """Takes the weights out of these cells, for the threads whose stores stay there."""
    if (weights := settled(table.take(cells))) is None:
        return None
    positions = live(weights) if type(weights) is np.ndarray else None
    counted = cells if positions is None else cells.take(positions)
    if np.count_nonzero(counted[1:] <= counted[:-1]):
        # Of the threads that write one cell, the last wins.
        table[counted] = ranks = np.arange(len(counted), dtype=np.float32)
        losers = (table.take(counted).real != ranks).nonzero()[0]
        weights = spread(weights, len(cells))
        weights[losers if positions is None else positions[losers]] = 0
    table[counted] = 0
    return weights


def _joined(counted: list[tuple[int, int, Any]]) -> list[tuple[int, int, Any]]:
    """A value whose cells all weigh the same is passed on whole, or a sum would count once for each."""
    joined: list[tuple[int, int, Any]] = []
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
