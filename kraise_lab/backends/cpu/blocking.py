"""A short ``ndrange`` gets a narrow block, and each would have code of its own. Here they share."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kraise_lab.analysis.blocking import ignores_blocks
from kraise_lab.backends.job import Job
from kraise_lab.ir import Geometry
from kraise_lab.transforms.bounds import Stray

_MOST_THREADS = 1 << 20
"""Those that do not exist included. A larger launch repays code for its own block."""


def geometry_for(job: Job) -> Geometry:
    """With the block of a long range, if the kernel cannot tell."""
    given = job.geometry
    if not (given.usual_block and given.ndrange) or given.usual_block == given.block:
        return given
    x, y, z = (-(-items // side) for items, side in zip(given.ndrange, given.usual_block, strict=True))
    usual = replace(given, grid=(x, y, z), block=given.usual_block)
    is_small = usual.blocks * usual.threads_per_block <= _MOST_THREADS
    return usual if is_small and ignores_blocks(job.program) else given


def renumbered(stray: Stray, used: Geometry, given: Geometry) -> Stray:
    if used is given:
        return stray
    block = np.unravel_index(stray.block, used.grid, "F")
    place = np.multiply(block, used.block) + np.unravel_index(stray.rank, used.block, "F")
    pairs = zip(np.divmod(place, given.block), (given.grid, given.block), strict=True)
    number, rank = (int(np.ravel_multi_index(tuple(index), sides, order="F")) for index, sides in pairs)
    return replace(stray, block=number, rank=rank)
