"""The order that barriers, warp syncs and grid syncs impose.

Time ticks once for each access that a group makes. An access is remembered as a *stamp*, which holds its
time and its thread, so stamps compare as their times do. Zero is no access.
"""

from __future__ import annotations

import numpy as np

from kraise_lab.ir import Array, ops
from kraise_lab.simulate.threads import LANE_BITS, Batch, warp_masks
from kraise_lab.simulate.warps import LANE_MASKS

THREAD_BITS = 34
THREAD_MASK = (1 << THREAD_BITS) - 1
NOBODY: Array = np.zeros(0, np.intp)


class Clocks:
    """For one batch. Each table holds the least stamp that its kind of sync has *not* yet ordered."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.blocks = np.zeros(len(batch.blocks), np.int64)
        self.floor = 0
        """The least of ``blocks`` among the blocks that are alive."""
        self.warps: Array | None = None
        self.lanes: Array | None = None
        """Row: a lane. Column: a lane of its warp. Only syncs of part of a warp need it."""

    def barrier(self, slots: Array, stamp: int) -> None:
        self.blocks[slots] = stamp
        self.floor = int(self.blocks.min(initial=stamp, where=self.batch.living_per_block > 0))

    def warp_sync(self, warps: Array, masks: Array, stamp: int) -> None:
        batch = self.batch
        whole = batch.existing_lanes.take(warps) & ~masks == 0
        if self.warps is None:
            self.warps = np.zeros(len(batch.exists) >> LANE_BITS, np.int64)
        self.warps[warps[whole]] = stamp
        if whole.all():
            return
        if self.lanes is None:
            self.lanes = np.zeros((len(batch.exists), ops.WARP_SIZE), np.int64)
        warps, masks = warps[~whole], masks[~whole]
        party, lane = ((masks & warp_masks(batch.alive).take(warps))[:, None] & LANE_MASKS).nonzero()
        members = (warps.take(party) << LANE_BITS) + lane
        known = np.maximum.reduceat(self.lanes[members], party.searchsorted(np.arange(len(warps))))
        known[masks[:, None] & LANE_MASKS != 0] = stamp
        self.lanes[members] = known[party]

    def unordered(self, stamps: Array, lanes: Array, floor: int) -> Array:
        """The positions at which nothing here orders the stamp before what the lane does now.

        Stamps below ``floor`` are known to be ordered.
        """
        if np.maximum.reduce(stamps) < floor:
            return NOBODY
        apart = ((stamps & THREAD_MASK) - self.batch.first) ^ lanes
        positions: Array = ((stamps >= floor) & (apart != 0)).nonzero()[0]
        if not len(positions):
            return positions
        stamps, lanes, apart = stamps.take(positions), lanes.take(positions), apart.take(positions)
        ordered = (apart >> self.batch.shift == 0) & (stamps < self.blocks.take(lanes >> self.batch.shift))
        if self.warps is not None:
            known = self.warps.take(lanes >> LANE_BITS)
            if self.lanes is not None:
                known = np.maximum(known, self.lanes[lanes, stamps & ops.WARP_SIZE - 1])
            ordered |= (apart >> LANE_BITS == 0) & (stamps < known)
        unordered: Array = positions[~ordered]
        return unordered
