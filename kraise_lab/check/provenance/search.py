"""Finds the origin of an element: which blocks to tape, and what their slices add up to."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from kraise_lab import simulate
from kraise_lab.analysis.survey import survey_of
from kraise_lab.check.provenance.origin import Flow, Origin, Writers
from kraise_lab.check.provenance.slicing import Slicer
from kraise_lab.check.provenance.tape import Tape
from kraise_lab.check.provenance.weights import Tally, totals
from kraise_lab.check.sampling import blocks_are_independent
from kraise_lab.check.trace import Execution
from kraise_lab.check.tracing.arrays import elements_at
from kraise_lab.check.writers import byte_of, writing_blocks
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Array, ArrayParam, Buffer, Geometry, Program, View, ops
from kraise_lab.ir.listings import source_line, source_lines
from kraise_lab.simulate import Batch, Setup, faults
from kraise_lab.simulate.undefined import without_padding
from kraise_lab.simulate.values import distinct

_FEW_THREADS = 1 << 13
"""Taping so many costs less than a search for those that matter."""
_FEW_TOTALS = 1 << 14
"""Most blocks are likely to add to each element of so small an array."""


def origin_of(execution: Execution, name: str, index: Any) -> Origin:
    """``index`` is flat, or has a number for each axis. A faulty kernel has origins too."""
    program, geometry = execution.program, execution.geometry
    position, param = _parameter(program, name)
    array = execution.args[position]
    flat = flat_index(name, array.shape, index)
    element = tuple(map(int, np.unravel_index(flat, array.shape)))
    is_apart = execution.schedule is None and blocks_are_independent(program)
    is_total = array.size <= _FEW_TOTALS and any(
        op.is_atomic for op in survey_of(program).accesses[param.buffer]
    )
    blocks, unsure = None, ""
    if is_apart and not is_total and geometry.blocks * geometry.threads_per_block > _FEW_THREADS:
        blocks, unsure = writing_blocks(execution, position, element)
    tape = _Slices(param.buffer, element, is_apart)
    if execution.schedule is not None:
        stopped = execution.as_simulated().run(tape)
    else:
        observe = partial(simulate.observe, program, geometry, execution.args, blocks=blocks)
        stopped = observe([tape]).stopped
        if tape.is_full and is_apart:
            stopped = observe([tape := _Slices(param.buffer, element, True)], batch_threads=1).stopped
    tape.slice()
    return Origin(
        name,
        flat,
        array.shape,
        tape.value() if tape.writes else array[element],
        tuple(sorted(tape.lines)),
        program.source,
        stopped or unsure or tape.endless,
        partial(_writers, geometry, tape.writes),
        {p.name: tape.flow(p.buffer) for p in program.array_params},
    )


def _parameter(program: Program, name: str) -> tuple[int, ArrayParam]:
    for position, param in enumerate(program.params):
        if isinstance(param, ArrayParam) and param.name == name:
            return position, param
    names = ", ".join(param.name for param in program.array_params)
    raise LaunchError(f"{program.name} has no array called {name!r}", hint=f"choose from {names}")


def flat_index(name: str, shape: tuple[int, ...], index: Any) -> int:
    with suppress(TypeError):
        numbers = [*map(operator.index, index if isinstance(index, tuple | list) else [index])]
        extents = (math.prod(shape),) if len(numbers) == 1 else shape
        if len(numbers) == len(extents) and all(-e <= n < e for n, e in zip(numbers, extents, strict=True)):
            return sum(n % extents[axis] * math.prod(extents[axis + 1 :]) for axis, n in enumerate(numbers))
    raise LaunchError(
        f"`{name}` has the shape {shape}, and so no element {index!r}",
        hint="give a flat index, or a tuple with an integer for each axis",
    )


def _writers(geometry: Geometry, writes: Sequence[tuple[int, Array, int, Array]]) -> Writers:
    """A thread that adds to the element in a loop is named once."""
    tables = (
        np.stack(np.broadcast_arrays(blocks[lanes >> shift], lanes & (1 << shift) - 1, line), 1)
        for line, blocks, shift, lanes in writes
    )
    table = np.concatenate([np.empty((0, 3), np.int64), *tables])
    keys = (table[:, 0] << 11 | table[:, 1]) * (table[:, 2].max(initial=0) + 1) + table[:, 2]
    if not (keys[1:] > keys[:-1]).all():
        table = table[np.sort(len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1])]
    return Writers(geometry, table)


def _flow(tally: Tally, granule: int, view: View) -> Flow:
    cells, weights = tally.totals()
    size, steps = view.dtype.itemsize, np.cumprod((1, *view.shape[:0:-1]))[::-1]
    is_plain = all(
        n == 1 or own == step * size for n, own, step in zip(view.shape, view.strides, steps, strict=False)
    )
    if granule != size or view.offset or not is_plain:
        flat, within = elements_at(
            cells * granule - view.offset, view.shape, None if is_plain else view.strides, size
        )
        # The fields of one element do not add up.
        inside = (within >= 0) & (within < size)
        cells, weights = totals(flat[inside], weights[inside], np.maximum)
    flows = weights.real > 0
    return Flow(
        cells[flows], weights.real[flows].astype(np.float64), view.shape, cells[(weights.imag > 0) & ~flows]
    )


class _Slices(Tape):
    """Blocks that are ``apart`` are sliced a batch at a time, so that the tape stays short."""

    def __init__(self, buffer: Buffer, element: tuple[int, ...], is_apart: bool) -> None:
        super().__init__()
        self._buffer, self._element, self._is_apart = buffer, element, is_apart
        self.lines: set[int] = set()
        self.writes: list[tuple[int, Array, int, Array]] = []
        """Each a line; and its batch's blocks, shift and lanes."""
        self._tallies: dict[Buffer, Tally] = {}
        self.endless = ""

    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        super().start(setup, tick)
        self._place = setup.places[self._buffer]
        self._byte = byte_of(self._place, self._element)

    def fault(self, fault: faults.Fault) -> None:
        super().fault(fault)
        if isinstance(fault, faults.EndlessFault):
            self.endless = "the kernel never ends"

    def end(self, batch: Batch) -> None:
        if self._is_apart:
            self.slice()

    def value(self) -> Any:
        dtype = self.setup.arrays[self._buffer].dtype
        return self._place.memory.data[self._byte : self._byte + dtype.itemsize].copy().view(dtype)[0]

    def slice(self) -> None:
        setup, memory, dtype = self.setup, self._place.memory, self.setup.arrays[self._buffer].dtype
        slicer = Slicer(self.relevance, (memory, self._byte, dtype.itemsize))
        cells, entries = slicer.cells(memory), self.cut()
        own = distinct((self._byte + without_padding(dtype).nonzero()[0]) // cells.granule)
        with np.errstate(all="ignore"):
            if memory.written:
                cells.weights[own] = 1
                slicer.read(entries)
            if self.writes and cells.weights[own].any():
                cells.weights[own] = 0  # What these blocks found there, earlier ones had left.
            else:
                self.lines, self.writes, self._tallies = set(), [], {}
                if not self._is_replaced_through_alias(slicer):
                    slicer.reads[self._buffer].append((own, self.relevance.dtype.type(1)))
            for buffer in slicer.reads:
                self._tally(buffer).add(slicer.first_contents(buffer))
        self.lines.update(line for op in slicer.ops for line in source_lines(op.span, setup.program))
        for op, threads in reversed(slicer.writes):
            line = source_line(op.span, setup.program) or 0
            self.writes.append((line, threads.batch.blocks, threads.batch.shift, threads.lanes))

    def _is_replaced_through_alias(self, slicer: Slicer) -> bool:
        """As by ``y[i] = 2 * x[i]`` on one array, where the first value flows in as ``x`` alone."""
        aliases = (buffer for buffer in slicer.reads if buffer is not self._buffer)
        is_stored = bool(slicer.writes) and isinstance(slicer.writes[-1][0], ops.Store)
        return is_stored and any(self.setup.places[buffer].memory is self._place.memory for buffer in aliases)

    def _tally(self, buffer: Buffer) -> Tally:
        if buffer not in self._tallies:
            memory = self.setup.places[buffer].memory
            self._tallies[buffer] = Tally(
                len(memory.data) // self.relevance.granule(memory), self.relevance.dtype
            )
        return self._tallies[buffer]

    def flow(self, buffer: Buffer) -> Callable[[], Flow]:
        place = self.setup.places[buffer]
        assert place.view is not None
        return partial(_flow, self._tally(buffer), self.relevance.granule(place.memory), place.view)
