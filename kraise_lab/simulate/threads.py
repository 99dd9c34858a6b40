"""Who runs: batches of blocks, groups of their threads, and the moment in the program that they are at."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kraise_lab.ir import Array, Dim3, Geometry, Op, ops

FULL_MASK = 0xFFFFFFFF
LANE_BITS = 5


def unravel(linear: Any, extents: Dim3) -> tuple[Any, Any, Any]:
    """The (x, y, z) of linear block or thread numbers."""
    return linear % extents[0], linear // extents[0] % extents[1], linear // (extents[0] * extents[1])


def rank_bits(geometry: Geometry) -> int:
    return max((geometry.threads_per_block - 1).bit_length(), LANE_BITS)


class Batch:
    """Blocks that run together. A thread's *lane* is ``slot << shift | rank``.

    The slot is its block's position in ``blocks``, and the rank its linear number in the block. Blocks
    are padded to a power of two, so ``lane >> 5`` is a warp.
    """

    def __init__(self, geometry: Geometry, blocks: Array, started: int) -> None:
        self.geometry = geometry
        self.blocks = blocks
        self.shift = rank_bits(geometry)
        self.first = started << self.shift
        """Added to a lane, it numbers the thread among all that the simulation has started."""
        ranks = np.arange(1 << self.shift)
        self.block_index = unravel(blocks, geometry.grid)
        self.thread_index = unravel(ranks, geometry.block)
        exists = (ranks < geometry.threads_per_block)[None].repeat(len(blocks), 0)
        for axis, limit in enumerate(geometry.ndrange or ()):
            room = limit - self.block_index[axis] * geometry.block[axis]
            if room.min() < geometry.block[axis]:
                exists &= self.thread_index[axis] < room[:, None]
        self.exists: Array = exists.ravel()
        self.alive: Array = self.exists.copy()
        self.lanes: Array = self.exists.nonzero()[0]
        self._edges = np.arange(len(blocks) + 1) << self.shift
        self.population = self.living = len(self.lanes)
        self.population_per_block = self.living_per_block = self.count(self.lanes)

    def count(self, lanes: Array) -> Array:
        """How many of these lanes, which are in order, each block has."""
        edges = lanes.searchsorted(self._edges)
        counts: Array = edges[1:] - edges[:-1]
        return counts

    def retire(self, lanes: Array) -> None:
        self.alive[slice(None) if len(lanes) == self.living else lanes] = False
        self.living -= len(lanes)
        self.living_per_block = self.living_per_block - self.count(lanes)

    def flags(self, lanes: Array, values: Any = True) -> Array:
        """A bool for each lane of the batch, false apart from these."""
        flags = np.zeros(len(self.exists), np.bool)
        flags[lanes] = values
        return flags

    def per_block(self, flags: Array) -> Array:
        """One row for each block, of an array with an item for each lane."""
        return flags.reshape(len(self.blocks), -1)

    def coordinate(self, kind: ops.CoordinateKind, axis: int, lanes: Array) -> Any:
        geometry = self.geometry
        if kind == "range_dim":
            return np.int64(geometry.range_dim[axis])
        if kind in ("block_dim", "grid_dim"):
            return np.int32((geometry.block if kind == "block_dim" else geometry.grid)[axis])
        table = (self.thread_index if kind == "thread" else self.block_index)[axis].astype(np.int32)
        if geometry.block[axis] == 1 if kind == "thread" else (table == table[0]).all():
            return table[0]
        spread = (
            table[None].repeat(len(self.blocks), 0).ravel()
            if kind == "thread"
            else table.repeat(1 << self.shift)
        )
        return spread if len(lanes) == len(spread) else spread.take(lanes)

    @cached_property
    def existing_lanes(self) -> Array:
        """For each warp, the mask of its lanes that exist."""
        return warp_masks(self.exists)


def warp_masks(flags: Array) -> Array:
    return np.packbits(flags, bitorder="little").view("<u4")


def lanes_of(mask: int) -> tuple[int, ...]:
    return tuple(lane for lane in range(ops.WARP_SIZE) if mask >> lane & 1)


class Pace(NamedTuple):
    """Where a trip lies in a loop of which only some trips run. See ``simulate.skipping``."""

    position: int
    gap: int
    """How much further on the next trip that runs will be."""
    weight: float
    """The trips that it stands for, in this loop and those around it."""
    unbroken: bool
    """Whether none of those loops has left out a trip so far."""
    room: float
    start: int
    """The work that the whole loop may take, and what had been done when it began."""


class Trip(NamedTuple):
    """One iteration of a loop, counted from 0."""

    loop: ops.Loop
    number: int
    outer: Trip | None
    variables: tuple[tuple[str, Any], ...]
    """The named integers that the loop tests (or else carries), where all its threads agree on them."""
    pace: Pace | None = None


def trips_of(trip: Trip | None) -> list[Trip]:
    """The iteration of each enclosing loop, outermost first."""
    trips = []
    while trip is not None:
        trips.append(trip)
        trip = trip.outer
    return trips[::-1]


class Lap(NamedTuple):
    """How far a long loop has come."""

    line: int
    trips: int

    def describe(self, line_offset: int = 0) -> str:
        return f"in the loop on line {self.line + line_offset}, after {self.trips:,} trips"


@dataclass(slots=True, eq=False)
class Threads:
    """Threads of one batch that do something together, in the same iteration of every loop.

    The lanes are in rising order, except at an atomic under a seeded schedule.
    """

    batch: Batch
    lanes: Array
    trip: Trip | None

    def __len__(self) -> int:
        return len(self.lanes)

    def __getitem__(self, positions: Array | slice) -> Threads:
        return Threads(self.batch, self.lanes[positions], self.trip)

    @property
    def slots(self) -> Array:
        return self.lanes >> self.batch.shift

    @property
    def blocks(self) -> Array:
        """The linear number of each thread's block in the grid."""
        return self.batch.blocks[self.slots]

    @property
    def ranks(self) -> Array:
        return self.lanes & ((1 << self.batch.shift) - 1)

    @property
    def warps(self) -> Array:
        """Equal for the threads of one warp, and unique in the batch."""
        return self.lanes >> LANE_BITS


@dataclass(slots=True, eq=False)
class Visit:
    """Threads at an operation."""

    op: Op
    threads: Threads
