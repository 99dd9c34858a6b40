"""The IR panel: the source beside each thing that it compiles to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kraise_lab import backends
from kraise_lab.ir import Listing
from kraise_lab.view import words
from kraise_lab.view.document import (
    Ask,
    Block,
    Cell,
    Figure,
    Heading,
    Linked,
    Paragraph,
    Row,
    Tab,
    Table,
    Tabs,
)
from kraise_lab.view.names import LIVE, code_tabs, parts
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.panels.raising import raising_blocks
from kraise_lab.view.panes import listing_pane, source_pane
from kraise_lab.view.source import Numbering
from kraise_lab.view.stages import Tensor, caption
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.raising.steps import Step

MOST_LINES = 600
_MOST_NOTES = 80
_MOST_LINES_UNASKED = 1500
"""A live view fetches a longer listing only while its tab is the open one."""

_NO_IR = "This kernel has no kernel IR, and this stage is made from that."
_NO_THREADS = "The range is empty, so no thread runs and there is nothing to raise."
_HAS_ERRORS = "The kernel has errors, so its raised form is one meaning among several."


def code_panel(study: Study, room: float, chosen: str | None) -> list[Block]:
    chosen = chosen or _first_stage(study)
    tabs = [
        Tab(stage, name, _stage(study, stage, room, stage == chosen)) for stage, name in code_tabs().items()
    ]
    kernel = [study.parts["ir"]] if "ir" in study.parts else []
    source = source_pane(study.numbering, kernel, _limit(MOST_LINES // 2, room))
    return [Linked(source, Tabs("Stages", tabs, chosen), study.numbering.offset, list(_notes(study, room)))]


def _limit(usual: int, room: float) -> int | None:
    return None if room == LIVE else share(usual, room)


def _first_stage(study: Study) -> str:
    if "ir" in study.failures:
        study.ensure("cuda")
        return "cuda"
    return "ir" if study.run.is_empty or "tensor" in study.failures else "tensor"


def _is_raised(stage: str) -> bool:
    return stage not in backends.stages() or backends.stages()[stage].raised


def _stage(study: Study, stage: str, room: float, chosen: bool) -> list[Block]:
    if study.run.is_empty and _is_raised(stage):
        return [Paragraph(_NO_THREADS)]
    if absent := missing(study, stage):
        return [*_why_absent(study, stage), *absent]
    value, offset = study.parts[stage], study.numbering.offset
    # The listing that was asked for last gives way last.
    room = room**0.5 if chosen else room
    if stage == "graph":
        return [Figure(value)]
    if room == LIVE and not chosen and _length(value) > _MOST_LINES_UNASKED:
        return [Ask(stage, parts()[stage].label)]
    if stage == "raising":
        return raising_blocks(value, offset, None if room == LIVE else room)
    listing = value.tensor if stage == "tensor" else value
    title, syntax = caption(stage, listing, study.gpu), backends.stages()[stage].syntax
    return [listing_pane(listing, title, syntax, offset, _limit(MOST_LINES, room))]


def _length(value: Listing | Tensor | Sequence[Step]) -> int:
    if isinstance(value, Sequence):
        return sum(len(step.program.lines) for step in value)
    return len((value.tensor if isinstance(value, Tensor) else value).lines)


def _why_absent(study: Study, stage: str) -> list[Block]:
    failure = study.failures.get(stage)
    if failure and failure == study.failures.get("ir"):
        return [
            Paragraph(
                "This kernel has no kernel IR. Only NVRTC reads it, for CUDA C++ and PTX."
                if stage == "ir"
                else _NO_IR
            )
        ]
    return [Paragraph("This kernel could not be raised.")] * bool(
        failure and failure == study.failures.get("tensor")
    )


def _notes(study: Study, room: float) -> Iterator[Block]:
    if "tensor" not in study.parts or study.run.is_empty:
        return
    if study.run.has_errors:
        yield Paragraph(_HAS_ERRORS, "muted")
    if notes := sorted(study.parts["tensor"].notes.items()):
        shown = notes[: _limit(_MOST_NOTES, room)]
        cut = f"This saved form leaves out {words.count(len(notes) - len(shown), 'note')}."
        yield Heading("What raising made of each line")
        yield Table(
            (), [_note_row(study.numbering, line, note, room) for line, note in shown], cut * (shown != notes)
        )


def _note_row(numbering: Numbering, line: int, note: str, room: float) -> Row:
    number = Cell(str(line + numbering.offset), form="index")
    source = Cell(words.clip(numbering.own.line(line).strip(), 34), "muted", "text")
    return Row([number, source, Cell(note if room == LIVE else words.clip(note, 400))], line)
