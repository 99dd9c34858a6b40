"""The Launch panel: the grid over the data, occupancy, and how fast it would be."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kraise_lab.view import words
from kraise_lab.view.document import Block, Facts, Figure
from kraise_lab.view.panels.asking import missing
from kraise_lab.view.panels.speed import speed_blocks
from kraise_lab.view.pictures.coverage import blocks_to_trace, coverage_picture
from kraise_lab.view.pictures.footprint import footprint_picture
from kraise_lab.view.pictures.plots import occupancy_picture
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.hardware.occupancy import LaunchConfig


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
    return blocks + speed_blocks(study, room)


def _facts(config: LaunchConfig) -> Facts:
    waves = ""
    if config.waves is not None and config.waves >= 0.1:
        waves = f", {words.rounded(config.waves, 3)} wave{'s' * (config.waves != 1)}"
    return Facts(
        [
            ("grid", words.extents(config.grid), f"block{'s' * (config.grid != (1, 1, 1))}{waves}"),
            ("block", words.extents(config.block), "threads"),
            ("shared memory", f"{config.shared_bytes:,}", "bytes a block"),
            ("registers", str(config.registers), "estimated" if config.registers_estimated else "from NVRTC"),
            ("blocks an SM", str(config.blocks_per_sm), f"limited by {config.limiter}"),
            ("occupancy", words.percent(config.occupancy), f"on {config.gpu.name}"),
        ]
    )
