"""What a census gives. Its totals are for the whole launch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kraise_lab.check.census.contention import Crowd
from kraise_lab.check.census.reuse import Reuse
from kraise_lab.check.traffic import Request, Traffic
from kraise_lab.ir import Array, Buffer, Geometry, Op, Program, ops


class Runs(NamedTuple):
    """How often an operation is run."""

    lanes: float = 0
    warps: float = 0
    packed: float = 0
    """By the warps that would do if each block's active threads were neighbours."""
    rounds: float = 0
    """By blocks."""


@dataclass(frozen=True)
class Use:
    """One operation's accesses to one buffer."""

    op: ops.Access
    buffer: Buffer
    sampled: Traffic
    total: Traffic
    worst: int
    examples: Sequence[Request]
    reuse: Reuse
    crowd: Crowd
    bounds: tuple[int, int]
    """In global memory, the lowest byte that was touched, and the one after the highest."""

    @property
    def busiest(self) -> float:
        """The updates of one address in global memory."""
        return self.crowd.address * self.total.lanes


@dataclass(frozen=True)
class Sampling:
    """How far totals can be trusted. Its text is empty if they are exact."""

    blocks: int = 0
    sampled: int = 0
    error: float = 0
    """The standard error of the launch's work, as a share of it, had the blocks been drawn at random."""
    skips_trips: bool = False
    doubts: tuple[tuple[int, str], ...] = ()
    """The lines whose counts are rough, and why."""

    def __str__(self) -> str:
        blocks = [f"{self.sampled:,} of {self.blocks:,} blocks"] * (self.sampled < self.blocks)
        parts = " and ".join(blocks + ["some trips of its long loops"] * self.skips_trips)
        error = f", to about {self.error:.0%}" * (self.error >= 0.01)
        return parts and f"scaled from {parts}{error}"

    def cautions(self, line_offset: int = 0) -> list[str]:
        return [f"line {line + line_offset}: {why}." for line, why in self.doubts]


@dataclass(frozen=True)
class Census:
    program: Program
    geometry: Geometry
    runs: Mapping[Op, Runs]
    splits: Mapping[Op, float]
    """For a branch or a loop, the times that a warp's lanes went different ways."""
    uses: Sequence[Use]
    sizes: Mapping[Buffer, int]
    """The bytes of the allocation that each global buffer lies in."""
    memories: Mapping[Buffer, Buffer]
    """For each global buffer, the one that stands for all that it overlaps."""
    weights: Array
    """For each block of the sample, how many it stands for."""
    lengths: Array
    """For each block of the sample, the operations that any of its warps ran."""
    incomplete: str
    """Why some blocks did not run to their end, if so. The totals are then too low."""
    sampling: Sampling
    in_order: bool
    """Whether blocks wait for each other or share out work, so that the simulator's order shaped them."""

    @property
    def longest(self) -> float:
        """The length of the longest sampled block, over that of an average one."""
        if self.in_order or not self.lengths.any():
            return 1
        return float(self.lengths.max() * self.geometry.blocks / (self.lengths @ self.weights))

    def of(self, op: Op) -> Runs:
        return self.runs.get(op, Runs())

    def trips(self, loop: ops.Loop) -> float:
        """Of a warp that comes to it, on average."""
        first = next(iter(loop.body.ops or loop.header.ops), loop)
        return self.of(first).warps / max(self.of(loop).warps, 1e-9)
