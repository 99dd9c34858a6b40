"""What a profile gives back: each line's sectors, bank conflicts, contention and divergence."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field

from kraise_lab.check.census import Sampling
from kraise_lab.check.witness import Action


@dataclass(frozen=True)
class Totals:
    """For the whole launch, so that two kernels can be compared."""

    requests: int = 0
    sectors: int = 0
    ideal_sectors: int = 0
    shared_requests: int = 0
    wavefronts: int = 0
    bank_conflicts: int = 0
    atomics: int = 0
    """Each is one thread's update, in global or shared memory."""
    collisions: int = 0
    """The atomics that wait for another lane of their warp, on the same address."""
    busiest_address: int = 0
    """The most updates that one atomic in the source makes to one address of global memory."""
    warp_operations: int = 0
    active_lanes: float = 32
    """Of a warp's 32, on average over those operations."""
    divergent_branches: int = 0
    """The times that a warp's lanes went different ways, at a branch or at a loop's test."""

    def __str__(self) -> str:
        sectors = f"{_count(self.sectors, 'sector')} against an ideal {self.ideal_sectors:,}"
        parts = [f"{sectors}, and {_count(self.bank_conflicts, 'bank conflict')}"]
        if self.collisions or self.busiest_address > 1:
            busiest = f", and {self.busiest_address:,} fall on one address" * (self.busiest_address > 1)
            parts.append(f"{self.collisions:,} of {self.atomics:,} atomics collide in their warp{busiest}")
        if self.divergent_branches:
            branches = _count(self.divergent_branches, "divergent branch", "es")
            parts.append(f"{branches}, and {self.active_lanes:.1f} of 32 lanes active")
        return "; ".join(parts)


def _count(number: int, noun: str, ending: str = "s") -> str:
    return f"{number:,} {noun}{ending * (number != 1)}"


@dataclass(frozen=True)
class AccessProfile:
    """All of one line's accesses of one kind to one array."""

    array: str
    space: str
    kind: Action
    requests: int
    """One for each warp and instruction."""
    transactions: int
    """32-byte sectors of global memory, or wavefronts of shared memory."""
    ideal: int
    worst: int
    advice: str = ""


@dataclass(frozen=True)
class LineProfile:
    line: int
    text: str
    active_lanes: float
    """Of a warp's 32, on average over the line's operations."""
    accesses: tuple[AccessProfile, ...] = ()
    total: Totals = Totals()
    branch_advice: str = ""

    def _in(self, space: str) -> list[AccessProfile]:
        return [access for access in self.accesses if access.space == space]

    @property
    def requests(self) -> int:
        return sum(access.requests for access in self._in("global"))

    @property
    def sectors(self) -> int:
        return sum(access.transactions for access in self._in("global"))

    @property
    def ideal_sectors(self) -> int:
        """The fewest that could hold the distinct bytes of each request."""
        return sum(access.ideal for access in self._in("global"))

    @property
    def shared_requests(self) -> int:
        return sum(access.requests for access in self._in("shared"))

    @property
    def wavefronts(self) -> int:
        return sum(access.transactions for access in self._in("shared"))

    @property
    def ideal_wavefronts(self) -> int:
        return sum(access.ideal for access in self._in("shared"))

    @property
    def bank_conflicts(self) -> int:
        """Wavefronts beyond the ideal, as Nsight Compute counts conflicts."""
        return self.wavefronts - self.ideal_wavefronts

    @property
    def worst_conflict(self) -> int:
        """The n of the worst n-way conflict: 1 if there is none, and 0 with no shared access."""
        return max((access.worst for access in self._in("shared")), default=0)

    @property
    def advice(self) -> str:
        worst = max(self.accesses, key=lambda a: (bool(a.advice), a.transactions - a.ideal), default=None)
        return (worst.advice if worst else "") or self.branch_advice


@dataclass(frozen=True, repr=False)
class Profile:
    """``profile[n]`` is line n. ``total`` is for the whole launch, and the rest for the sampled blocks."""

    kernel: str
    lines: tuple[LineProfile, ...]
    blocks: int
    blocks_profiled: int
    incomplete: str = ""
    """Why the profiled blocks did not all run to their end, if so."""
    total: Totals = Totals()
    sampling: Sampling = field(default_factory=Sampling)

    def __getitem__(self, line: int) -> LineProfile:
        found = next((item for item in self.lines if item.line == line), None)
        if found is None:
            raise KeyError(f"no thread ran line {line}")
        return found

    @property
    def sectors(self) -> int:
        return sum(line.sectors for line in self.lines)

    @property
    def ideal_sectors(self) -> int:
        return sum(line.ideal_sectors for line in self.lines)

    @property
    def bank_conflicts(self) -> int:
        return sum(line.bank_conflicts for line in self.lines)

    @property
    def summary(self) -> str:
        """Of the whole launch."""
        text = f"{self.kernel}: {self.total}"
        remarks = "; ".join(filter(None, [str(self.sampling), self.incomplete]))
        return f"{text} ({remarks})" if remarks else text

    def beside(self, other: Profile) -> list[list[str]]:
        """The rows of a table of both totals, under a row of names."""
        rows = [["whole launch", self.kernel, other.kernel + " (the other)" * (other.kernel == self.kernel)]]
        for name, own in vars(self.total).items():
            if any(pair := (own, getattr(other.total, name))):
                rows.append([name.replace("_", " "), *(f"{round(count, 1):,}" for count in pair)])
        return rows

    def format(self, line_offset: int = 0) -> str:
        columns = {
            "line": [str(line.line + line_offset) for line in self.lines],
            "lanes": [f"{line.active_lanes:.1f}" for line in self.lines],
            "sectors": [f"{line.total.sectors:,}" * bool(line.requests) for line in self.lines],
            "ideal": [f"{line.total.ideal_sectors:,}" * bool(line.requests) for line in self.lines],
            "conflicts": [
                f"{line.total.bank_conflicts:,}" * bool(line.shared_requests) for line in self.lines
            ],
            "worst": [f"{line.worst_conflict}-way" * (line.worst_conflict > 1) for line in self.lines],
        }
        for title, counts in [
            ("collisions", [line.total.collisions for line in self.lines]),
            ("divergent", [line.total.divergent_branches for line in self.lines]),
        ]:
            if any(counts):
                columns[title] = [f"{count:,}" * bool(count) for count in counts]
        rows = list(zip(*([title, *cells] for title, cells in columns.items()), strict=True))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        code = ["", *textwrap.dedent("\n".join(line.text.expandtabs(4) for line in self.lines)).split("\n")]
        table = [
            "  ".join([*map(str.rjust, row, widths), text]).rstrip()
            for row, text in zip(rows, code, strict=False)
        ]
        advice = [f"line {line.line + line_offset}: {line.advice}" for line in self.lines if line.advice]
        return "\n".join([*table, "", *advice, *self.sampling.cautions(line_offset), self.summary])

    def __repr__(self) -> str:
        return self.format()
