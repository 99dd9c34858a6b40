"""What the interpreter tells those who watch it. No array in an event is changed afterwards."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kraise_lab.analysis.survey import Survey
from kraise_lab.ir import Array, Buffer, Geometry, Op, Program, Region, Value, ops
from kraise_lab.simulate.atomics import Update
from kraise_lab.simulate.faults import Fault
from kraise_lab.simulate.memory import Memory, Place
from kraise_lab.simulate.threads import Batch, Lap, Threads, Visit
from kraise_lab.simulate.warps import Exchange


@dataclass(frozen=True, eq=False)
class Setup:
    """A launch as it begins."""

    program: Program
    geometry: Geometry
    survey: Survey
    arrays: Mapping[Buffer, Array]
    """The arguments, as they were given."""
    places: Mapping[Buffer, Place]
    """Of the buffers that all blocks share."""
    order: Array | None
    """The linear numbers of the blocks as they will start, unless all do and in order."""
    scalars: Mapping[Hashable, Any] = field(default_factory=dict)
    """The value of each field of each scalar parameter."""

    def block_of(self, ordinal: int) -> int:
        """The linear number in the grid of the block that starts after this many others."""
        return ordinal if self.order is None else int(self.order[ordinal])


@dataclass(frozen=True, eq=False)
class Summary:
    """A launch as it ends."""

    setup: Setup
    stopped: str
    """Why it stopped early, if it did."""
    blocks_done: int
    entered: Collection[Region]
    """By at least one thread."""
    read_undefined: bool
    """Whether an undefined value was read, even if nothing came of it."""
    lap: Lap | None = None
    """Where it was when it stopped early."""


@dataclass(slots=True, eq=False)
class Storing:
    """What the values of a store leave unsaid."""

    origins: Sequence[Any]
    """For each value, what is not zero in the threads for which it is undefined; or None."""
    order: Array | None
    """The positions of the threads as they write, unless that is as given. The last to write wins."""


@dataclass(slots=True, eq=False)
class Access:
    """The threads that touch one buffer at one operation. Those that faulted are left out."""

    op: ops.Access
    threads: Threads
    buffer: Buffer
    memory: Memory
    start: int
    """The byte of the allocation at which the buffer's first element lies."""
    index: Array
    """For each thread, where it starts in ``memory``, in elements of ``op.element``."""
    values: Sequence[Any] = ()
    """What a store is about to write: ``op.count`` arrays, or scalars where all threads agree."""
    wrote: Array | None = None
    """For a compare-and-swap, which threads succeeded."""
    detail: Storing | Update | None = None
    """Of an atomic on floats; and of any store or atomic, if some observer ``wants_values``."""

    @property
    def width(self) -> int:
        """The bytes that each thread touches."""
        return self.op.element.size * self.op.count

    @property
    def offsets(self) -> Array:
        """Bytes from the start of the allocation, of the block's shared array, or of the local array."""
        return self.memory.within_copy(self.index * self.op.element.size)

    def held(self, positions: Array) -> tuple[Array, Array | None]:
        """A row for each of these threads, of what it finds there now; and which are undefined, if any."""
        index = self.index[positions, None] + np.arange(self.op.count)
        found = self.memory.undefined_at(index.ravel(), self.op.element.size)
        undefined = None if found is None else found[0].reshape(index.shape) != 0
        return self.memory.typed(self.op.element).take(index), undefined


class Observer:
    """Override what you need."""

    largest_batch: int | None = None
    """The most threads that it wants to be run at once. It is read after ``start``."""
    wants_values = False
    """Whether to hear of ``exchange``, ``gather`` and ``Access.detail``, which take time."""
    follows = False
    """Whether to hear of those, and of ``compute`` and ``copy``. It may become true in ``overflow``."""
    spoils_failed_reads = False
    """Whether a read that faults gives an undefined value. Zero keeps one fault from causing others."""

    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        """Comes first. Call ``tick`` during long work: it raises ``Stop`` when the time is up."""

    def begin(self, batch: Batch) -> None:
        """Blocks start. Several batches are alive at once only if some threads wait for other blocks."""

    def end(self, batch: Batch) -> None:
        """Nothing more will happen in these blocks."""

    def step(self, op: Op, threads: Threads) -> None:
        """Threads come to any operation. Overriding this slows the simulation down."""

    def compute(self, op: Op, threads: Threads, values: Mapping[Any, Any]) -> None:
        """After an operation that involves neither memory nor other threads. Do not keep ``values``."""

    def copy(
        self, op: ops.If | ops.Loop, threads: Threads, targets: Sequence[Value], sources: Sequence[Value]
    ) -> None:
        """A branch or a loop passes values on. A loop's results are set at each test, ending it or not."""

    def overflow(self, op: Op, threads: Threads, values: Mapping[Any, Any]) -> None:
        """The operation under way may be making a NaN or an infinity, or an offset that wraps."""

    def watches(self, buffer: Buffer) -> bool:
        """Whether to hear of the accesses to a buffer. It is asked again if it begins to follow."""
        return True

    def access(self, access: Access) -> None:
        """Before a load or a store; after an atomic, whose threads went in the order given."""

    def barrier(self, visit: Visit, slots: Array) -> None:
        """Threads pass a block barrier or a grid sync, which orders the blocks in these slots."""

    def grid_sync(self) -> None:
        """The whole grid has met. ``barrier`` follows for each batch."""

    def warp_sync(self, visits: Sequence[Visit], warps: Array, masks: Array) -> None:
        """Lanes pass a ``syncwarp``: one group for each warp and mask. Several visits met if it branched."""

    def exchange(self, parties: Sequence[Exchange]) -> None:
        """Lanes have shuffled, voted, matched or reduced. Several parties met if it branched."""

    def gather(self, visits: Sequence[Visit], votes: Sequence[Exchange]) -> None:
        """All who pass a barrier or a grid sync together, and how they voted if it takes a vote."""

    def fence(self, op: ops.Fence, threads: Threads) -> None:
        """Threads pass a fence."""

    def record(self, op: ops.Record, threads: Threads, held: Any, defined: Any) -> None:
        """A source variable changes. ``held`` and ``defined`` are arrays, or scalars where all agree.

        An address is a tuple of them: the buffer's position in the program, the byte in it, and any ``axes``.
        """

    def statement(self, op: ops.Statement, threads: Threads, places: Sequence[Place]) -> None:
        """Threads have run a statement of the source. ``places`` has the memory of each buffer."""

    def exit(self, threads: Threads) -> None:
        """Threads end."""

    def fault(self, fault: Fault) -> None:
        """Something went wrong, and the simulation goes on where it can."""
