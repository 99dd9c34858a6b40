"""The Debug panel: one thread, line by line."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from kraise_lab.view import focus, words
from kraise_lab.view.document import Block, Debugger, Paragraph
from kraise_lab.view.names import LIVE
from kraise_lab.view.panels.asking import missing, order_note, share
from kraise_lab.view.panes import excerpt
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.check.watch import Watch

_SAVED_BYTES = 48_000
_SOURCE_LINES = 200
_MOST_SOURCES = 12


def debug_panel(study: Study, room: float) -> list[Block]:
    from kraise_lab.view.stepping.thread import Pages

    if absent := missing(study, "debug"):
        return absent
    watch: Watch = study.parts["debug"]
    pages, numbering, count = Pages(watch, study.numbering), study.numbering, len(watch.steps)
    first, is_live = max(0, min(study.focus.step, count - 1)), room == LIVE
    packed, kept = pages.saved(first, study.focus.variable, 0 if is_live else share(_SAVED_BYTES, room))
    sources = [
        excerpt(numbering, source, lines, share(_SOURCE_LINES, room))
        for source, lines in [*pages.lines.items()][:_MOST_SOURCES]
    ]
    notes: list[Block] = []
    if summary := " ".join(filter(None, [study.focus.why, order_note(study.run, watch.depends_on_order)])):
        notes.append(Paragraph(summary, "muted"))
    if why := watch.explain_stop(numbering.offset):
        later = [text for step, text in watch.faults.items() if step == count]
        notes.append(
            Paragraph(" ".join(map(words.sentence, [why, *later])), "warning", "The steps stop early.")
        )
    if not is_live and len(kept) < count:
        text = (
            f"This saved copy has steps {kept.start + 1:,} to {kept.stop:,}. Run the cell to see every step."
        )
        notes.append(Paragraph(text, "muted"))
    layout = pages.layout() | {
        "step": first,
        "variable": study.focus.variable,
        "lines": [n for _, n in sources],
    }
    text = "" if is_live else words.head(watch.format(numbering.offset), share(60, room), 160)
    return [Debugger(layout, packed, [code for code, _ in sources], notes, text)]


def _watch(study: Study, thread: Sequence[int]) -> Watch:
    """Two pages may share the study, so each request names its thread."""
    if study.focus.thread != tuple(thread) or "debug" not in study.parts:
        study.adopt("debug", *focus.watched(study.run, _on(study, thread)))
    watch: Watch = study.parts["debug"]
    return watch


def _on(study: Study, thread: Sequence[int]) -> focus.Focus:
    return replace(study.focus, thread=(thread[0], thread[1]), step=0, why="")


def steps_piece(study: Study, thread: Sequence[int], keys: Sequence[str]) -> dict[str, Any]:
    from kraise_lab.view.stepping.thread import Pages

    pages = Pages(_watch(study, thread), study.numbering)
    pieces = {key: pages.piece(key) for key in keys}
    for key in (key for key in keys if key.startswith("across ")):
        study.focus = replace(study.focus, variable=key.split(" ", 1)[1].rpartition(" ")[0])
    return pieces


def thread_piece(
    study: Study,
    thread: Sequence[int],
    beside: Sequence[int] | None = None,
    writes: Sequence[int] | None = None,
) -> str:
    """The panel for another thread: where it ``writes`` an element, or ``beside`` a thread at a step."""
    from kraise_lab.view.page import fragment

    run, chosen, moment = study.run, _on(study, thread), None
    assert chosen.thread
    if writes and (moment := focus.last_write(run, chosen.thread, (writes[0], writes[1]))):
        element = words.element(run.inputs.names[writes[0]], run.inputs.values[writes[0]].shape, writes[1])
        chosen = replace(chosen, why=f"It opens where this thread writes `{element}`.")
    elif beside and beside[2] < len(steps := _watch(study, beside[:2]).steps):
        moment = steps[beside[2]].moment
    study.adopt("debug", *focus.watched(run, chosen, moment))
    return fragment(debug_panel(study, LIVE))
