"""The evidence behind each finding, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from kraise_lab.errors import Span
from kraise_lab.ir import Dim3, Op, Scalar, ops

Action: TypeAlias = Literal["read", "write", "atomic"]
Relation: TypeAlias = Literal["same-warp", "same-block", "different-blocks"]


@dataclass(frozen=True)
class Thread:
    block: Dim3
    thread: Dim3
    rank: int
    """Its linear number in its block."""
    name: str
    """As messages spell it: ``thread 3 of block (1, 0)``."""


@dataclass(frozen=True)
class Iteration:
    line: int
    number: int
    """Counted from 1."""
    variables: tuple[tuple[str, int], ...] = ()
    """The loop's integer variables that all threads agreed on as this iteration began."""

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value}" for name, value in self.variables)
        return f"iteration {self.number}" + (f" ({values})" if values else "")


@dataclass(frozen=True)
class Site:
    """One thread at one moment. ``iterations`` has the enclosing loops, outermost first."""

    span: Span
    thread: Thread
    iterations: tuple[Iteration, ...] = ()


@dataclass(frozen=True)
class Element:
    array: str
    index: tuple[int, ...]
    space: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.array}[{', '.join(map(str, self.index))}]" if self.index else self.array


@dataclass(frozen=True)
class Touch:
    site: Site
    action: Action
    element: Element


@dataclass(frozen=True)
class RaceWitness:
    """For ``race``, ``same-value-race`` and ``stale-read``. ``first`` ran first in the simulation."""

    first: Touch
    second: Touch
    relation: Relation
    reason: str
    """Why nothing orders them."""


@dataclass(frozen=True)
class Waiting:
    span: Span
    ranks: tuple[int, ...]
    iterations: tuple[Iteration, ...] = ()


@dataclass(frozen=True)
class BarrierWitness:
    """For ``barrier-divergence`` and ``exit-before-barrier``: where the threads of one block are."""

    block: Dim3
    waiting: tuple[Waiting, ...]
    exited: tuple[int, ...] = ()
    condition: Span | None = None
    """The branch or loop that split them."""


@dataclass(frozen=True)
class BoundsWitness:
    """For ``out-of-bounds`` and ``negative-index``. ``axis`` is None where only the whole array bounds it."""

    site: Site
    action: Action
    array: str
    axis: int | None
    index: int
    extent: int


@dataclass(frozen=True)
class AlignmentWitness:
    site: Site
    action: Action
    array: str
    offset: int
    alignment: int


@dataclass(frozen=True)
class UndefinedWitness:
    """For ``uninitialized-read``. ``element`` is None for a variable."""

    read: Site
    use: Site
    name: str
    element: Element | None = None
    writers: tuple[int, ...] = ()
    """The ranks of the threads that would have written it and its unwritten neighbours, if known."""


@dataclass(frozen=True)
class MaskWitness:
    """For ``warp-mask``. ``lanes`` are at fault: the omitted caller, the absent lanes, or the source."""

    site: Site
    problem: Literal["omits-caller", "absent-lane", "absent-source", "bad-width"]
    mask: int
    lanes: tuple[int, ...]


@dataclass(frozen=True)
class ValueWitness:
    """For arithmetic that goes wrong, and for ``assertion`` and ``non-termination``."""

    site: Site
    operands: tuple[Scalar, ...] = ()


@dataclass(frozen=True)
class CoverageWitness:
    """For ``unwritten-output``."""

    first_unwritten: Element
    written: int
    size: int


Witness: TypeAlias = (
    RaceWitness
    | BarrierWitness
    | BoundsWitness
    | AlignmentWitness
    | UndefinedWitness
    | MaskWitness
    | ValueWitness
    | CoverageWitness
)


def action_of(op: Op) -> Action:
    return "read" if isinstance(op, ops.Load) else "write" if isinstance(op, ops.Store) else "atomic"
