"""What a profile gives back: each line's sectors, bank conflicts and active lanes."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass

from kraise_lab.check.witness import Action

_PARTICIPLES = {"read": "read", "write": "written", "atomic": "updated"}
_NOTICEABLE = 1.2
"""How far above the ideal a cost must be to deserve advice."""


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

    @property
    def advice(self) -> str:
        if self.transactions < _NOTICEABLE * self.ideal:
            return ""
        subject = f"`{self.array}` is {_PARTICIPLES[self.kind]}"
        if self.space == "shared" and self.kind == "atomic":
            return f"{subject} by up to {self.worst} lanes in one bank, which take turns."
        if self.space == "shared":
            return (
                f"{subject} with up to {self.worst}-way bank conflicts: "
                "pad its rows by one element, or give neighbouring threads neighbouring elements."
            )
        each, ideal = self.transactions / self.requests, self.ideal / self.requests
        cost = f"{subject} in {each:.3g} sectors a warp, where {ideal:.3g} would do"
        if self.transactions < 2 * self.ideal and each - ideal <= 2:
            return f"{cost}: a warp's elements do not start on a multiple of 32 bytes."
        return f"{cost}: give neighbouring threads (in threadIdx.x) neighbouring elements."


@dataclass(frozen=True)
class LineProfile:
    line: int
    text: str
    active_lanes: float
    """Of a warp's 32, on average over the line's operations."""
    accesses: tuple[AccessProfile, ...] = ()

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
        return worst.advice if worst else ""


@dataclass(frozen=True, repr=False)
class Profile:
    """``profile[n]`` is line n. Counts are totals over the blocks that were profiled."""

    kernel: str
    lines: tuple[LineProfile, ...]
    blocks: int
    blocks_profiled: int
    incomplete: str = ""
    """Why the profiled blocks did not all run to their end, if so."""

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
        conflicts = f"{self.bank_conflicts:,} bank conflict{'s' * (self.bank_conflicts != 1)}"
        sectors = f"{self.sectors:,} sectors against an ideal {self.ideal_sectors:,}"
        text = f"{self.kernel}: {sectors}, and {conflicts}"
        if self.blocks_profiled < self.blocks:
            text += f", in {self.blocks_profiled:,} of {self.blocks:,} blocks"
        return f"{text} ({self.incomplete})" if self.incomplete else text

    def format(self, line_offset: int = 0) -> str:
        rows = [("line", "lanes", "sectors", "ideal", "conflicts", "worst")]
        for line in self.lines:
            sectors = (f"{line.sectors:,}", f"{line.ideal_sectors:,}") if line.requests else ("", "")
            worst = f"{line.worst_conflict}-way" * (line.worst_conflict > 1)
            conflicts = f"{line.bank_conflicts:,}" * bool(line.shared_requests)
            rows.append(
                (str(line.line + line_offset), f"{line.active_lanes:.1f}", *sectors, conflicts, worst)
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        code = ["", *textwrap.dedent("\n".join(line.text.expandtabs(4) for line in self.lines)).split("\n")]
        table = [
            "  ".join([*map(str.rjust, row, widths), text]).rstrip()
            for row, text in zip(rows, code, strict=False)
        ]
        advice = [f"line {line.line + line_offset}: {line.advice}" for line in self.lines if line.advice]
        return "\n".join([*table, "", *advice, self.summary])

    def __repr__(self) -> str:
        return self.format()
