"""A verified repair as a card: its diff, the new check, and the offer to apply it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kraise_lab.view import words
from kraise_lab.view.document import Block, Card, Code, CodeLine, Offer, Paragraph, Tone
from kraise_lab.view.source import highlighted
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.check.repair import Repair

_TONES: dict[str, Tone] = {"+": "ok", "-": "error"}


def repair_card(repair: Repair, study: Study, most_lines: int) -> Card:
    offset, language = study.numbering.offset, study.numbering.own.language
    rows = repair.rows(offset)
    lines = [
        CodeLine(f"{number or ''} {sign}", highlighted(text, language)[0], tone=_TONES.get(sign, ""))
        for sign, number, text in rows[:most_lines]
    ]
    if len(rows) > most_lines:
        lines.append(CodeLine("⋮", [("c", words.count(len(rows) - most_lines, "more line"))]))
    summary = repair.report.summary.removeprefix(f"{repair.report.kernel}: ")
    blocks: list[Block] = [Code(lines)] * bool(lines)
    blocks += [Paragraph(words.sentence(summary), lead="Checked again:"), _offer(repair, study)]
    if not study.is_as_written:
        blocks.append(Paragraph("It was checked with this block size, and not with the cell's own.", "muted"))
    elif study.has_other_sizes:
        blocks.append(
            Paragraph("It was checked at this size alone. Running the cell tries the others.", "muted")
        )
    tone: Tone = "warning" if repair.report.errors else "ok"
    return Card(tone, "repair", words.sentence(repair.describe(offset)), blocks)


def _offer(repair: Repair, study: Study) -> Offer:
    before, after = (text.strip("\n").rstrip() for text in (repair.original.text, repair.source))
    cell = "own" if study.numbering.editable else repair.original.execution_count
    edits: list[tuple[str, str, int | str | None]] = [(before, after, cell)] * (before != after)
    text = after if edits else str(repair.launch)
    if not study.is_as_written or (repair.launch and not study.launch_text):
        return Offer(text, ())
    if repair.launch and (line := study.launch_text):
        edits.append(
            ("".join(line).rstrip(), f"{line.before}{str(repair.launch)[1:-1]}{line.after}".rstrip(), "own")
        )
    return Offer(text, edits)
