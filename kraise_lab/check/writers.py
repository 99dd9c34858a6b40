"""Finds who writes one element of an argument, without simulating all of a large launch."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from kraise_lab import simulate
from kraise_lab.analysis.graph import graph_of
from kraise_lab.check.timeline import Moment
from kraise_lab.check.trace import Execution
from kraise_lab.check.tracing.recorder import Finished
from kraise_lab.check.words import iterations_of
from kraise_lab.ir import Array, ArrayParam, Buffer, ops
from kraise_lab.simulate import Access, Batch, Observer, Setup
from kraise_lab.simulate.memory import Place
from kraise_lab.simulate.observer import Storing
from kraise_lab.transforms.skeleton import skeleton

_SECONDS = 3
_MOST_SAMPLES = 1 << 16


@dataclass(frozen=True)
class Writer:
    block: int
    moment: Moment
    is_atomic: bool


@dataclass(frozen=True)
class Writers:
    last: Writer | None
    """The last in the simulation to write the element."""
    nearest: Writer | None
    """If none does, who comes closest."""
    blocks: int
    """How many were seen to write it."""
    is_complete: bool
    """Whether every block was simulated."""


def writers_of(execution: Execution, position: int, index: tuple[int, ...]) -> Writers:
    """``position`` is the argument's."""
    param, geometry = execution.program.params[position], execution.geometry
    assert isinstance(param, ArrayParam)
    search, launch = _Search(param.buffer, index), (execution.program, geometry, execution.args)
    search.wants_values = execution.schedule is not None
    if execution.is_whole:
        return search.outcome(not execution.run(search))
    if execution.is_small:
        return search.outcome(not simulate.observe(*launch, [search], _SECONDS, ramp=True).stopped)
    search.stops = True
    with suppress(Finished):
        for blocks in (_likely_blocks(execution, _Search(param.buffer, index)), None):
            stopped = simulate.observe(*launch, [search], _SECONDS, blocks=blocks, ramp=True).stopped
        return search.outcome(not stopped)
    return search.outcome(False)


def writing_blocks(execution: Execution, position: int, index: tuple[int, ...]) -> tuple[Array, str]:
    """Every block that writes the element; and why that is not sure, if not."""
    param = execution.program.params[position]
    assert isinstance(param, ArrayParam)
    program, args, search = execution.program, execution.args, _Search(param.buffer, index)
    arrays = [n for n, other in enumerate(program.params) if isinstance(other, ArrayParam)]
    aliases = frozenset(
        pair for pair in combinations(arrays, 2) if np.may_share_memory(*(args[n] for n in pair))
    )
    memories = graph_of(program, aliases).memories
    written = frozenset(buffer for buffer in memories if memories[buffer] is memories[param.buffer])
    run = simulate.observe(skeleton(program, written, aliases) or program, execution.geometry, args, [search])
    return np.array(sorted(search.blocks), np.int64), run.stopped


def write_by(
    execution: Execution, position: int, index: tuple[int, ...], block: int, rank: int
) -> Moment | None:
    """When one thread last writes the element."""
    param = execution.program.params[position]
    assert isinstance(param, ArrayParam)
    search = _OfOneThread(param.buffer, index, block, rank)
    with suppress(Finished):
        execution.run(search, block)
    last = search.outcome(False).last
    return last.moment if last else None


def byte_of(place: Place, index: tuple[int, ...]) -> int:
    """Where an element of an argument starts in its memory."""
    assert place.view is not None
    return place.start + sum(map(int.__mul__, index, place.view.strides))


def _likely_blocks(execution: Execution, search: _Search) -> Array:
    """Most blocks write where block 0 does, moved by a constant for each step along an axis of the grid."""
    grid = execution.geometry.grid
    units = [unit for unit, extent in zip((1, grid[0], grid[0] * grid[1]), grid, strict=True) if extent > 1]
    extents = [extent for extent in grid if extent > 1]
    search.samples = samples = {block: np.empty(0, np.int64) for block in (0, *units)}
    simulate.observe(
        execution.program, execution.geometry, execution.args, [search], _SECONDS, blocks=[*samples]
    )
    left, blocks = samples[0], np.zeros_like(samples[0])
    moves = [
        int(left.max() - samples[unit].max()) if len(left) and len(samples[unit]) else 0 for unit in units
    ]
    for move, unit, extent in sorted(zip(moves, units, extents, strict=True), key=lambda m: -abs(m[0])):
        if move:
            steps = np.clip(left // move, 0, extent - 1)
            left, blocks = left - steps * move, blocks + steps * unit
    best = blocks[np.argsort(np.abs(left), kind="stable")[:8]].tolist()
    return np.array([*dict.fromkeys([*best, execution.geometry.blocks - 1, 0])])


class _Search(Observer):
    def __init__(self, buffer: Buffer, index: tuple[int, ...]) -> None:
        self._buffer, self._index = buffer, index
        self.stops = False
        """Whether to stop once the blocks that write it first have ended."""
        self.samples: dict[int, Array] | None = None
        """For each block, how many bytes before the element some of its writes are."""
        self._best: Writer | None = None
        self._distance = np.iinfo(np.int64).max
        self.blocks: set[int] = set()

    def outcome(self, is_complete: bool) -> Writers:
        last, nearest = (self._best, None) if self.blocks else (None, self._best)
        return Writers(last, nearest, len(self.blocks), is_complete)

    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        self._places, place = setup.places, setup.places[self._buffer]
        self._byte, self._size = byte_of(place, self._index), setup.arrays[self._buffer].itemsize

    def watches(self, buffer: Buffer) -> bool:
        return buffer in self._places and self._places[buffer].memory is self._places[self._buffer].memory

    def access(self, access: Access) -> None:
        if isinstance(access.op, ops.Load):
            return
        before, threads = self._byte - access.offsets, access.threads
        for block, known in (self.samples or {}).items():
            if self.samples and len(known) < _MOST_SAMPLES:
                self.samples[block] = np.append(known, before[threads.blocks == block])
        distances = np.maximum(np.maximum(before - access.width + 1, 1 - self._size - before), 0)
        if access.wrote is not None:
            distances = np.maximum(distances, ~access.wrote)
        if (least := int(distances.min())) > self._distance:
            return
        order = access.detail.order if isinstance(access.detail, Storing) else None
        hits = np.flatnonzero(distances == least) if order is None else order[distances[order] == least]
        blocks, iterations = threads.blocks[hits], iterations_of(access.op, threads.trip)
        moment = Moment(access.op.span.user, int(threads.ranks[hits[-1]]), iterations)
        self._best, self._distance = Writer(int(blocks[-1]), moment, access.op.is_atomic), least
        if not least:
            self.blocks.update(np.unique(blocks).tolist())

    def end(self, batch: Batch) -> None:
        if self.stops and self.blocks:
            raise Finished


class _OfOneThread(_Search):
    def __init__(self, buffer: Buffer, index: tuple[int, ...], block: int, rank: int) -> None:
        super().__init__(buffer, index)
        self._block, self._rank = block, rank

    def access(self, access: Access) -> None:
        own = (access.threads.blocks == self._block) & (access.threads.ranks == self._rank)
        if own.any() and not isinstance(access.op, ops.Load):
            wrote = None if access.wrote is None else access.wrote[own]
            super().access(replace(access, threads=access.threads[own], index=access.index[own], wrote=wrote))

    def end(self, batch: Batch) -> None:
        if self._block in batch.blocks:
            raise Finished
