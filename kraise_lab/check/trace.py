"""Records one block of a simulation, barrier by barrier."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from kraise_lab import simulate
from kraise_lab.check.sampling import blocks_are_independent
from kraise_lab.check.timeline import Ending, Snapshot, Step, Timeline, TracedAccess, TracedArray
from kraise_lab.check.witness import action_of
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Array, ArrayParam, Buffer, Dim3, DType, Geometry, Program, Space, ops, source_line
from kraise_lab.simulate import Access, Batch, Observer, Threads, Trip, Visit, trips_of
from kraise_lab.simulate.threads import unravel

__all__ = ["Snapshot", "Step", "Timeline", "TracedAccess", "TracedArray", "trace"]

MOST_STEPS = 256
MOST_ACCESSES_A_STEP = 256
_MOST_BLOCKS = 1 << 18
_SMALL_LAUNCH = 1 << 16


def trace(
    program: Program, geometry: Geometry, args: Sequence[Any], block: int | Dim3 = 0, budget: float = 10
) -> Timeline:
    """``block`` is an index or a linear number, and ``budget`` is in seconds. A faulty kernel traces too."""
    number = _linear_number(block, geometry.grid)
    recorder = _Recorder(program, geometry, args, number)
    others = np.arange(min(geometry.blocks, _MOST_BLOCKS))
    # The block goes first and alone, and the others start only if it waits for them.
    order: dict[str, Any] = {"blocks": np.append(number, others[others != number]), "batch_threads": 1}
    if not blocks_are_independent(program) and geometry.blocks * geometry.threads_per_block <= _SMALL_LAUNCH:
        order = {}  # So that the last block is the last to arrive.
    with suppress(_Finished):
        recorder.stop(simulate.run(program, geometry, args, None, [recorder], budget, **order).stopped)
    return recorder.timeline()


def _linear_number(block: Any, grid: Dim3) -> int:
    try:
        index = [*map(operator.index, block if isinstance(block, tuple | list) else [block])]
    except TypeError:
        index = []
    if len(index) == 1 and 0 <= index[0] < math.prod(grid):
        return index[0]
    if 1 < len(index) <= 3 and all(0 <= i < extent for i, extent in zip(index, grid, strict=False)):
        return sum(i * math.prod(grid[:axis]) for axis, i in enumerate(index))
    raise LaunchError(f"there is no block {block!r} in a grid of {' x '.join(map(str, grid))} blocks")


class _Finished(Exception):
    pass


class _Watched:
    """An array as the timeline shows it, and the way from bytes to its elements."""

    def __init__(self, array: TracedArray, strides: Sequence[int] | None) -> None:
        self.array, self.strides = array, strides
        self.bytes: Array | None = None
        """The block's own copy of a shared array, which changes as the simulation goes on."""
        self.written = np.zeros(array.shape if array.space == "shared" else 0, np.bool)

    def elements(self, offsets: Array) -> Array:
        shape = self.array.shape
        if self.strides is None:
            return offsets // self.array.dtype.itemsize
        axes = [axis for axis, extent in enumerate(shape) if extent > 1 and self.strides[axis]]
        left = offsets - sum((shape[axis] - 1) * min(self.strides[axis], 0) for axis in axes)
        flat = np.zeros_like(offsets)
        for axis in sorted(axes, key=lambda axis: -abs(self.strides[axis]) if self.strides else 0):
            index = np.minimum(left // abs(self.strides[axis]), shape[axis] - 1)
            left = left - index * abs(self.strides[axis])
            flat += (index if self.strides[axis] > 0 else shape[axis] - 1 - index) * math.prod(
                shape[axis + 1 :]
            )
        return flat

    def snapshot(self) -> Snapshot:
        shape, dtype = self.array.shape, self.array.dtype
        if self.bytes is None:
            return Snapshot(np.zeros(shape, dtype), np.zeros(shape, np.bool))
        values = self.bytes[: math.prod(shape) * dtype.itemsize].copy().view(dtype).reshape(shape)
        return Snapshot(values, self.written.copy())


class _Recorder(Observer):
    def __init__(self, program: Program, geometry: Geometry, args: Sequence[Any], block: int) -> None:
        self._program, self._geometry, self._block = program, geometry, block
        pairs = zip(program.params, args, strict=True)
        self._arguments = {param.buffer: arg for param, arg in pairs if isinstance(param, ArrayParam)}
        self._batch: Batch | None = None
        self._slot = 0
        self._exists = np.zeros(geometry.threads_per_block, np.bool)
        self._alive = self._exists.copy()
        self._passed = self._exists.copy()
        """Who has passed the last barrier. Threads that came to it apart are announced apart."""
        self._watched: dict[tuple[Buffer, DType | None], _Watched] = {}
        self._steps: list[Step] = []
        self._incomplete = ""
        self._begin_step()

    def timeline(self) -> Timeline:
        shared = [watched.array for watched in self._watched.values() if watched.array.space == "shared"]
        blank = {array.name: _Watched(array, None).snapshot() for array in shared}
        x, y, z = unravel(self._block, self._geometry.grid)
        return Timeline(
            (x, y, z),
            self._geometry.block,
            self._geometry.grid,
            self._exists,
            tuple(watched.array for watched in self._watched.values()),
            tuple(replace(step, shared=blank | step.shared) for step in self._steps),
            self._incomplete,
        )

    def stop(self, reason: str) -> None:
        self._incomplete = reason
        self._end_step("end", None)

    # Events

    def begin(self, batch: Batch) -> None:
        if self._block in batch.blocks:
            self._batch, self._slot = batch, int((batch.blocks == self._block).argmax())
            self._exists = batch.per_block(batch.exists)[self._slot, : len(self._exists)].copy()
            self._alive = self._exists.copy()
            self._begin_step()

    def end(self, batch: Batch) -> None:
        if batch is self._batch:
            self.stop("its threads wait or spin for ever" if self._alive.any() else "")
            raise _Finished

    def exit(self, threads: Threads) -> None:
        self._alive[threads.ranks[self._ours(threads)]] = False

    def watches(self, buffer: Buffer) -> bool:
        return buffer.space is not Space.LOCAL

    def access(self, access: Access) -> None:
        ours = self._ours(access.threads)
        if not len(ours):
            return
        watched, ranks = self._watch(access), access.threads.ranks[ours]
        # A wide access touches several elements.
        steps = np.arange(0, access.width, min(watched.array.dtype.itemsize, access.width))
        elements = watched.elements((access.offsets[ours, None] - access.start + steps).ravel())
        action = action_of(access.op)
        if access.buffer.space is Space.SHARED:
            watched.bytes = access.memory.copy(self._slot)
            if action != "read":
                watched.written.put(elements, True, mode="clip")
        self._active[ranks] = True
        self._note_iteration(access.threads.trip)
        if len(self._accesses) == MOST_ACCESSES_A_STEP:
            self._omitted += 1
            return
        line = source_line(access.op.span, self._program)
        self._accesses.append(
            TracedAccess(watched.array.name, action, line, ranks.repeat(len(steps)), elements)
        )

    def barrier(self, visit: Visit, slots: Array) -> None:
        ranks = visit.threads.ranks[self._ours(visit.threads)]
        if not len(ranks):
            return
        if self._accesses or not self._passed.any() or self._passed[ranks].any():
            self._passed[:] = False
            self._end_step("grid-sync" if isinstance(visit.op, ops.GridSync) else "barrier", visit)
        self._passed[ranks] = True

    def warp_sync(self, visits: Sequence[Visit], warps: Array, masks: Array) -> None:
        ours = [visit for visit in visits if len(self._ours(visit.threads))]
        if ours and self._accesses:
            self._passed[:] = False
            self._end_step("syncwarp", ours[0])

    # Steps

    def _ours(self, threads: Threads) -> Array:
        """The positions of the block's threads among these."""
        return np.flatnonzero(threads.slots == self._slot if threads.batch is self._batch else [])

    def _begin_step(self) -> None:
        self._accesses: list[TracedAccess] = []
        self._omitted = 0
        self._active = np.zeros_like(self._alive)
        self._alive_at_start = self._alive.copy()
        self._iterations: list[Trip] | None = None

    def _note_iteration(self, trip: Trip | None) -> None:
        """Keeps the iterations that all of the step's accesses have in common."""
        trips = trips_of(trip)
        known = trips if self._iterations is None else self._iterations
        self._iterations = []
        for a, b in zip(known, trips, strict=False):
            if a.loop is not b.loop or a.number != b.number:
                break
            self._iterations.append(a)

    def _end_step(self, ending: Ending, visit: Visit | None) -> None:
        if visit and self._iterations is None:
            self._note_iteration(visit.threads.trip)
        shared = (watched for watched in self._watched.values() if watched.array.space == "shared")
        self._steps.append(
            Step(
                tuple(self._accesses),
                {watched.array.name: watched.snapshot() for watched in shared},
                self._active,
                self._alive_at_start,
                ending,
                source_line(visit.op.span, self._program) if visit else None,
                {name: int(value) for trip in self._iterations or () for name, value in trip.variables},
                self._omitted,
            )
        )
        self._begin_step()
        if visit and len(self._steps) == MOST_STEPS:
            self._incomplete = f"only the first {MOST_STEPS} steps are kept"
            raise _Finished

    # Arrays

    def _watch(self, access: Access) -> _Watched:
        buffer, element = access.buffer, access.op.element.dtype
        dynamic = buffer.space is Space.SHARED and buffer.nbytes is None
        key = buffer, element if dynamic else None
        if key not in self._watched:
            argument, dtype = self._arguments.get(buffer), buffer.dtype
            shape = tuple(extent or 0 for extent in buffer.shape) if argument is None else argument.shape
            if dynamic:
                shape, dtype = (self._geometry.shared_bytes // element.itemsize,), element
            elif buffer.space is Space.SHARED and dtype.names:
                shape, dtype = (*shape, dtype.itemsize // element.itemsize), element
            array = TracedArray(self._unused_name(buffer.name, element), buffer.space.value, shape, dtype)
            self._watched[key] = _Watched(array, None if argument is None else argument.strides)
        return self._watched[key]

    def _unused_name(self, name: str, element: DType) -> str:
        taken = {watched.array.name for watched in self._watched.values()}
        names = [name, f"{name} ({element.name})", *(f"{name} ({n + 2})" for n in range(len(taken)))]
        return next(candidate for candidate in names if candidate not in taken)
