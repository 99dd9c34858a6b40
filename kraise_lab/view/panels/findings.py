"""A finding as a card: what happened, the lines, a picture, and what to change."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kraise_lab.check import Finding
from kraise_lab.errors import Source, Span
from kraise_lab.view import words
from kraise_lab.view.document import Block, Card, Code, CodeLine, Figure, Paragraph, Remark, Tone
from kraise_lab.view.drawing.picture import Picture
from kraise_lab.view.source import LONGEST_LINE, Numbering, source_tokens

_EXPLAINED = ("race", "barrier-divergence", "uninitialized-read")
_CONTEXT = 2
_COLUMNS = 80
_LONGEST_TEXT = 1000
_MOST_REMARKS = 24


def finding_card(finding: Finding, numbering: Numbering, picture: Picture | None = None) -> Card:
    blocks: list[Block] = [*_excerpts(finding, numbering), *([Figure(picture)] if picture else [])]
    notes = [words.sentence(note) for note in finding.notes]
    if finding.consequence_of:
        notes.append(f"It may follow from the {finding.consequence_of} above, so repair that first.")
    why = "Why:" if finding.kind in _EXPLAINED else "Note:"
    for lead, text in ((why, " ".join(notes)), ("To fix:", words.sentence(finding.hint))):
        blocks += [Paragraph(words.clip(text, _LONGEST_TEXT), lead=lead)] * bool(text)
    spans = [span for label in finding.labels if label.primary for span in label.span.chain()]
    first = next((span for span in spans if span.source == numbering.own), spans[0] if spans else None)
    return Card(
        finding.severity,
        finding.kind,
        words.clip(words.sentence(finding.message), _LONGEST_TEXT),
        blocks,
        (numbering.name(first) if first else "") + f" ({finding.count:,} times)" * (finding.count > 1),
        numbering.place(first) if first else None,
    )


def _excerpts(finding: Finding, numbering: Numbering) -> Iterator[Code]:
    marked: dict[Source, list[tuple[Span, Remark]]] = {}
    for label in finding.labels[:_MOST_REMARKS]:
        for depth, span in enumerate(list(label.span.chain())[:_MOST_REMARKS]):
            tone: Tone = finding.severity if label.primary and not depth else "muted"
            remark = _remark(span, "called from here" if depth else label.text, tone)
            marked.setdefault(span.source, []).append((span, remark))
    for source, remarks in marked.items():
        title = "" if source == numbering.own else words.clip(source.name, 80)
        yield Code(list(_lines(source, remarks[:_MOST_REMARKS], numbering)), title)


def _remark(span: Span, text: str, tone: Tone) -> Remark:
    carets = span.excerpt().split("\n")[-1].split("| ", 1)[1][:LONGEST_LINE]
    marks = carets.strip() if tone != "muted" else carets.strip().replace("^", "-")
    return Remark(len(carets) - len(marks), marks, words.clip(text.replace("`", ""), 200), tone)


def _wrapped(remark: Remark) -> list[Remark]:
    """Text that would run out of the pane goes under its carets."""
    if remark.column + len(remark.marks) + len(remark.text) < _COLUMNS or not remark.text:
        return [remark]
    rows = textwrap.wrap(remark.text, _COLUMNS - 1)
    column = max(0, min(remark.column, _COLUMNS - max(map(len, rows), default=0)) - 1)
    return [replace(remark, text=""), *(replace(remark, column=column, marks="", text=row) for row in rows)]


def _lines(
    source: Source, remarks: Sequence[tuple[Span, Remark]], numbering: Numbering
) -> Iterator[CodeLine]:
    near = {span.line + step for span, _ in remarks for step in range(-_CONTEXT, _CONTEXT)}
    near |= {line + 1 for line in near if line + 2 in near}
    shown = [line for line in sorted(near) if source.line(line).strip()]
    for before, line in zip([None, *shown], shown, strict=False):
        if before and any(source.line(between).strip() for between in range(before + 1, line)):
            yield CodeLine("⋮", ())
        row = CodeLine(str(line + numbering.offset_of(source)), source_tokens(source, line))
        if here := [(span, remark) for span, remark in remarks if span.line == line]:
            tone: Tone = next((remark.tone for _, remark in here if remark.tone != "muted"), "")
            unique = [
                part for remark in dict.fromkeys(remark for _, remark in here) for part in _wrapped(remark)
            ]
            row = replace(row, tone=tone, remarks=unique, place=numbering.place(here[0][0]))
        yield row
