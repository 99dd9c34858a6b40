"""Finds outputs that a launch leaves partly unwritten because it has too few threads.

An untouched border or an oversized scratch array is no fault. So a few more threads are tried, and only an
array in which they would write what is missing is reported.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kraise_lab.analysis.dependence import Dependence
from kraise_lab.analysis.solver import ARITHMETIC, IN_REGISTERS
from kraise_lab.analysis.survey import survey_of
from kraise_lab.check.races import RaceDetector
from kraise_lab.check.races.manners import READ, WRITE
from kraise_lab.check.reading import Reader
from kraise_lab.ir import Array, Buffer, Dim3, Geometry, Program, Space, Value, ops
from kraise_lab.ir.program import per_program
from kraise_lab.simulate import Access, Observer, Setup, Summary, Threads, Visit, faults, observe
from kraise_lab.simulate.memory import Place, cells_of, zeros

_TRIAL_BUDGET = 1.0
_PAST_A_BORDER = (0, 1, 3, 7, 15)


@dataclass(frozen=True)
class Shortfall:
    op: ops.Access
    buffer: Buffer
    first_unwritten: int
    """The byte, counted from the array's first element."""
    written: int | None
    """Not known where the launch was sampled."""
    size: int
    axis: int


class _Trial(Observer):
    def __init__(self, setup: Setup, buffers: Collection[Buffer]) -> None:
        self._made: dict[Buffer, list[Access]] = {buffer: [] for buffer in buffers}
        self._writes = {buffer: _writes(setup, buffer) for buffer in buffers}
        self._faulty: list[Threads] = []
        self._cooperates = self.reads_input = False

    def watches(self, buffer: Buffer) -> bool:
        return buffer.space is Space.GLOBAL

    def access(self, access: Access) -> None:
        self.reads_input |= isinstance(access.op, ops.Load)
        if access.op in self._writes.get(access.buffer, ()):
            self._made[access.buffer].append(access)

    def barrier(self, visit: Visit, slots: Array) -> None:
        self._cooperates = True

    def fault(self, fault: faults.Fault) -> None:
        if isinstance(fault, faults.IndexFault | faults.RangeFault):
            self._faulty.append(fault.threads)

    def stores(self, buffer: Buffer) -> Iterator[tuple[ops.Access, Array]]:
        """With their cells. A thread that strays, or whose block relies on one that does, is too many."""
        for access in self._made[buffer]:
            threads = access.threads
            sound = np.ones(len(threads), np.bool)
            for other in {id(t.lanes): t for t in self._faulty if t.batch is threads.batch}.values():
                sound &= ~(
                    np.isin(threads.slots, other.slots)
                    if self._cooperates
                    else np.isin(threads.lanes, other.lanes)
                )
            yield access.op, access.memory.cells(access.index[sound], access.op.element.size)


def _writes(setup: Setup, buffer: Buffer) -> list[ops.Access]:
    """Its stores. With none, its atomics, as when each block adds up a row."""
    accesses = setup.survey.accesses[buffer]
    stores: list[ops.Access] = [op for op in accesses if isinstance(op, ops.Store)]
    is_total = buffer in _totals(setup.program)
    return [op for op in accesses if isinstance(op, ops.Atomic)] if is_total else stores


@per_program
def _totals(program: Program) -> frozenset[Buffer]:
    """The arguments that only atomics write, at places that a thread's own index chooses."""
    survey = survey_of(program)
    updated = {
        param.buffer: [
            value for op in accesses if isinstance(op, ops.Atomic) for value in op.address.operands
        ]
        for param in program.array_params
        for accesses in [survey.accesses[param.buffer]]
        if not any(isinstance(op, ops.Store) for op in accesses)
    }
    if not any(updated.values()):
        return frozenset()
    indices = (
        op.result for op in survey.ops if isinstance(op, ops.Coordinate) and op.kind in ("thread", "block")
    )
    own = survey.graph.reach(indices, ARITHMETIC)
    loaded = survey.graph.reach((value for op in survey.targets for value in op.results), IN_REGISTERS)
    return frozenset(
        buffer
        for buffer, places in updated.items()
        if any(value in own for value in places) and not any(value in loaded for value in places)
    )


class Touched(Observer):
    """The cells that a launch reads and writes. The race detector knows those, but for atomics alone."""

    def __init__(self, races: RaceDetector) -> None:
        self._races = races

    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        self._places = setup.places
        memories = {buffer: setup.places[buffer].memory for buffer in _totals(setup.program)}
        self._updated = {buffer: zeros(m.size, np.bool, m.sparse) for buffer, m in memories.items()}

    def watches(self, buffer: Buffer) -> bool:
        return buffer in self._updated

    def access(self, access: Access) -> None:
        if isinstance(access.op, ops.Atomic):
            self._updated[access.buffer][access.memory.cells(access.index, access.op.element.size)] = True

    def written(self, buffer: Buffer) -> Array | None:
        if buffer in self._updated:
            return self._updated[buffer]
        return self._races.touched(self._places[buffer].memory, WRITE)

    def read(self, buffer: Buffer) -> Array | None:
        return self._races.touched(self._places[buffer].memory, READ)


