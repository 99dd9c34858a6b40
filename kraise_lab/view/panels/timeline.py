"""The Timeline panel: one block, barrier by barrier."""

from __future__ import annotations

from kraise_lab.view import words
from kraise_lab.view.document import Block, Frame, Paragraph, Player
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.pictures.flow import flow_array, flow_picture
from kraise_lab.view.pictures.frames import Frames
from kraise_lab.view.study import Study

_MOST_STEPS = 24


def timeline_panel(study: Study, room: float) -> list[Block]:
    if absent := missing(study, "timeline"):
        return absent
    timeline, offset = study.parts["timeline"], study.numbering.offset
    shown = range(min(len(timeline.steps), share(_MOST_STEPS, min(room, 1))))
    name = f"Block {words.coordinates(timeline.block, timeline.grid)}"
    if not shown:
        return [Paragraph(words.sentence(timeline.incomplete or "it does nothing"), lead=name)]
    array = flow_array(timeline)
    frames = Frames(timeline, array)
    player = Player(
        flow_picture(timeline, array, shown, offset) if array else None,
        [
            Frame(
                words.step_title(timeline, position, offset),
                frames.picture(position),
                frames.details(position, offset),
            )
            for position in shown
        ],
        frames.layout(),
    )
    summary = f"of {words.extents(timeline.grid)}, barrier by barrier."
    if study.run.has_errors:
        summary += " The kernel has errors, so these are the values of one order among many."
    blocks: list[Block] = [Paragraph(summary, "muted", name), player]
    if len(shown) < len(timeline.steps):
        blocks.append(Paragraph(f"These are steps 1 to {len(shown)} of {len(timeline.steps)}.", "muted"))
    if timeline.incomplete:
        blocks.append(Paragraph(words.sentence(timeline.incomplete), "warning", "The steps stop early."))
    return blocks
