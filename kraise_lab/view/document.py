"""The blocks that panels are made of. They hold plain text; only the templates turn them into HTML."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, TypeAlias

from kraise_lab.view.drawing.picture import Picture

_WIDEST_COLUMN = 44

Tone: TypeAlias = Literal["", "ok", "error", "warning", "muted", "note"]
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
class Explorer:
    """The pictures or the table of an output, under which a live view gives any element."""

    name: str
    position: int
    shape: Sequence[int]
    start: Sequence[int]
    blocks: Sequence[Block]
    origin: Sequence[Block]


@dataclass(frozen=True)
class Provenance:
    """Where an element came from. With no element, the place for that."""

    element: tuple[int, int] | None
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Jumps:
    """Ways into the Debug panel, at the writes of an element: a thread's name, its block and its rank."""

    threads: Sequence[tuple[str, Sequence[int]]]
    element: tuple[int, int]


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = ""
    form: Literal["", "number", "index", "text"] = ""
    element: tuple[int, int] | None = None
    """In a live view, what a click on it chooses: an argument's position, and a flat index."""


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    line: int | None = None


@dataclass(frozen=True)
class Table:
    header: Sequence[Cell]
    rows: Sequence[Row]
    caption: str = ""

    @property
    def every_row(self) -> list[Row]:
        return [*[Row(self.header)] * bool(self.header), *self.rows]

    @property
    def widths(self) -> list[int]:
        """Of the columns, in characters. A cell of prose does not widen its column."""
        columns = zip_longest(*(row.cells for row in self.every_row), fillvalue=Cell(""))
        return [min(max(len(cell.text) for cell in column), _WIDEST_COLUMN) for column in columns]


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

    part: str
    label: str
    explanation: str = ""


@dataclass(frozen=True)
class Later:
    """A panel that a live view fetches when it is opened."""

    panel: str


@dataclass(frozen=True)
class Offer:
    """A repair, which the reader may copy or have applied."""

    text: str
    """What Copy gives."""
    edits: Sequence[tuple[str, str, int | str | None]]
    """As the extension's ``Edit``: a text, what replaces it, and its cell. Empty if it cannot be applied."""


@dataclass(frozen=True)
class Fold:
    title: str
    blocks: Sequence[Block]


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

    @property
    def is_empty(self) -> bool:
        """Whether it has only a way to ask for more."""
        return not self.badge and all(isinstance(block, Ask | Later) for block in self.blocks)


@dataclass(frozen=True)
class Tabs:
    name: str
    tabs: Sequence[Tab]
    chosen: str


class Piece(NamedTuple):
    tokens: Sequence[Token]
    sources: Sequence[int] = ()
    """Set if they are not just those of its whole line."""


class PaneLine(NamedTuple):
    gutter: str
    pieces: Sequence[Piece]
    sources: Sequence[int] = ()
    """The lines of source that it lights, and that light it."""
    through: Sequence[int] = ()
    """For a line of source with no code of its own, the lines that it bears on."""
    change: str = ""
    """Its sign in a diff."""


@dataclass(frozen=True)
class Pane:
    """A source or a listing, whose lines light their counterparts."""

    title: str
    lines: Sequence[PaneLine]
    wraps: bool = False
    cut: str = ""


@dataclass(frozen=True)
class Rewritten:
    title: str
    where: str
    meaning: str
    line: int | None
    examples: Sequence[tuple[Sequence[Token], Sequence[Token]]]


@dataclass(frozen=True)
class Stair:
    group: str
    title: str
    purpose: str
    """Of the group, on its first stair."""
    line: int | None
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Stairs:
    """Steps that are shown one at a time."""

    stairs: Sequence[Stair]


@dataclass(frozen=True)
class Linked:
    """Source beside what it became, and what follows them both."""

    source: Pane
    stages: Tabs
    offset: int
    """What a line's number lacks of that in the gutter."""
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class Player:
    """A timeline. The script draws it from pieces, some of which come packed with it."""

    layout: Mapping[str, Any]
    pieces: str
    steps: Sequence[Sequence[str]]
    """For a page with no script: each step's title, and some of its values."""
    pictures: Callable[[], Iterable[Picture]]


@dataclass(frozen=True)
class Debugger:
    """One thread's steps. As a player, it is drawn by the script from pieces."""

    layout: Mapping[str, Any]
    pieces: str
    sources: Sequence[Code]
    notes: Sequence[Block]
    text: str
    """For a page with no script."""


Text: TypeAlias = Heading | Paragraph | Verbatim | Table | Facts | Code | Pane | Rewritten | Stairs
Wired: TypeAlias = Explorer | Ask | Later | Offer | Linked | Player | Debugger | Provenance | Jumps
Block: TypeAlias = Text | Wired | Figure | Fold | Card | Tabs


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    subject: str
    headline: str
    details: Sequence[str]

    def __str__(self) -> str:
        return f"{self.subject}: {'; '.join([self.headline, *self.details])}."


@dataclass(frozen=True)
class Page:
    verdict: Verdict
    blocks: Sequence[Block]


def pictures(blocks: Iterable[Block]) -> Iterator[Picture]:
    for block in blocks:
        match block:
            case Figure():
                yield block.picture
            case Card() | Explorer() | Provenance():
                yield from pictures(block.blocks)
            case Tabs():
                yield from pictures(inner for tab in block.tabs for inner in tab.blocks)
            case Linked():
                yield from pictures([block.stages, *block.blocks])
            case Player():
                yield from block.pictures()
