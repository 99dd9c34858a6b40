"""The same launch under other settings, on copies of its inputs."""

from __future__ import annotations

import math
from dataclasses import dataclass

from kraise_lab.errors import KraiseError
from kraise_lab.ir import Dim3, Geometry
from kraise_lab.runtime.launch import Launch
from kraise_lab.view import words
from kraise_lab.view.run import Run

_BLOCKS: dict[int, list[Dim3]] = {
    1: [(2**power, 1, 1) for power in range(3, 11)],
    2: [(4, 4, 1), (8, 8, 1), (16, 8, 1), (16, 16, 1), (32, 4, 1), (32, 8, 1), (32, 16, 1), (32, 32, 1)],
    3: [(4, 4, 4), (8, 8, 2), (8, 8, 4), (8, 8, 8), (32, 4, 4)],
}


@dataclass(frozen=True)
class Variant:
    block: Dim3
    backend: str
    schedule: int | None = None

    def run(self, checked: Run) -> Run:
        """``checked`` has this block size already."""
        launch = checked.launch.replace(backend=self.backend)
        run = Run(launch, checked.inputs, checked.expectations, checked.report, like=checked.like)
        run.is_meant_to_run = checked.is_meant_to_run
        try:
            if self.schedule is None:
                run.execute_on_copies()
            else:
                run.simulate(self.schedule)
        except KraiseError as error:
            run.give_up(error)
        return run


def resized(original: Run, block: Dim3) -> Run:
    """Checked even under ``--no-check``: nobody has vouched for this block, and it might hang a GPU."""
    launch = _with_block(original.launch, original.geometry, block)
    run = Run(launch, original.inputs, original.expectations, like=original.like)
    run.is_meant_to_run = original.is_meant_to_run
    run.check()
    return run


def block_choices(own: Dim3) -> list[Dim3]:
    usual = _BLOCKS[words.used_axes(own)]
    return sorted({*usual, own}, key=lambda block: (math.prod(block), block))


def _with_block(launch: Launch, geometry: Geometry, block: Dim3) -> Launch:
    """The grid still covers the same threads, and dynamic shared memory grows with the block."""
    shared_bytes = max(
        launch.shared_bytes, -(-launch.shared_bytes * math.prod(block) // geometry.threads_per_block)
    )
    if launch.grid is None:
        return launch.replace(block=block, shared_bytes=shared_bytes)
    grid = tuple(-(-threads // size) for threads, size in zip(geometry.range_dim, block, strict=True))
    return launch.replace(grid=grid, block=block, shared_bytes=shared_bytes)
