"""The picture that goes with a finding, drawn from its witness."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from kraise_lab.check import Finding
from kraise_lab.check.timeline import Timeline
from kraise_lab.check.witness import BarrierWitness, BoundsWitness, MaskWitness, RaceWitness, UndefinedWitness
from kraise_lab.ir import Geometry
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import WIDTH, Key, Picture
from kraise_lab.view.pictures.cells import READABLE, WARP, Grid, number_threads
from kraise_lab.view.pictures.race import flat_index, race_picture
from kraise_lab.view.pictures.unwritten import unwritten_picture
from kraise_lab.view.source import Numbering

Timelines: TypeAlias = Callable[[int], Timeline | None]
"""Gives a block's timeline, if it can be traced."""

_MOST_GROUPS = 6


def block_of(finding: Finding, geometry: Geometry) -> int:
    witness = finding.witness
    if isinstance(witness, BarrierWitness):
        return words.ravel(witness.block, geometry.grid)
    if isinstance(witness, RaceWitness):
        return words.ravel(witness.second.site.thread.block, geometry.grid)
    site = witness.read if isinstance(witness, UndefinedWitness) else getattr(witness, "site", None)
    return words.ravel(site.thread.block, geometry.grid) if site else 0


def finding_picture(
    finding: Finding, geometry: Geometry, numbering: Numbering, timeline_of: Timelines
) -> Picture | None:
    match witness := finding.witness:
        case RaceWitness():
            timelines = {
                touch: timeline_of(words.ravel(touch.site.thread.block, geometry.grid))
                for touch in (witness.first, witness.second)
            }
            return race_picture(witness, geometry, timelines, numbering.name)
        case BarrierWitness():
            return _waiting_picture(witness, geometry, numbering)
        case MaskWitness():
            return _mask_picture(witness)
        case BoundsWitness() if finding.kind == "out-of-bounds":
            return _bounds_picture(witness)
        case UndefinedWitness():
            return _undefined_picture(witness, block_of(finding, geometry), timeline_of)
    return None


