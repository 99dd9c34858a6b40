"""How much of an atomic's work falls on its busiest address in global memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kraise_lab.check.traffic import SECTOR_BYTES
from kraise_lab.ir import Array

_MOST_UPDATES = 1 << 17
_SLICE_BYTES = 512
"""So many neighbouring bytes go to one slice of the L2 cache, which makes their updates in turn."""


class Crowd(NamedTuple):
    """Shares of all the updates that an operation makes in the launch."""

    address: float = 0
    sector: float = 0
    slice: float = 0


class CrowdLog:
    def __init__(self) -> None:
        self._log: list[tuple[Array, Array, Array]] = []
        self._size, self._stride, self._seen = 0, 1, 0

    def add(self, blocks: Array, offsets: Array, weight: float) -> None:
        """``blocks`` are places in the sample. Ever fewer instructions are kept, evenly over the run."""
        self._seen += 1
        if (self._seen - 1) % self._stride:
            return
        self._log.append((blocks, offsets, np.full(len(blocks), weight)))
        self._size += len(blocks) + 16
        if self._size > _MOST_UPDATES and len(self._log) > 8:
            self._log, self._stride = self._log[::2], 2 * self._stride
            self._size = sum(len(blocks) + 16 for blocks, _, _ in self._log)

    def summary(self, weights: Array) -> Crowd:
        blocks, offsets, trips = map(np.concatenate, zip(*self._log, strict=True))
        order = np.lexsort((blocks, offsets))
        blocks, offsets, trips = blocks[order], offsets[order], trips[order]
        trips = trips * self._stride
        units = 1, SECTOR_BYTES, _SLICE_BYTES
        return Crowd(*(_busiest(offsets // unit, blocks, trips, weights) for unit in units))


def _busiest(places: Array, blocks: Array, trips: Array, weights: Array) -> float:
    """A place that only one block of the sample updates may be its own, so it is not scaled to the rest."""
    numbers = (np.diff(places, prepend=-1) != 0).cumsum() - 1
    pairs, pair = np.unique(numbers * len(weights) + blocks, return_inverse=True)
    owners, own, scale = pairs // len(weights), np.bincount(pair, trips), weights[pairs % len(weights)]
    unseen = own * (scale - 1)
    visitors = np.bincount(owners, scale > 1)
    belief = np.maximum(visitors - 1, 0) / np.maximum(visitors, 1)
    totals = np.bincount(owners, own) + np.bincount(owners, unseen) * belief / max(belief.max(), 0.9)
    top = totals.argmax()
    # Among many places that are equally likely, one stands out in a sample by chance alone.
    most, mean, seen = totals[top], totals.mean(), np.count_nonzero(numbers == top)
    deviations = np.sqrt(2 * np.log(len(totals)))
    is_scaled = most > seen and np.count_nonzero(owners == top) > 1
    if is_scaled and most - deviations * most / np.sqrt(seen) < mean:
        most = min(most, mean + deviations * np.sqrt(mean))
    return float(most / (own * scale).sum())
