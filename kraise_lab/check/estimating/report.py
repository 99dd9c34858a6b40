"""What an estimate of GPU time gives back, and two of them side by side."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kraise_lab.check.census import Sampling
from kraise_lab.hardware.occupancy import LaunchConfig

Limiter: TypeAlias = Literal[
    "memory bandwidth",
    "L2 cache",
    "L1 cache",
    "shared memory",
    "instructions",
    "float32 arithmetic",
    "float64 arithmetic",
    "special functions",
    "atomics",
    "latency",
    "block scheduling",
    "launch overhead",
]

MEANINGS: dict[Limiter, str] = {
    "memory bandwidth": "bytes to and from the GPU's main memory",
    "L2 cache": "sectors between the multiprocessors and the cache that they share",
    "L1 cache": "requests to global memory, which take a turn for each line that they touch",
    "shared memory": "passes over the banks, and shuffles",
    "instructions": "all that warps must issue, however few of their lanes are active",
    "float32 arithmetic": "additions and products",
    "float64 arithmetic": "additions and products",
    "special functions": "roots, quotients, exponentials and conversions",
    "atomics": "updates, which take turns at each address",
    "latency": "warps waiting for earlier results, with too few others to run meanwhile",
    "block scheduling": "starting many short blocks",
    "launch overhead": "starting any kernel at all",
}


@dataclass(frozen=True, repr=False)
class Estimate:
    """Counts are for the whole launch."""

    kernel: str
    config: LaunchConfig
    seconds: float
    limits: Mapping[Limiter, float]
    """The seconds that each part of the GPU would take if it were the only limit, the longest first."""
    dram_bytes: int
    l2_bytes: int
    l1_bytes: int
    """The sectors that requests to global memory touch."""
    shared_wavefronts: int
    instructions: int
    """Each is issued for one warp."""
    flops: int
    """Of active threads. A multiply-add is two."""
    float64_flops: int
    atomics: int
    peak_flops: float
    """A second, at this kernel's mix of float32 and float64."""
    peak_instructions: float
    peak_bandwidth: float
    sampling: Sampling
    incomplete: str = ""
    """Why the sampled blocks did not all run to their end, if so. The time is then a lower bound."""
    is_ragged: bool = False
    """Whether a few blocks take far longer than the rest, so that the sample may have missed the longest."""

    @property
    def gpu(self) -> str:
        return self.config.gpu.name

    @property
    def limiter(self) -> Limiter:
        return next(iter(self.limits))

    @property
    def intensity(self) -> float:
        """Floating-point operations for each byte of main memory."""
        return self.flops / max(self.dram_bytes, 1)

    @property
    def summary(self) -> str:
        return f"{self.kernel}: an estimated {self.time} on the {self.gpu}, limited by {self.limiter}"

    @property
    def time(self) -> str:
        return figure(self.seconds, "s") + " or more" * bool(self.incomplete)

    def cautions(self, line_offset: int = 0) -> list[str]:
        stopped = [f"the count stopped early, so the time is a lower bound: {self.incomplete}."]
        ragged = ["a few blocks take far longer than most, and the sample may have missed the longest."]
        return stopped * bool(self.incomplete) + ragged * self.is_ragged + self.sampling.cautions(line_offset)

    def beside(self, *others: Estimate) -> SideBySide:
        for other in others:
            if not isinstance(other, Estimate):
                raise TypeError(f"an estimate goes beside another estimate, not a {type(other).__name__}")
        return SideBySide((self, *others))

    def format(self, line_offset: int = 0) -> str:
        return self.beside().format(line_offset)

    def __repr__(self) -> str:
        return self.format()

    def _repr_html_(self) -> str:
        return self.beside()._repr_html_()


_COUNTS = {
    "main memory": ("dram_bytes", "B"),
    "L2 traffic": ("l2_bytes", "B"),
    "L1 traffic": ("l1_bytes", "B"),
    "shared wavefronts": ("shared_wavefronts", ""),
    "warp instructions": ("instructions", ""),
    "floating-point operations": ("flops", ""),
    "atomic updates": ("atomics", ""),
}


@dataclass(frozen=True, repr=False)
class SideBySide:
    """It prints as a table, with a column for each estimate."""

    estimates: Sequence[Estimate]

    @property
    def names(self) -> list[str]:
        """With as much as tells them apart."""
        every = self.estimates
        names = [e.kernel + f" on {e.gpu}" * any(e.gpu != other.gpu for other in every) for e in every]
        return [name + f" ({n})" * (names.count(name) > 1) for n, name in enumerate(names, 1)]

    @property
    def rows(self) -> list[list[str]]:
        every = self.estimates
        rows = [
            ["estimated time", *(e.time for e in every)],
            ["limited by", *(e.limiter for e in every)],
            ["occupancy", *(f"{e.config.occupancy:.0%}" for e in every)],
        ]
        for title, (name, unit) in _COUNTS.items():
            if any(counts := [getattr(e, name) for e in every]):
                rows.append([title, *(figure(count, unit) for count in counts)])
        return rows

    @property
    def _limits(self) -> list[list[str]]:
        """One that is far below the time says nothing."""
        every = self.estimates
        shown = {name: None for e in every for name, time in e.limits.items() if time >= e.seconds / 5}
        return [[f"{name} alone", *(figure(e.limits[name], "s") for e in every)] for name in shown]

    @property
    def summary(self) -> str:
        if len(self.estimates) == 1:
            return self.estimates[0].summary
        if any(estimate.incomplete for estimate in self.estimates):
            return "a lower bound cannot say which is faster"
        ranked = sorted(zip((e.seconds for e in self.estimates), self.names, strict=True))
        (least, fastest), (most, slowest) = ranked[0], ranked[-1]
        if most < _TELLING * least:
            return "their estimated times are too close to say which is faster"
        return f"{fastest} is estimated to be {figure(most / least, '')} times as fast as {slowest}"

    def cautions(self, line_offset: int = 0) -> list[str]:
        """The offset is for the first kernel's lines."""
        return [
            f"{name}: " * (len(self.estimates) > 1) + caution
            for name, estimate in zip(self.names, self.estimates, strict=True)
            for caution in estimate.cautions(line_offset * (estimate is self.estimates[0]))
        ]

    def format(self, line_offset: int = 0) -> str:
        rows = [["", *self.names], *self.rows, *self._limits]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        table = ["  ".join([title.ljust(first), *map(str.rjust, cells, widths)]) for title, *cells in rows]
        return "\n".join([*table, "", *self.cautions(line_offset), self.summary])

    def __repr__(self) -> str:
        return self.format()

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            title, *rest = map(html.escape, cells)
            return f"<tr><th>{title}</th>{''.join(f'<{tag}>{cell}</{tag}>' for cell in rest)}</tr>"

        head, body = (
            row(["", *self.names], "th"),
            "".join(row(cells, "td") for cells in self.rows + self._limits),
        )
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in [*self.cautions(), self.summary])
        return f"<div><table><thead>{head}</thead><tbody>{body}</tbody></table>{notes}</div>"


_TELLING = 1.15
_PREFIXES = {-3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G", 4: "T", 5: "P"}


def figure(number: float, unit: str) -> str:
    """Two digits, as an estimate has no more."""
    rounded = float(f"{number:.2g}")
    power = max((power for power in _PREFIXES if rounded >= 1000.0**power * 0.999), default=0)
    power = min(power, 0) if unit == "s" else power
    digits = f"{rounded / 1000.0**power:,.1f}".removesuffix(".0")
    return f"{digits} {_PREFIXES[power]}{unit}".rstrip()
