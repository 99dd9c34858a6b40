"""Where one element of a result came from: its writers, its lines and its inputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kraise_lab.view import words
from kraise_lab.view.document import Block, Card, Figure, Jumps, Paragraph, Provenance
from kraise_lab.view.names import LIVE
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.panes import excerpt
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.view.origins import Traced

_MOST_WRITERS = 4
_SOURCE_LINES = 40
_MOST_INPUTS = 8


def origin_blocks(study: Study, position: int, room: float) -> list[Block]:
    """For the array at this position: the origin that was shown, or in a live view the place for one."""
    element = study.focus.element
    if element is None or element[0] != position or not {*study.parts, *study.failures} & {"origin"}:
        return [Provenance(None, [])] * (room == LIVE)
    return [Provenance(element, missing(study, "origin") or [_card(study, study.parts["origin"], room)])]


def origin_piece(study: Study, element: tuple[int, int]) -> str:
    from kraise_lab.view.origins import traced_back
    from kraise_lab.view.page import fragment

    chosen = element[0], element[1]
    if chosen != study.focus.element or "origin" not in study.parts:
        study.adopt("origin", replace(study.focus, element=chosen), traced_back(study.run, chosen))
    return fragment(origin_blocks(study, chosen[0], LIVE))


def _card(study: Study, origin: Traced, room: float) -> Card:
    from kraise_lab.view.pictures.origin import origin_picture

    run, numbering, name = study.run, study.numbering, words.element(origin.of, origin.shape, origin.index)
    title = f"`{words.clip(name, 80)}` is {words.value(origin.value)}, {origin.written(numbering.offset)}"
    blocks: list[Block] = [*_doubts(study, origin)]
    if not origin.writers:
        return Card("warning", "origin", title, blocks)
    assert study.focus.element
    # The first and the last say most about the rest.
    last = len(origin.writers) - 1
    rows = sorted({*range(min(last, _MOST_WRITERS - 1)), last})
    threads = {origin.writers.name(origin.writers[n]): origin.writers.table[n, :2].tolist() for n in rows}
    blocks.append(Jumps([*threads.items()], study.focus.element))
    names = [key for key, flow in origin.flows.items() if len(flow.indices) or len(flow.steering)]
    blocks += [Paragraph(origin.sentence(key)) for key in names[: 4 * _MOST_INPUTS]]
    arrays = dict(zip(run.inputs.names, run.inputs.values, strict=True))
    if names:
        drawn = {key: arrays.get(key) for key in names[: share(_MOST_INPUTS, max(room, 1 / 4))]}
        blocks.append(Figure(origin_picture(origin, drawn, origin.gaps, origin.lacking, room)))
    else:
        blocks.append(Paragraph("No element of any array flows into it."))
    code, _ = excerpt(numbering, origin.source, {*origin.lines}, share(_SOURCE_LINES, min(room, 1)), lit=True)
    return Card("note", "origin", title, [*blocks, replace(code, title="▸ marks the lines that computed it")])


def _doubts(study: Study, origin: Traced) -> Iterator[Block]:
    if origin.incomplete:
        yield Paragraph(words.sentence(origin.incomplete), "warning", "The simulation stopped early.")
    if (array := study.run.outputs.get(origin.of)) is None:
        yield Paragraph("This is what the simulator gives, for one order of the threads.", "muted")
    elif (shown := words.value(array[np.unravel_index(origin.index, array.shape)])) != words.value(
        origin.value
    ):
        text = f"That is the simulator's value. The run gave {shown}, with its own rounding and order."
        yield Paragraph(text, "muted")
