"""How findings name threads, elements and moments, in the language of the kernel."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from kraise_lab.check.collector import line_of
from kraise_lab.check.reading import Reader
from kraise_lab.check.report import Finding, Label
from kraise_lab.check.witness import Action, Element, Iteration, Site, Thread
from kraise_lab.ir import Buffer, Dim3, Geometry, Op, Space, ops
from kraise_lab.simulate import Setup, Threads, Trip, trips_of
from kraise_lab.simulate.memory import declared_bytes
from kraise_lab.simulate.threads import rank_bits, unravel
from kraise_lab.simulate.values import distinct

_SPELLINGS = {
    "barrier": ("cuda.syncthreads()", "__syncthreads()"),
    "syncwarp": ("cuda.syncwarp()", "__syncwarp()"),
    "fence": ("cuda.threadfence()", "__threadfence()"),
    "grid sync": ("cuda.cg.this_grid().sync()", "cooperative_groups::this_grid().sync()"),
    "global index": ("cuda.grid(1)", "blockIdx.x * blockDim.x + threadIdx.x"),
    "ballot": ("cuda.ballot_sync", "__ballot_sync"),
}
_MAX_RUNS = 4
_MAX_OTHER_LINES = 6

VERBS: dict[Action, str] = {"read": "reads", "write": "writes", "atomic": "atomically updates"}


def atomic_name(kind: str, module: str | None) -> str:
    """In Python, where ``module`` is the source's name for ``cuda``; or else in C++."""
    if module:
        return f"{module}.atomic.{kind}{'_' * (kind in ('and', 'or'))}"
    return "atomicCAS" if kind == "cas" else f"atomic{kind.title()}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def runs(numbers: Iterable[int]) -> str:
    """``0 to 3, 8 and 9``."""
    ordered = distinct(numbers if isinstance(numbers, np.ndarray) else np.fromiter(numbers, np.int64))
    steps = np.diff(ordered)
    if len(ordered) > _MAX_RUNS and steps[0] > 1 and (steps == steps[0]).all():
        return f"{ordered[0]}, {ordered[1]}, ..., {ordered[-1]}"
    parts: list[str] = []
    pieces = np.split(ordered, (steps != 1).nonzero()[0][:_MAX_RUNS] + 1)
    for piece in pieces[:_MAX_RUNS]:
        parts += [f"{piece[0]} to {piece[-1]}"] if len(piece) > 2 else map(str, piece)
    rest = sum(map(len, pieces[_MAX_RUNS:]))
    return listed([*parts, f"{rest} more"] if rest else parts)


