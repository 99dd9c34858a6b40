"""The blocks that panels are made of. They hold plain text; only the template turns them into HTML."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from kraise_lab.view.drawing.picture import Picture

Tone: TypeAlias = Literal["", "ok", "error", "warning", "muted"]
Token: TypeAlias = tuple[str, str]
"""A style, which may be empty, and some text."""
Place: TypeAlias = tuple[int, int, str]
"""A line of the cell's body, a column, and the line's text, by which an editor finds it after edits."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    """Text between backticks is set as code."""

    text: str
    tone: Tone = ""
    lead: str = ""


@dataclass(frozen=True)
class Verbatim:
    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Figure:
    picture: Picture


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = ""
    form: Literal["", "number", "index", "text"] = ""


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    line: int | None = None


@dataclass(frozen=True)
class Table:
    header: Sequence[Cell]
    rows: Sequence[Row]
    caption: str = ""


@dataclass(frozen=True)
class Facts:
    items: Sequence[tuple[str, str, str]]
    """A name, a value and a remark."""


@dataclass(frozen=True)
class Remark:
    """Carets under a part of a line, and what they mean."""

    column: int
    marks: str
    text: str
    tone: Tone


@dataclass(frozen=True)
class CodeLine:
    gutter: str
    tokens: Sequence[Token]
    line: int | None = None
    """The line of source that pointing at this one lights."""
    tone: Tone = ""
    remarks: Sequence[Remark] = ()
    place: Place | None = None


@dataclass(frozen=True)
class Code:
    lines: Sequence[CodeLine]
    title: str = ""


@dataclass(frozen=True)
class Ask:
    """A part that is computed when the reader asks."""

    label: str
    explanation: str = ""


@dataclass(frozen=True)
class Card:
    tone: Tone
    kind: str
    title: str
    blocks: Sequence[Block]
    where: str = ""
    place: Place | None = None


@dataclass(frozen=True)
class Tab:
    key: str
    label: str
    blocks: Sequence[Block]
    badge: str = ""
    tone: Tone = ""


@dataclass(frozen=True)
class Tabs:
    name: str
    tabs: Sequence[Tab]
    chosen: str


@dataclass(frozen=True)
class Linked:
    """Source beside what it became, and what follows them both."""

    source: Code
    stages: Tabs
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class Frame:
    title: str
    picture: Picture
    details: Mapping[str, Any]


@dataclass(frozen=True)
class Player:
    flow: Picture | None
    frames: Sequence[Frame]
    layout: Mapping[str, Any]


Block: TypeAlias = (
    Heading | Paragraph | Verbatim | Figure | Table | Facts | Code | Ask | Card | Tabs | Linked | Player
)


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    subject: str
    headline: str
    details: Sequence[str]

    def __str__(self) -> str:
        return f"{self.subject}: {'; '.join([self.headline, *self.details])}."


def pictures(blocks: Iterable[Block]) -> Iterator[Picture]:
    for block in blocks:
        match block:
            case Figure():
                yield block.picture
            case Card():
                yield from pictures(block.blocks)
            case Tabs():
                yield from pictures(inner for tab in block.tabs for inner in tab.blocks)
            case Linked():
                yield from pictures([block.stages, *block.blocks])
            case Player():
                yield from filter(None, [block.flow, *(frame.picture for frame in block.frames)])
