"""The IR panel: the source beside each thing that it compiles to."""

from __future__ import annotations

from collections.abc import Iterator

from kraise_lab import backends
from kraise_lab.view import words
from kraise_lab.view.document import Block, Cell, Figure, Heading, Linked, Paragraph, Row, Tab, Table, Tabs
from kraise_lab.view.names import code_tabs
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.source import Numbering, listing_code, source_code
from kraise_lab.view.study import Study

MOST_LINES = 600
_MOST_NOTES = 80


def code_panel(study: Study, room: float, chosen: str) -> list[Block]:
    tabs = [
        Tab(stage, name, _stage(study, stage, room, stage == chosen)) for stage, name in code_tabs().items()
    ]
    lines = {line for _, line in study.parts["ir"].lines if line} if "ir" in study.parts else set()
    source = source_code(study.numbering, lines, share(MOST_LINES // 2, room))
    return [Linked(source, Tabs("Stages", tabs, chosen), list(_notes(study, room)))]


def _stage(study: Study, stage: str, room: float, chosen: bool) -> list[Block]:
    if absent := missing(study, stage):
        return absent
    value = study.parts[stage]
    if stage == "graph":
        return [Figure(value)]
    listing = value.tensor if stage == "tensor" else value
    # The listing that was asked for last gives way last.
    most = share(MOST_LINES, room**0.5 if chosen else room)
    return [listing_code(listing, backends.stages()[stage], study.numbering.offset, most)]


def _notes(study: Study, room: float) -> Iterator[Block]:
    if "tensor" not in study.parts:
        return
    if notes := sorted(study.parts["tensor"].notes.items())[: share(_MOST_NOTES, room)]:
        rows = [_note_row(study.numbering, line, note) for line, note in notes]
        yield Heading("What each line became")
        yield Table((), rows)
    if rules := study.parts["tensor"].rules[: share(_MOST_NOTES, room)]:
        rows = [_note_row(study.numbering, line, _times(name, times)) for name, line, times in rules]
        yield Heading("The rules that raised it")
        yield Table((), rows)
    if study.run.has_errors:
        yield Paragraph("The kernel has errors, so its raised form is one meaning among several.", "muted")


def _times(rule: str, times: int) -> str:
    return rule if times == 1 else f"{rule} ({times} times)"


def _note_row(numbering: Numbering, line: int | None, note: str) -> Row:
    if line is None:
        return Row([Cell(""), Cell(""), Cell(note)])
    number = Cell(str(line + numbering.offset), form="index")
    source = Cell(words.clip(numbering.own.line(line).strip(), 34), "muted", "text")
    return Row([number, source, Cell(words.clip(note, 400))], line)
