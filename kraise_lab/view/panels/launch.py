"""The Launch panel: the grid over the data, occupancy, and what each line asks of memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from kraise_lab.view import words
from kraise_lab.view.document import Block, Cell, Facts, Figure, Heading, Paragraph, Row, Table
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.pictures.coverage import blocks_to_trace, coverage_picture
from kraise_lab.view.pictures.footprint import footprint_picture
from kraise_lab.view.pictures.plots import occupancy_picture
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.check.profile import LineProfile, Profile
    from kraise_lab.hardware.occupancy import LaunchConfig

_MOST_LINES = 60


def launch_panel(study: Study, room: float) -> list[Block]:
    geometry = study.run.geometry
    blocks = missing(study, "launch")
    config = None if blocks else study.parts["launch"]
    blocks += [_facts(config)] if config else []
    timelines = [study.timelines.if_any(block) for block in blocks_to_trace(geometry)]
    if all(timelines):
        traced, run = list(filter(None, timelines)), study.run
        arguments = zip(run.inputs.names, run.inputs.values, strict=True)
        shapes = {name: value.shape for name, value in arguments if isinstance(value, np.ndarray)}
        pictures = coverage_picture(geometry, traced, shapes), footprint_picture(traced, shapes)
        blocks += [Figure(picture) for picture in pictures if picture]
    blocks += [Figure(occupancy_picture(config))] if config else []
    if absent := missing(study, "profile", "Counts sectors, bank conflicts and active lanes for each line."):
        return blocks + absent
    return [*blocks, *_profile(study.parts["profile"], study.numbering.offset, share(_MOST_LINES, room))]


def _facts(config: LaunchConfig) -> Facts:
    waves = ""
    if config.waves is not None and config.waves >= 0.1:
        waves = f", {words.rounded(config.waves, 3)} wave{'s' * (config.waves != 1)}"
    return Facts(
        [
            ("grid", words.extents(config.grid), f"blocks{waves}"),
            ("block", words.extents(config.block), "threads"),
            ("shared memory", f"{config.shared_bytes:,}", "bytes a block"),
            ("registers", str(config.registers), "estimated" if config.registers_estimated else "from NVRTC"),
            ("blocks an SM", str(config.blocks_per_sm), f"limited by {config.limiter}"),
            ("occupancy", words.percent(config.occupancy), f"on {config.gpu.name}"),
        ]
    )


def _profile(profile: Profile, offset: int, most: int) -> Iterator[Block]:
    yield Heading("Memory, line by line")
    lines = [
        line for line in profile.lines if line.requests or line.shared_requests or line.active_lanes < 32
    ]
    if profile.incomplete:
        yield Paragraph(words.sentence(profile.incomplete), "warning", "These counts are not whole.")
    lines, rest = lines[:most], len(lines[most:])
    if not lines:
        counted = "In the blocks that were counted, no" if profile.blocks_profiled < profile.blocks else "No"
        yield Paragraph(f"{counted} line touches global or shared memory, and every lane is active.")
        return
    numbers = ("sectors", "ideal", "bank conflicts", "active lanes")
    yield Table(
        [Cell("line", form="index"), Cell(""), *(Cell(name, form="number") for name in numbers)],
        [_row(line, offset) for line in lines],
        f"Counted over {profile.blocks_profiled:,} of {words.count(profile.blocks, 'block')}. "
        "A sector is 32 bytes of global memory. "
        "A bank conflict is one more pass over shared memory than a warp's request needs.",
    )
    if rest:
        yield Paragraph(f"`launch.profile(...)` lists {words.count(rest, 'more line')}.", "muted")
    for line in lines:
        if line.advice:
            yield Paragraph(words.clip(words.sentence(line.advice), 600), lead=f"Line {line.line + offset}:")


def _row(line: LineProfile, offset: int) -> Row:
    waste = line.sectors / max(line.ideal_sectors, 1)
    sectors = f"({waste:.3g}\N{MULTIPLICATION SIGN}) " * (waste >= 1.5) + f"{line.sectors:,}"
    conflicts = f"({line.worst_conflict}-way) " * bool(line.bank_conflicts) + f"{line.bank_conflicts:,}"
    return Row(
        [
            Cell(str(line.line + offset), form="index"),
            Cell(words.clip(line.text.strip(), 44), form="text"),
            Cell(sectors * bool(line.requests), "error" if waste >= 1.5 else "", "number"),
            Cell(f"{line.ideal_sectors:,}" * bool(line.requests), form="number"),
            Cell(conflicts * bool(line.shared_requests), "error" if line.bank_conflicts else "", "number"),
            Cell(
                f"{words.short_of(line.active_lanes, 32, int(line.active_lanes % 1 > 0))} / 32", form="number"
            ),
        ]
    )
