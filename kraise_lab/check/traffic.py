"""What a warp's access to memory costs on NVIDIA hardware: sectors of global memory, wavefronts of shared."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kraise_lab.check.witness import Action
from kraise_lab.ir import Array
from kraise_lab.ir.ops import WARP_SIZE

SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4
WIDEST_ACCESS = 16
_ABSENT = -1


@dataclass(frozen=True)
class Traffic:
    requests: int = 0
    """One for each warp and instruction."""
    transactions: int = 0
    ideal: int = 0
    worst: int = 0
    """The most sectors in one request, or the most words that one bank gave at once."""

    def __add__(self, other: Traffic) -> Traffic:
        return Traffic(
            self.requests + other.requests,
            self.transactions + other.transactions,
            self.ideal + other.ideal,
            max(self.worst, other.worst),
        )


def traffic(lanes: Array, offsets: Array, width: int, shared: bool, action: Action) -> Traffic:
    """Each thread touches ``width`` bytes at its offset. ``lanes // 32`` is its warp."""
    warps, rows = np.unique(lanes // WARP_SIZE, return_inverse=True)
    piece = min(width & -width, WIDEST_ACCESS)
    total = Traffic()
    for start in range(0, width, piece):
        table = np.full((len(warps), WARP_SIZE), _ABSENT, np.int64)
        table[rows, lanes % WARP_SIZE] = offsets + start
        total += _wavefronts(table, piece, action) if shared else _sectors(table, piece)
    return total


def _first_of_each(ordered: Array) -> Array:
    """Marks one lane for each distinct value in a sorted row."""
    return np.asarray(np.diff(ordered, axis=1, prepend=_ABSENT) != 0)


def _sectors(table: Array, width: int) -> Traffic:
    table = np.sort(table, axis=1)
    sectors = _first_of_each(table // SECTOR_BYTES).sum(axis=1)
    ideal = -(-_first_of_each(table).sum(axis=1) * width // SECTOR_BYTES)
    return Traffic(len(table), int(sectors.sum()), int(np.minimum(ideal, sectors).sum()), int(sectors.max()))


def _wavefronts(table: Array, width: int, action: Action) -> Traffic:
    """A wavefront moves 128 bytes, so 8-byte accesses go by half warps and 16-byte ones by quarters."""
    word = max(width, BANK_BYTES)
    banks = BANKS * BANK_BYTES // word
    words = table // word
    paired = _in_pairs(words) if action == "read" and banks < BANKS else np.zeros(len(words), np.bool)
    phases = [words[~paired].reshape(-1, banks), words[paired].reshape(-1, min(2 * banks, WARP_SIZE))]
    depths = np.concatenate([_busiest_bank(rows, banks, broadcast=action != "atomic") for rows in phases])
    return Traffic(len(table), int(depths.sum()), int(np.count_nonzero(depths)), int(depths.max()))


def _in_pairs(words: Array) -> Array:
    """The warps whose lanes read in equal pairs, one or two lanes apart. Twice as many go at once."""

    def agree(distance: int) -> Array:
        partner = words[:, np.arange(WARP_SIZE) ^ distance]
        return np.asarray(((words == partner) | (words == _ABSENT) | (partner == _ABSENT)).all(axis=1))

    return np.asarray(agree(1) | agree(2))


def _busiest_bank(words: Array, banks: int, broadcast: bool) -> Array:
    words = np.sort(words, axis=1)
    rows, columns = np.nonzero(_first_of_each(words) if broadcast else words != _ABSENT)
    counts = np.bincount(rows * banks + words[rows, columns] % banks, minlength=len(words) * banks)
    return np.asarray(counts.reshape(-1, banks).max(axis=1))
