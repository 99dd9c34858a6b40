"""Finds the origin of an element: which blocks to tape, and what their slices add up to."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab import simulate
from kraise_lab.check.provenance.demands import WEIGHT
from kraise_lab.check.provenance.origin import Flow, Origin, Writers
from kraise_lab.check.provenance.slicing import Slicer
from kraise_lab.check.provenance.tape import Tape
from kraise_lab.check.sampling import blocks_are_independent
from kraise_lab.check.trace import Execution
from kraise_lab.check.tracing.arrays import elements_at
from kraise_lab.check.writers import byte_of, writing_blocks
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Array, ArrayParam, Buffer, Op, Program
from kraise_lab.ir.listings import source_line, source_lines
from kraise_lab.simulate import Batch, Setup, faults
from kraise_lab.simulate.undefined import without_padding
from kraise_lab.simulate.values import distinct, run_starts

_FEW_THREADS = 1 << 11
"""Taping so many costs less than a search for those that matter."""


def origin_of(execution: Execution, name: str, index: Any) -> Origin:
    """``index`` is flat, or has a number for each axis. A faulty kernel has origins too."""
    program, geometry = execution.program, execution.geometry
    position, param = _parameter(program, name)
    array = execution.args[position]
    flat = flat_index(name, array.shape, index)
    element = tuple(map(int, np.unravel_index(flat, array.shape)))
    is_apart = execution.schedule is None and blocks_are_independent(program)
    tape, blocks, stopped = _Slices(param.buffer, element, is_apart), None, ""
    if is_apart and geometry.blocks > 1 and geometry.blocks * geometry.threads_per_block > _FEW_THREADS:
        blocks, stopped = writing_blocks(execution, position, element)
    if execution.schedule is None:
        stopped = (
            simulate.observe(program, geometry, execution.args, [tape], blocks=blocks).stopped or stopped
        )
    else:
        stopped = execution.as_simulated().run(tape)
    tape.slice()
    slices = tape.counted()
    return Origin(
        name,
        flat,
        array.shape,
        tape.value() if any(len(each.writers) for each in slices) else array[element],
        Writers(geometry, _without_repeats(np.concatenate([each.writers for each in slices]))),
        tuple(sorted({line for each in slices for line in each.lines})),
        {p.name: tape.flow(p.buffer, slices) for p in program.array_params},
        program.source,
        stopped or tape.endless,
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


def _without_repeats(writers: Array) -> Array:
    """A thread that adds to the element in a loop is named once."""
    keys = (writers[:, 0] << 11 | writers[:, 1]) * (writers[:, 2].max(initial=0) + 1) + writers[:, 2]
    if (keys[1:] > keys[:-1]).all():
        return writers
    lasts = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
    return writers[np.sort(lasts)]


@dataclass
class _Slice:
    """What some blocks did for the element."""

    writers: Array
    lines: set[int]
    reads: dict[Buffer, list[tuple[Array, Array]]]
    """Bytes of each array's memory, with their weights. The element's own are left out."""
    own: tuple[Array, Array]
    """Those of the element, as it was before these blocks."""


class _Slices(Tape):
    """Blocks that are ``apart`` are sliced a batch at a time, so that the tape stays short."""

    def __init__(self, buffer: Buffer, element: tuple[int, ...], is_apart: bool) -> None:
        super().__init__()
        self._buffer, self._element, self._is_apart = buffer, element, is_apart
        self._slices: list[_Slice] = []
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
        weights = np.ones(len(own), WEIGHT)
        if memory.written:
            cells.weights[own] = 1
            with np.errstate(all="ignore"):
                slicer.read(entries)
            weights = cells.weights[own]
            cells.weights[own] = 0
        writers = [
            np.stack(np.broadcast_arrays(threads.blocks, threads.ranks, self._line(op)), 1)
            for op, threads in reversed(slicer.writes)
        ]
        self._slices.append(
            _Slice(
                np.concatenate([np.empty((0, 3), np.int64), *writers]),
                {line for op in slicer.ops for line in source_lines(op.span, setup.program)},
                {buffer: slicer.first_contents(buffer) for buffer in slicer.reads},
                (own * cells.granule, weights),
            )
        )

    def _line(self, op: Op) -> int:
        return source_line(op.span, self.setup.program) or 0

    def counted(self) -> list[_Slice]:
        """Those since the element was last overwritten."""
        slices = self._slices
        first = next((n for n in reversed(range(len(slices))) if not slices[n].own[1].any()), 0)
        return slices[first:]

    def flow(self, buffer: Buffer, slices: Sequence[_Slice]) -> Flow:
        array, place = self.setup.arrays[buffer], self.setup.places[buffer]
        parts = [part for each in slices for part in each.reads.get(buffer, ())]
        parts += [slices[0].own] if buffer is self._buffer else []
        offsets, weights = _totals(parts, np.add)
        strides = None if array.flags.c_contiguous else array.strides
        flat, within = elements_at(offsets - place.start, array.shape, strides, array.itemsize)
        if within.any() or strides:
            # The fields of one element do not add up.
            inside = (within >= 0) & (within < array.itemsize)
            flat, pairs = _totals(
                [(flat[inside], weights[inside].view(np.float32).reshape(-1, 2))], np.maximum
            )
            weights = pairs.view(WEIGHT).ravel()
        flows = weights.real > 0
        return Flow(
            flat[flows],
            weights.real[flows].astype(np.float64),
            array.shape,
            flat[(weights.imag > 0) & ~flows],
        )


def _totals(parts: Sequence[tuple[Array, Array]], combine: np.ufunc) -> tuple[Array, Array]:
    """Each key once and in order, with what its weights come to."""
    if not sum(len(keys) for keys, _ in parts):
        return np.empty(0, np.int64), np.empty(0, WEIGHT)
    keys, weights = map(np.concatenate, zip(*parts, strict=True))
    if (keys[1:] > keys[:-1]).all():
        return keys, weights
    order = keys.argsort(kind="stable")
    keys = keys.take(order)
    starts = run_starts(keys)
    with np.errstate(all="ignore"):
        return keys.take(starts), combine.reduceat(weights[order], starts)