def _draw_groups(picture: Picture, groups: Sequence[tuple[str, str, Sequence[int]]], count: int) -> float:
    """A row of ``count`` threads for each group, with the group's members inked."""
    cell, top = min(24, (WIDTH - 4) / count), 0.0
    for title, ink, members in groups:
        row = Grid(2, top + 18, cell, 20, 1, count, count)
        picture.labels([(2, top + 8, words.clip(title, 100))], "text", bold=True)
        picture.boxes("cell", [row.outline])
        picture.boxes(ink, row.cover(members))
        row.rule(picture)
        number_threads(picture, row, members, "paper")
        number_threads(picture, row, sorted(set(range(count)) - set(members)), "faint")
        top += 48
    if cell < READABLE:
        every = WARP * -(-count // (16 * WARP)) if count > 2 * WARP else 8
        picture.labels(
            ((2 + n * cell, top - 1, str(n)) for n in range(0, count - every // 2, every)), size=10
        )
        return top
    return top - 10


def _waiting_picture(witness: BarrierWitness, geometry: Geometry, numbering: Numbering) -> Picture:
    def who(ranks: Sequence[int], one: str, many: str) -> str:
        return f"thread {ranks[0]} {one}" if len(ranks) == 1 else f"threads {words.ranges(ranks, 3)} {many}"

    groups = [
        (
            f"{who(group.ranks, 'waits', 'wait')} on {numbering.name(group.span)}"
            + (f", in {group.iterations[-1]}" if group.iterations else ""),
            "write",
            group.ranks,
        )
        for group in witness.waiting[:_MOST_GROUPS]
    ]
    keys = [Key("box", "write", "waits there"), Key("box", "cell", "is elsewhere")]
    if witness.exited:
        groups.append((who(witness.exited, "has ended", "have ended"), "muted", witness.exited))
        keys.insert(1, Key("box", "muted", "has ended"))
    caption = f"Who waits where, in block {words.coordinates(witness.block, geometry.grid)}."
    caption += " Threads are numbered with x fastest." * (words.used_axes(geometry.block) > 1)
    if (rest := len(witness.waiting) - _MOST_GROUPS) > 0:
        caption += f" Others wait in {words.count(rest, 'more place')}."
    picture = Picture("barrier", caption)
    return picture.finish(_draw_groups(picture, groups, geometry.threads_per_block), keys)


def _mask_picture(witness: MaskWitness) -> Picture:
    fault = {
        "omits-caller": "calling, but not in the mask",
        "absent-lane": "in the mask, but not taking part",
        "absent-source": "read from, but not taking part",
        "bad-width": "calling with a width that is not allowed",
    }[witness.problem]
    mask = witness.mask & 0xFFFFFFFF
    groups = [
        (f"the mask, {mask:#010x}", "read", [lane for lane in range(WARP) if mask >> lane & 1]),
        (
            f"lane{'s' * (len(witness.lanes) != 1)} {words.ranges(witness.lanes)}: {fault}",
            "error",
            witness.lanes,
        ),
    ]
    picture = Picture("mask", f"The lanes of the warp that holds {witness.site.thread.name}.")
    keys = [Key("box", "read", "named by the mask"), Key("box", "error", "at fault")]
    return picture.finish(_draw_groups(picture, groups, WARP), keys)


def _bounds_picture(witness: BoundsWitness) -> Picture:
    """The array's two ends and the index, with the long stretches between them left out."""
    index, extent, pitch = witness.index, witness.extent, 44
    near = {*range(-1, 3), *range(extent - 3, extent + 1), index}
    cells = sorted(n for n in near if n == index or 0 <= n < extent or min(index, 0) < n < max(index, extent))
    axis = "" if witness.axis is None else f"axis {witness.axis} of "
    picture = Picture(
        "bounds", f"The ends of {axis}`{witness.array}`, and the index that {witness.site.thread.name} uses."
    )
    x, places = 2.0, {}
    for before, cell in zip([None, *cells], cells, strict=False):
        if before is not None and cell > before + 1:
            picture.labels([(x + 12, 36, "…")], anchor="middle")
            x += 26
        width = max(pitch, 7 * len(str(cell)) + 10)
        places[cell] = (x, 24, width - 3, 24)
        x += width
    inside = [places[cell] for cell in cells if 0 <= cell < extent]
    picture.boxes("value-box", inside, 3)
    picture.boxes("guide", (places[cell] for cell in cells if cell != index and not 0 <= cell < extent), 3)
    picture.boxes("error-box", [places[index]], 3)
    picture.boxes("error-bold", [places[index]], 3)
    labels = ((left + width / 2, 36, str(cell)) for cell, (left, _, width, _) in places.items())
    picture.labels(labels, "text", 10.5, "middle", mono=True)
    title = f"{axis}{words.clip(witness.array, 30)}: {words.count(extent, 'element')}"
    picture.labels([(inside[0][0] if inside else 2, 11, title)], "text", bold=True)
    picture.labels([(places[index][0], 60, f"↑ {witness.action}")], "error", bold=True)
    return picture.finish(
        62, [Key("box", "value-box", "inside"), Key("box", "error-box", "the index, outside")]
    )


def _undefined_picture(witness: UndefinedWitness, block: int, timeline_of: Timelines) -> Picture | None:
    element = witness.element
    timeline = timeline_of(block) if element and element.space == "shared" else None
    if element is None or timeline is None:
        return None
    item, rank = flat_index(element), witness.read.thread.rank
    steps = [
        number
        for number, step in enumerate(timeline.steps)
        for access in step.accesses
        if access.array == element.array and ((access.threads == rank) & (access.elements == item)).any()
    ]
    shots = [
        timeline.steps[max(0, number - back)].shared.get(element.array)
        for number in steps[:1]
        for back in (1, 0)
    ]
    shot = next((s for s in shots if s and item < s.written.size and not s.written.flat[item]), None)
    if shot is None:
        return None
    return unwritten_picture(element.array, shot, item, str(element), witness.read.thread.name)
