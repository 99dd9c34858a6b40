"""What a kernel is raised for, and what comes out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from kraise_lab.errors import Span, at_line
from kraise_lab.ir import Geometry, Layout, Program, Scalar
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.record import Firing, Record
from kraise_lab.raising.algebra.tensors import Input, Tensor


@dataclass(frozen=True)
class Problem:
    program: Program
    geometry: Geometry
    layout: Layout
    """Of ``program.array_params``."""
    known: tuple[tuple[int, int, Scalar], ...] = ()
    """The position, the field and the value of each scalar that is compiled in."""
    narrow: frozenset[int] = frozenset()
    """The positions of 64-bit scalars that will arrive in 32 bits."""
    max_trips: int | None = None
    general: bool = False
    """Take the general path throughout: a scheduler, gathers and scatters."""
    explained: bool = False
    """Record every line that a term came from, and the rules that fired."""

    @property
    def size_limit(self) -> int:
        """The most elements that an intermediate may have."""
        arrays = (self.layout.sizes[view.allocation] // view.dtype.itemsize for view in self.layout.views)
        threads = self.geometry.blocks * self.geometry.threads_per_block
        return costs.size_limit(threads, max(arrays, default=0))


class Fault(NamedTuple):
    """Something that can only be found while running: a failed assertion, or a loop past its bound."""

    span: Span
    message: str

    def __str__(self) -> str:
        return at_line(self.message, self.span)


@dataclass
class Function:
    """A kernel as a function from tensors to tensors."""

    problem: Problem
    arrays: dict[int, Input]
    """For each allocation."""
    scalars: dict[tuple[int, int], Input]
    """By position and field."""
    outputs: dict[int, Tensor]
    """For each allocation that the source may write."""
    faults: list[Fault]
    failed: Tensor
    """A bool for each of the faults."""
    remarks: list[tuple[int | None, str]]
    """What happened to lines that leave no trace in the tensors."""
    record: Record

    @property
    def rules(self) -> list[Firing]:
        return self.record.firings()

    @property
    def roots(self) -> list[Tensor]:
        return [*self.outputs.values(), self.failed]

    def with_roots(self, roots: list[Tensor]) -> Function:
        *outputs, failed = roots
        return replace(self, outputs=dict(zip(self.outputs, outputs, strict=True)), failed=failed)
