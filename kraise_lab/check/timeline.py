"""What one block did between its barriers, as plain data for the view."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from kraise_lab.check.witness import Action
from kraise_lab.ir import Array, Dim3, DType

Ending: TypeAlias = Literal["barrier", "syncwarp", "grid-sync", "end"]


@dataclass(frozen=True)
class TracedArray:
    """Its name is unique in a timeline. Dynamic shared memory takes the type that it is first used as."""

    name: str
    space: str
    shape: tuple[int, ...]
    dtype: DType


@dataclass(frozen=True, eq=False)
class TracedAccess:
    """Thread ``threads[n]`` (its rank in the block) touched ``elements[n]`` (a flat index in C order)."""

    array: str
    kind: Action
    line: int | None
    threads: Array
    elements: Array


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A shared array at the end of a step. ``values`` mean nothing where ``written`` is false."""

    values: Array
    written: Array


@dataclass(frozen=True, eq=False)
class Step:
    """From one barrier to the next."""

    accesses: tuple[TracedAccess, ...]
    shared: dict[str, Snapshot]
    active: Array
    """For each rank, whether it touched shared or global memory."""
    alive: Array
    """For each rank, whether it was still running as the step began."""
    ended_by: Ending
    barrier_line: int | None
    variables: dict[str, int]
    """The integers of the enclosing loops that all threads agree on, outermost first."""
    omitted: int = 0
    """How many more accesses there were than a step keeps."""


@dataclass(frozen=True, eq=False)
class Timeline:
    block: Dim3
    block_dim: Dim3
    grid: Dim3
    exists: Array
    """For each rank, whether it is inside the ndrange."""
    arrays: tuple[TracedArray, ...]
    steps: tuple[Step, ...]
    incomplete: str = ""
    """Why the steps stop before the block's end, if they do."""
