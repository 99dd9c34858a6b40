"""The Timeline panel: one block, step by step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from kraise_lab.analysis.survey import survey_of
from kraise_lab.ir import ops
from kraise_lab.view import words
from kraise_lab.view.document import Block, Paragraph, Player
from kraise_lab.view.names import LIVE
from kraise_lab.view.panels.asking import missing, order_note, share
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.view.stepping.steps import Steps

_SAVED_BYTES = 64_000
_LISTED_STEPS = 24


def timeline_piece(study: Study, keys: Sequence[str]) -> dict[str, Any]:
    steps = _steps(study)
    return {name: piece for key in keys for name, piece in steps.pieces(key).items()}


def _steps(study: Study) -> Steps:
    return study.timelines.steps(study.compute("timeline"), study.numbering.offset)


def timeline_panel(study: Study, room: float) -> list[Block]:
    from kraise_lab.view.stepping.saving import Saved
    from kraise_lab.view.stepping.titles import step_lines

    if absent := missing(study, "timeline"):
        return absent
    steps = _steps(study)
    timeline, count = steps.timeline, len(steps.timeline.steps)
    opening = study.timelines.opening if study.block is None else None
    first = (timeline.found or 0) if opening else 0
    thread = opening.moment.rank if opening and opening.moment else None
    is_live = room == LIVE
    saved = Saved(steps, first, thread, 0 if is_live else share(_SAVED_BYTES, room))
    listed = range(0) if is_live else saved.positions[: share(_LISTED_STEPS, room)]
    player = Player(
        steps.layout() | {"step": first, "thread": thread},
        saved.packed(),
        [[*step_lines(timeline, steps.fields, position, steps.offset)] for position in listed],
        lambda: steps.pictures(first),
    )
    name = f"Block {words.coordinates(timeline.block, timeline.grid)}"
    summary = [f"of {words.extents(timeline.grid)}.", opening.why if opening else "", *_order(study)]
    blocks: list[Block] = [Paragraph(" ".join(filter(None, summary)), "muted", name), player]
    if not is_live and len(kept := saved.positions) < count:
        others = [(1, kept.start), (kept.stop + 1, count)]
        spans = words.listed(f"{a:,} to {b:,}" if a < b else f"{a:,}" for a, b in others if a <= b)
        lost = f"Step {spans} is" if count - len(kept) == 1 else f"Steps {spans} are"
        blocks.append(Paragraph(f"{lost} not in this saved copy. Run the cell to see every step.", "muted"))
    if timeline.incomplete:
        blocks.append(Paragraph(words.sentence(timeline.incomplete), "warning", "The steps stop early."))
    return blocks


def _order(study: Study) -> Iterator[str]:
    """Which execution this is, where there could be others."""
    from kraise_lab.check.trace import blocks_interact

    run = study.run
    with run.inputs.lent() as args:
        program = run.launch.bind(*args).program
    has_atomics = any(isinstance(op, ops.Atomic) for op in survey_of(program).ops)
    if note := order_note(run, has_atomics):
        yield note
    if (
        (blocks_interact(program) or run.has_errors)
        and not study.timelines.is_whole
        and run.geometry.blocks > 1
    ):
        yield "Here this block runs before all others."