def several(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {runs(numbers)}"


def agreeing(numbers: Sequence[int], singular: str, plural: str) -> str:
    return singular if len(numbers) == 1 else plural


def iterations_of(op: Op, trip: Trip | None) -> tuple[Iteration, ...]:
    """Of the user's loops around an operation, unrolled ones too, outermost first."""
    found: list[tuple[int, Iteration]] = []
    for outer in trips_of(trip):
        span = outer.loop.span
        if not span.source.builtin:
            values = [(name, int(value)) for name, value in outer.variables if name[0].isalpha()]
            found.append((len([*span.chain()]), Iteration(span.line, outer.number + 1, tuple(values[:3]))))
    for span in op.span.chain():
        found += [(len([*span.chain()]), Iteration(*unrolled)) for unrolled in span.unrolled]
    return tuple(iteration for _, iteration in sorted(found, key=lambda pair: (pair[0], pair[1].line)))


def during(iterations: Sequence[Iteration]) -> str:
    """With a leading space."""
    if len(iterations) < 2:
        return f" in {iterations[0]}" if iterations else ""
    values = ", ".join(f"{name} = {value}" for iteration in iterations for name, value in iteration.variables)
    numbers = ", ".join(str(iteration.number) for iteration in iterations)
    return f" in iteration ({numbers}) of the nested loops" + (f" ({values})" if values else "")


def who(site: Site) -> str:
    """The subject of a sentence."""
    when = during(site.iterations).strip()
    return f"{when}, {site.thread.name}" if when else site.thread.name


def with_other_lines(finding: Finding, others: Iterable[Op], text: str) -> Finding:
    lines = {line_of(label.span) for label in finding.labels if label.primary}
    more = {line_of(op.span): Label(op.span.user, text) for op in others if line_of(op.span) not in lines}
    return replace(finding, labels=(*finding.labels, *list(more.values())[:_MAX_OTHER_LINES]))


def point(index: Sequence[Any], extents: Dim3) -> str:
    rank = max((axis + 1 for axis, extent in enumerate(extents) if extent > 1), default=1)
    return str(index[0]) if rank == 1 else f"({', '.join(map(str, index[:rank]))})"


def thread_name(geometry: Geometry, block: int, rank: int) -> str:
    thread = point(unravel(rank, geometry.block), geometry.block)
    return f"thread {thread} of block {point(unravel(block, geometry.grid), geometry.grid)}"


class Words:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.survey = setup, setup.survey
        self.geometry, self.reader = setup.geometry, Reader(setup)
        self.python = setup.program.source.language == "python"

    def spell(self, name: str) -> str:
        return f"`{_SPELLINGS[name][not self.python]}`"

    def atomic(self, kind: str) -> str:
        return f"`{atomic_name(kind, 'cuda' if self.python else None)}`"

    @cached_property
    def has_orders(self) -> bool:
        """Whether the kernel has accesses that only ``cuda::atomic_ref`` makes."""
        atomics = (op for op in self.survey.targets if op.is_atomic)
        return any(ops.orders_memory(op) or not isinstance(op, ops.Atomic) for op in atomics)

    def has(self, *kinds: type[Op]) -> bool:
        return any(isinstance(op, kinds) for op in self.survey.ops)

    def ignores(self, kind: str, axis: int) -> bool:
        """Whether the kernel never reads this part of the thread's or the block's index."""
        coordinates = (op for op in self.survey.ops if isinstance(op, ops.Coordinate))
        return all((op.kind, op.axis) != (kind, axis) for op in coordinates)

    # Threads

    def block_name(self, block: int) -> str:
        return f"block {point(unravel(block, self.geometry.grid), self.geometry.grid)}"

    def thread_name(self, rank: int) -> str:
        return f"thread {point(unravel(rank, self.geometry.block), self.geometry.block)}"

    def ranks_name(self, ranks: Sequence[int]) -> str:
        """Threads of one block: by their coordinates if they form a box, or else by their linear numbers."""
        if len(ranks) == 1:
            return self.thread_name(ranks[0])
        extents = self.geometry.block
        if extents[0] == self.geometry.threads_per_block:
            return several("thread", ranks)
        axes = [distinct(index) for index in unravel(np.array(ranks), extents)]
        limits = [
            f"threadIdx.{n} = {runs(a)}" for n, a, e in zip("xyz", axes, extents, strict=True) if len(a) < e
        ]
        if limits and np.prod([len(axis) for axis in axes]) == len(ranks):
            return f"the threads with {' and '.join(limits)}"
        return f"{several('thread', ranks)} (in linear order)"

    def thread(self, block: int, rank: int) -> Thread:
        name = thread_name(self.geometry, block, rank)
        return Thread(unravel(block, self.geometry.grid), unravel(rank, self.geometry.block), rank, name)

    def locate(self, number: int) -> tuple[int, int]:
        """The block and the rank of a thread, by its number among all that the simulation started."""
        ordinal, rank = divmod(number, 1 << rank_bits(self.geometry))
        return self.setup.block_of(ordinal), rank

    def site(self, op: Op, threads: Threads, position: int = 0) -> Site:
        thread = self.thread(int(threads.blocks[position]), int(threads.ranks[position]))
        return Site(op.span.user, thread, iterations_of(op, threads.trip))

    # Memory

    def is_dynamic(self, buffer: Buffer) -> bool:
        return buffer.space is Space.SHARED and buffer.nbytes is None

    def shape(self, buffer: Buffer) -> tuple[int, ...]:
        if buffer in self.setup.arrays:
            return tuple(self.setup.arrays[buffer].shape)
        return tuple(extent or 0 for extent in buffer.shape)

    def array_name(self, op: ops.Access, buffer: Buffer) -> str:
        """The name that indices counted from the start of the buffer go with."""
        if not self.is_dynamic(buffer) or op.address.offset.constant != 0:
            return buffer.name
        # A C++ pointer's own start is not known, but the only one in use is the array as the user sees it.
        names = {other.address.name for other in self.survey.accesses[buffer]}
        return ((self.python or len(names) == 1) and op.address.name) or buffer.name

    def item_size(self, op: ops.Access, buffer: Buffer) -> int:
        return op.address.unit if self.is_dynamic(buffer) else buffer.dtype.itemsize

    def element(self, op: ops.Access, buffer: Buffer, byte: int) -> Element:
        """``byte`` counts from the buffer's first element."""
        size = self.item_size(op, buffer)
        if buffer in self.setup.arrays:
            array = self.setup.arrays[buffer]
            shape, index = array.shape, index_at(byte, array.shape, array.strides)
        else:
            known = tuple(extent for extent in buffer.shape if extent is not None)
            shape = known if known == buffer.shape else (declared_bytes(buffer, self.geometry) // size,)
            index = tuple(map(int, np.unravel_index(min(byte // size, int(np.prod(shape)) - 1), shape)))
        return Element(self.array_name(op, buffer), index, buffer.space.value, shape)

    @cached_property
    def _variables(self) -> set[str]:
        """The buffers that hold a C++ variable that is no array."""
        pointers = {param.buffer for param in self.setup.program.array_params if not param.symbol}
        return {
            buffer.name
            for buffer, accesses in self.survey.accesses.items()
            if buffer.nbytes == buffer.dtype.itemsize
            and buffer not in pointers
            and all(subscript.index.constant == 0 for op in accesses for subscript in op.address.subscripts)
        }

    def show(self, element: Element) -> str:
        dynamic = (buffer.name for buffer in self.setup.program.buffers if self.is_dynamic(buffer))
        if self.python and element.array in dynamic:
            # Reached through a slice, whose start is no longer known.
            return f"element {element.index[0]} of the dynamic shared memory"
        if self.python or not element.index:
            return f"`{element}`"
        if element.array in self._variables:
            return f"`{element.array}`"
        return f"`{element.array}{''.join(f'[{index}]' for index in element.index)}`"


def index_at(byte: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    """The element of a strided array that holds a byte."""
    byte -= sum(min(stride, 0) * (extent - 1) for extent, stride in zip(shape, strides, strict=True))
    index = [0] * len(shape)
    for axis in sorted(range(len(shape)), key=lambda axis: -abs(strides[axis])):
        if strides[axis] and shape[axis] > 1:
            step = min(byte // abs(strides[axis]), shape[axis] - 1)
            byte -= step * abs(strides[axis])
            index[axis] = step if strides[axis] > 0 else shape[axis] - 1 - step
    return tuple(index)
