"""Where one element came from, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np

from kraise_lab.check.words import listed, point, runs
from kraise_lab.errors import Source
from kraise_lab.ir import Array, Dim3, Geometry
from kraise_lab.simulate.threads import unravel
from kraise_lab.simulate.values import distinct

_MOST_NAMED = 3


class Writer(NamedTuple):
    block: Dim3
    thread: Dim3
    line: int


class Writers(Sequence[Writer]):
    """In the order of their writes. There may be millions, so each is made when it is asked for."""

    def __init__(self, geometry: Geometry, table: Array) -> None:
        """``table`` has a row for each, of its block's linear number, its rank and its line."""
        self.geometry, self.table = geometry, table

    def __len__(self) -> int:
        return len(self.table)

    @overload
    def __getitem__(self, position: int) -> Writer: ...
    @overload
    def __getitem__(self, position: slice) -> list[Writer]: ...
    def __getitem__(self, position: int | slice) -> Writer | list[Writer]:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        block, rank, line = self.table[position].tolist()
        return Writer(unravel(block, self.geometry.grid), unravel(rank, self.geometry.block), line)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and self[:] == list(other)

    def name(self, writer: Writer) -> str:
        grid, block = self.geometry.grid, self.geometry.block
        return f"thread {point(writer.thread, block)} of block {point(writer.block, grid)}"

    def __repr__(self) -> str:
        shown = [*map(repr, self[:_MOST_NAMED]), *["..."] * (len(self) > _MOST_NAMED)]
        return f"[{', '.join(shown)}]"


class Flow(NamedTuple):
    """The elements of one argument that bear on a result. Indices are flat, in C order, and sorted."""

    indices: Array
    """Those whose values flow into it."""
    times: Array
    """By how many ways each does. One that is summed twice has twice its neighbours' count."""
    shape: tuple[int, ...]
    steering: Array
    """The others that chose an address or a branch on the way."""

    @property
    def usual(self) -> float:
        """The commonest count."""
        if (self.times == self.times[:1]).all():
            return float(self.times[:1].sum())
        counts, how_many = np.unique(self.times, return_counts=True)
        return float(counts[how_many.argmax()])

    @property
    def unusual(self) -> Array:
        """Which of the indices flow in more often than the rest, if those are the fewer."""
        more: Array = self.times > self.usual
        return more if more.sum() <= len(more) // 2 else np.zeros_like(more)


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    of: str
    index: int
    """Flat, in C order."""
    shape: tuple[int, ...]
    value: Any
    lines: tuple[int, ...]
    source: Source
    incomplete: str
    """Why the simulation stopped early, if it did. All else then describes the element at that moment."""
    # A total has millions of writers and inputs, so they are listed only when they are asked for.
    _writers: Callable[[], Writers]
    _flows: Mapping[str, Callable[[], Flow]]

    @cached_property
    def writers(self) -> Writers:
        """Those whose writes to the element count. One that was overwritten does not."""
        return self._writers()

    @cached_property
    def flows(self) -> dict[str, Flow]:
        """For each array parameter, as it was before the launch."""
        return {name: flow() for name, flow in self._flows.items()}

    @cached_property
    def inputs(self) -> dict[str, set[int]]:
        return {name: set(flow.indices.tolist()) for name, flow in self.flows.items()}

    @cached_property
    def steering(self) -> dict[str, set[int]]:
        return {name: set(flow.steering.tolist()) for name, flow in self.flows.items()}

    def __repr__(self) -> str:
        return self.format()

    def format(self, line_offset: int = 0) -> str:
        element = elements_name(self.of, np.array([self.index]), self.shape)
        text = [f"{element} is {self.value!s}, {self.written(line_offset)}"]
        text += [f"{line + line_offset:>5} | {self.source.line(line).strip()}" for line in self.lines]
        for name, flow in self.flows.items() if self.writers else ():
            if count := len(flow.indices):
                found = elements_name(name, flow.indices, flow.shape)
                text.append(f"from {found}" + f": {count:,} elements" * (count > 1) + unusual_use(name, flow))
            if len(flow.steering):
                text.append(f"steered by {elements_name(name, flow.steering, flow.shape)}")
        return "\n".join([*text, f"This is not the end: {self.incomplete}."] if self.incomplete else text)

    def written(self, line_offset: int = 0) -> str:
        writers = self.writers
        if not writers:
            return "as it was before: no thread writes it"
        if len(writers) > _MOST_NAMED:
            blocks, lines = distinct(writers.table[:, 0]), distinct(writers.table[:, 2]) + line_offset
            where = f"{len(blocks):,} blocks" if len(blocks) > 1 else "one block"
            threads = len(distinct(writers.table[:, 0] << 11 | writers.table[:, 1]))
            who = f"{threads:,} threads" if threads > 1 else "one thread"
            return f"written by {who} of {where}, on line{'s' * (len(lines) > 1)} {runs(lines)}"
        return "written by " + listed(
            [f"{writers.name(each)} on line {each.line + line_offset}" for each in writers]
        )


def elements_name(name: str, indices: Array, shape: tuple[int, ...]) -> str:
    """``x[3 to 5]``, or for a box ``x[3 to 5, 7]``."""
    if len(shape) < 2:
        return f"{name}[{runs(indices)}]" if shape else name
    axes = [np.unique(axis) for axis in np.unravel_index(indices, shape)]
    if np.prod([len(axis) for axis in axes]) != len(indices):
        return f"part of {name}[{', '.join(runs(range(axis[0], axis[-1] + 1)) for axis in axes)}]"
    return f"{name}[{('; ' if any(',' in runs(axis) for axis in axes) else ', ').join(map(runs, axes))}]"


def unusual_use(name: str, flow: Flow, quote: str = "") -> str:
    if not len(more := flow.indices[chosen := flow.unusual]):
        return ""
    ratios = np.unique(flow.times[chosen] / flow.usual)
    often = "twice as often as" if ratios.tolist() == [2] else "more often than"
    return f", with {quote}{elements_name(name, more, flow.shape)}{quote} used {often} the rest"
