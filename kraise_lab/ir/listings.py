"""Generated text of any stage, and the lines of the source that it came from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from kraise_lab.errors import Span
from kraise_lab.ir import ops
from kraise_lab.ir.program import Op, Program

Lines: TypeAlias = tuple[int, ...]
"""Lines of the kernel's own source, the nearest first: an operation's line, then the calls that led to it."""
Row: TypeAlias = tuple[str, Lines]

SHARED = (ops.Coordinate, ops.Extent, ops.Stride, ops.Reference)
"""One of these serves every line that asks for it, and stands at the first."""
_FURTHEST_NAMING = 200


class Part(NamedTuple):
    """Characters ``start`` to ``end`` of one line of a listing."""

    start: int
    end: int
    sources: Lines


@dataclass(frozen=True)
class Listing:
    lines: tuple[tuple[str, int | None], ...]
    """Each line's text, and the source line (if any) that is nearest to it."""
    sources: tuple[Lines, ...] = ()
    """For each line, every source line that has a share in it."""
    parts: Mapping[int, tuple[Part, ...]] = field(default_factory=dict, compare=False)
    """By position, the lines whose pieces come from different places."""
    target: str = ""
    """The architecture that it was made for, if it depends on one."""

    def __post_init__(self) -> None:
        if not self.sources:
            object.__setattr__(self, "sources", tuple((line,) if line else () for _, line in self.lines))

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Listing:
        rows = list(rows)
        return cls(
            tuple((text, lines[0] if lines else None) for text, lines in rows),
            tuple(lines for _, lines in rows),
        )

    @property
    def rows(self) -> Sequence[Row]:
        return [(text, lines) for (text, _), lines in zip(self.lines, self.sources, strict=True)]

    def with_sources(self, change: Callable[[Lines], Lines]) -> Listing:
        parts = {
            row: tuple(part._replace(sources=change(part.sources)) for part in found)
            for row, found in self.parts.items()
        }
        sources = tuple(
            united(lines, *[part.sources for part in parts[row]]) if row in parts else change(lines)
            for row, lines in enumerate(self.sources)
        )
        return replace(self, sources=sources, parts=parts)

    def __str__(self) -> str:
        return "".join(f"{text}\n" for text, _ in self.lines)


def united(*groups: Iterable[int]) -> Lines:
    return tuple(dict.fromkeys(line for group in groups for line in group))


def span_of(op: Op) -> Span:
    """In ``i = cuda.grid(1)`` and then ``t = cuda.threadIdx.x``, the one operation belongs to the second."""
    span = op.span
    if isinstance(op, SHARED) and (name := op.result.name):
        for line in range(span.line, span.line + _FURTHEST_NAMING):
            if name in (text := span.source.line(line)) and mentions(text.partition("#")[0], name):
                return replace(span, line=line) if re.search(r"=.*(Idx|Dim|shape|size|len)", text) else span
    return span


def mentions(text: str, name: str) -> bool:
    return bool(name and re.search(rf"(?<![\w.]){re.escape(name)}\b", text))


def source_line(span: Span, program: Program) -> int | None:
    """The innermost line of the kernel's own source on the way to a span."""
    return next((place.line for place in span.chain() if place.source == program.source), None)


def source_lines(span: Span | None, program: Program) -> Lines:
    return united(place.line for place in span.chain() if place.source == program.source) if span else ()