def shortfalls(
    run: Summary, args: Sequence[Any], touched: Touched, data: Sequence[Dependence]
) -> list[Shortfall]:
    """Of a sampled launch, it finds only what lies past all that the sample wrote."""
    setup, last = run.setup, run.setup.geometry.blocks - 1
    whole = run.blocks_done > last
    if not whole and (setup.order is None or last not in setup.order[: run.blocks_done]):
        return []
    outputs = [buffer for buffer in setup.arrays if _may_fall_short(setup, buffer, touched, data, not whole)]
    has_input = any(isinstance(op, ops.Load) for b in setup.arrays for op in setup.survey.accesses[b])
    found: dict[Buffer, Shortfall] = {}
    for axis, geometry, blocks in _larger_launches(setup) if outputs else ():
        trial = _Trial(setup, outputs)
        observe(setup.program, geometry, args, [trial], _TRIAL_BUDGET, blocks=blocks)
        for buffer in outputs if trial.reads_input or not has_input else ():
            place, stored, read = setup.places[buffer], touched.written(buffer), touched.read(buffer)
            gains = ((op, _first_new(cells, stored, read, whole)) for op, cells in trial.stores(buffer))
            op, cell = next(((op, cell) for op, cell in gains if cell is not None), (None, 0))
            if op and buffer not in found:
                byte, written = (
                    cell * place.memory.granule - place.start,
                    _written(place, stored) if whole else None,
                )
                found[buffer] = Shortfall(op, buffer, byte, written, setup.arrays[buffer].size, axis)
    return [shortfall for shortfall in found.values() if shortfall.written != shortfall.size]


def _may_fall_short(
    setup: Setup, buffer: Buffer, touched: Touched, data: Sequence[Dependence], sampled: bool
) -> bool:
    stores = _writes(setup, buffer)
    places = [value for op in stores for value in op.address.operands]
    if not stores or any(value in part for value in places for part in data):
        return False
    cells = touched.written(buffer)
    if cells is not None and cells[-1] and (sampled or cells.all()):
        return False
    return not any(_is_offset(Reader(setup), op) for op in stores)


def _is_offset(reader: Reader, store: ops.Access) -> bool:
    """Whether an offset says where this launch's share begins, and no guard says where that share ends."""

    def has_offset(value: Value) -> bool:
        terms = [term for term in reader.terms(value) if not reader.axes(term)]
        return any(v.constant is None and v in reader.setup.scalars for v in reader.sources(*terms))

    indices = [s.index for s in store.address.subscripts if s.extent is None or reader.axes(s.index)]
    limited = [guard.small for guard in reader.guards(store) if reader.axes(guard.small)]
    leaves_border = any(
        term.constant for index in indices if reader.axes(index) for term in reader.terms(index)
    )
    return (any(map(has_offset, indices)) and all(map(has_offset, limited))) or (
        leaves_border and not limited
    )


def _first_new(cells: Array, stored: Array | None, read: Array | None, whole: bool) -> int | None:
    """What the launch has read is an input, as the upper half is to a step that folds it onto the lower."""
    cells = cells if stored is None else cells[stored.take(cells) == 0]
    if not len(cells):
        return None
    first = int(cells.min())
    is_within = not whole and stored is not None and stored[first:].any()
    return None if is_within or (read is not None and read[first]) else first


def _written(place: Place, cells: Array | None) -> int:
    """The elements of an argument that have a stored cell."""
    assert place.view is not None
    return 0 if cells is None else int(cells_of(place.view, cells, place.memory.granule).any(-1).sum())


def _larger_launches(setup: Setup) -> Iterator[tuple[int, Geometry, list[int]]]:
    """For each axis that the kernel looks at: a launch with more threads along it, and the blocks to try."""
    geometry = setup.geometry
    used = {(op.kind, op.axis) for op in setup.survey.ops if isinstance(op, ops.Coordinate)}
    if any(isinstance(op, ops.GridSync) for op in setup.survey.ops) or setup.survey.orders_memory:
        return
    for axis in range(3):
        # A kernel that strides by the size of its launch covers the same elements with any number of threads.
        if ("block", axis) in used and not used & {("grid_dim", axis), ("range_dim", axis)}:
            # With a single thread along the axis, the next few may all lie in a border that is left alone.
            steps = _PAST_A_BORDER if geometry.range_dim[axis] == 1 else (0,)
            grid, ndrange = _grown(geometry.grid, axis, steps[-1] + 1), geometry.ndrange
            more = geometry.block[axis] * (steps[-1] + 1)
            larger = replace(geometry, grid=grid, ndrange=ndrange and _grown(ndrange, axis, more))
            strides, first = (1, grid[0], grid[0] * grid[1]), geometry.range_dim[axis] // geometry.block[axis]
            last = sum(strides[other] * (grid[other] - 1) for other in range(3) if other != axis)
            yield (
                axis,
                larger,
                sorted({corner + (first + step) * strides[axis] for corner in (0, last) for step in steps}),
            )
        elif ("thread", axis) in used and not used & {("block", axis), ("block_dim", axis)}:
            yield axis, replace(geometry, block=_grown(geometry.block, axis, 1), ndrange=None), [0]


def _grown(extents: Dim3, axis: int, more: int) -> Dim3:
    x, y, z = (extent + more * (number == axis) for number, extent in enumerate(extents))
    return x, y, z
