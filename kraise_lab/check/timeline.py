"""What one block did, step by step, as plain data for the view."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from kraise_lab.check.witness import Action, Iteration
from kraise_lab.errors import Span
from kraise_lab.ir import Array, Dim3, DType, ops

Ending: TypeAlias = Literal["barrier", "syncwarp", "grid-sync", "exchange", "end"]


class State(enum.IntEnum):
    """Of a byte of shared memory."""

    UNWRITTEN = 0
    FOREIGN = 1
    """Written, but used only as another type."""
    DEFINED = 2
    UNDEFINED = 3
    """Written with a value that came of unwritten memory, or the like."""


@dataclass(frozen=True)
class TracedArray:
    """Its name is unique in a timeline. Shared memory that is used as several types is an array of each."""

    name: str
    space: str
    shape: tuple[int, ...]
    dtype: DType
    is_variable: bool = False
    """A C++ variable that is no array, though its shape is ``(1,)``."""


@dataclass(frozen=True, eq=False)
class TracedAccess:
    """Thread ``threads[n]`` (its rank in the block) touched ``elements[n]`` (a flat index in C order)."""

    array: str
    kind: Action
    line: int | None
    threads: Array
    elements: Array
    values: Array
    """What each read or wrote, or what an atomic found."""
    after: Array | None = None
    """What an atomic left."""
    undefined: Array | None = None
    """Which values are undefined, if any is."""
    within: Array | None = None
    """The byte of the element at which each value starts, unless they are whole elements."""
    operation: str = ""
    """An atomic's, such as ``add``."""

    def part(self, positions: Array) -> TracedAccess:
        columns: dict[str, Any] = {
            name: held[positions] for name, held in vars(self).items() if isinstance(held, np.ndarray)
        }
        return replace(self, **columns)


@dataclass(frozen=True, eq=False)
class Refusal:
    """An access that touched nothing, as it was out of bounds or misaligned."""

    array: str
    kind: Action
    line: int | None
    threads: Array
    problem: str
    indices: Array | None = None
    """For each thread, the index that is out of bounds."""

    def part(self, positions: Array) -> Refusal:
        indices = None if self.indices is None else self.indices[positions]
        return replace(self, threads=self.threads[positions], indices=indices)


Event: TypeAlias = TracedAccess | Refusal


@dataclass(frozen=True, eq=False)
class TracedExchange:
    """One round of a shuffle, a vote, a match or a reduction. Each array has an item for each thread."""

    operation: str
    """As CUDA names it, such as ``shfl_down``, ``ballot``, ``reduce_add`` or ``syncthreads_or``."""
    round: int
    """Its number, from 1, among exchanges that follow each other with no other step between."""
    threads: Array
    masks: Array
    present: Array
    """The mask of the lanes that did it together with this thread."""
    before: Array
    after: Array
    undefined_before: Array
    undefined_after: Array
    sources: Array
    """The lane that a shuffle reads, which is the thread's own if it would be out of range."""
    amounts: Array
    """A shuffle's lane, delta or lane mask."""
    widths: Array

    @property
    def is_shuffle(self) -> bool:
        return self.operation.startswith("shfl")

    @property
    def is_of_block(self) -> bool:
        """Whether it is a barrier's vote, which has no mask."""
        return self.operation.startswith("syncthreads")

    @property
    def is_vote(self) -> bool:
        return self.is_of_block or self.operation in get_args(ops.VoteKind)

    def voters(self, given: bool) -> Array:
        """The threads that vote so."""
        return np.asarray(self.threads[(self.before == given) & ~self.undefined_before])


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A shared array at the end of a step. ``values`` mean nothing where ``written`` is false."""

    values: Array
    states: Array
    """The ``State`` of each byte: the shape of ``values``, and one more axis."""

    @cached_property
    def state(self) -> Array:
        """The ``State`` of each element. One that is defined only in part is undefined."""
        least, most = self.states.min(-1), self.states.max(-1)
        return np.where((most == State.DEFINED) & (least < most), np.uint8(State.UNDEFINED), most)

    @cached_property
    def written(self) -> Array:
        return np.asarray((self.states >= State.DEFINED).any(-1))


@dataclass(frozen=True, eq=False)
class Step:
    """From one barrier or exchange to the next; or an exchange itself."""

    events: tuple[Event, ...]
    """In the order in which they happened."""
    shared: Mapping[str, Snapshot]
    active: Array
    """For each rank, whether it touched shared, global or constant memory, or took part in the exchange."""
    alive: Array
    """For each rank, whether it was still running as the step began."""
    ended_by: Ending
    barrier_line: int | None
    variables: dict[str, int]
    """The integers of the enclosing loops that all threads agree on, outermost first."""
    omitted: int = 0
    """How many more accesses there were than a step keeps. ``Timeline.select`` gives those too."""
    lost_writes: frozenset[str] = frozenset()
    """The arrays that those write."""
    exchange: TracedExchange | None = None
    other_lines: tuple[int, ...] = ()
    """Of the barriers at which some threads wait instead of that at ``barrier_line``."""
    serial: int = 0
    """By which another simulation of the same execution knows it."""

    @cached_property
    def accesses(self) -> tuple[TracedAccess, ...]:
        return tuple(event for event in self.events if isinstance(event, TracedAccess))


@dataclass(frozen=True)
class Moment:
    """A thread of the block at a place in the source, in one iteration of each loop."""

    span: Span
    rank: int
    iterations: tuple[Iteration, ...]


class Selection:
    """Takes from a step's events what concerns one thread, or one element: ``most`` items after ``skip``."""

    def __init__(self, chosen: Callable[[Event], Array], skip: int, most: int) -> None:
        self._chosen, self._skip, self._most = chosen, skip, most
        self.events: list[Event] = []
        self.total = 0

    def offer(self, event: Event) -> None:
        positions = np.flatnonzero(self._chosen(event))
        first = self._skip - self.total
        if len(wanted := positions[max(first, 0) : max(first + self._most, 0)]):
            self.events.append(event.part(wanted))
        self.total += len(positions)


@dataclass(frozen=True, eq=False)
class Timeline:
    block: Dim3
    block_dim: Dim3
    grid: Dim3
    exists: Array
    """For each rank, whether it is inside the ndrange."""
    arrays: tuple[TracedArray, ...]
    steps: Sequence[Step]
    """Only some of very many are in memory. The block is simulated again for the others."""
    select: Callable[[int, Selection], None]
    """Offers a selection every event of the step at a position, those that it omits too."""
    incomplete: str = ""
    """Why the steps stop before the block's end, if they do."""
    found: int | None = None
    """The position of the step that holds the moment that was sought."""
