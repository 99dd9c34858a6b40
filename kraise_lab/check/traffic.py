"""What a warp's access to memory costs on NVIDIA hardware: sectors of global memory, wavefronts of shared."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kraise_lab.check.witness import Action
from kraise_lab.ir import Array, Op, Space, Type, ops
from kraise_lab.ir.launch import WIDEST_ACCESS
from kraise_lab.ir.ops import WARP_SIZE

SECTOR_BYTES, LINE_BYTES = 32, 128
BANKS, BANK_BYTES = 32, 4
_NARROWEST_ROW = 4
"""A block whose rows have fewer threads is itself to blame for the sectors that they need."""
_ABSENT = -1


class Traffic(NamedTuple):
    requests: float = 0
    """One for each warp and instruction."""
    transactions: float = 0
    """Sectors of global memory, wavefronts of shared memory, and otherwise different addresses."""
    ideal: float = 0
    lines: float = 0
    """Of global memory."""
    lanes: float = 0
    collisions: float = 0
    """The lanes of an atomic that find an earlier lane of their warp on the same address."""
    turns: float = 0
    """For an atomic, the most lanes on one address: of each sector in global memory, else of the request."""


class Request(NamedTuple):
    """Threads at one access. Each touches ``width`` bytes at its offset, and ``lanes // 32`` is its warp."""

    lanes: Array
    offsets: Array
    width: int


class Cost(NamedTuple):
    warps: Array
    counts: Array
    """A row for each field of ``Traffic``, with a column for each warp."""
    worst: int
    """The most sectors in one request, or the most words that one bank gave at once."""
    sectors: Array
    """Of global memory, a row for each warp: each sector once, and otherwise a negative number."""

    @property
    def total(self) -> Traffic:
        return Traffic(*self.counts.sum(axis=1).tolist())


def traffic(request: Request, space: Space, action: Action, row: int = WARP_SIZE) -> Cost:
    """The lanes are in rising order. ``row`` is the block's size along x."""
    lanes, offsets, width = request
    warps, table = _by_warp(lanes, offsets)
    piece = min(width & -width, WIDEST_ACCESS)
    counts, worst, sectors = np.zeros((len(Traffic._fields), len(warps)), np.int64), 0, []
    for start in range(0, width, piece):
        part = np.where(table == _ABSENT, table, table + start) if start else table
        ordered = np.sort(part, axis=1)
        new = _first_of_each(ordered)
        distinct, present = _count(new), _count(ordered != _ABSENT)
        lines = turns = np.zeros_like(present)
        if space is Space.GLOBAL:
            numbers = ordered // SECTOR_BYTES
            first = _first_of_each(numbers)
            sectors.append(np.where(first, numbers, _ABSENT))
            depths = cost = _count(first)
            # However well each row of the block is placed, it needs a sector of its own.
            rows = -(-WARP_SIZE // row) if row >= _NARROWEST_ROW else 1
            ideal = np.minimum(np.maximum(-(-distinct * piece // SECTOR_BYTES), rows), cost)
            lines = _count(_first_of_each(ordered // LINE_BYTES))
            turns = _turns(ordered, new, first) if action == "atomic" else turns
        elif space is Space.SHARED:
            cost, ideal, depths = _wavefronts(part, piece, action)
            turns = _turns(ordered, new, np.zeros_like(new)) if action == "atomic" else turns
        else:
            depths = ideal = cost = distinct
        collisions = present - distinct if action == "atomic" else 0
        for total, more in zip(counts, (1, cost, ideal, lines, present, collisions, turns), strict=True):
            total += more
        worst = max(worst, int(depths.max()))
    return Cost(warps, counts, worst, np.hstack(sectors) if sectors else table[:, :0])


def is_count(op: Op) -> bool:
    """Whether it adds 1 to a word. In shared memory, all lanes on one address then go at once."""
    is_sum = isinstance(op, ops.Atomic) and op.kind == "add" and op.value.constant == 1
    return is_sum and op.result.type in (Type.I32, Type.U32)


def _by_warp(lanes: Array, offsets: Array) -> tuple[Array, Array]:
    if len(lanes) == lanes[-1] + 1 and len(lanes) % WARP_SIZE == 0:
        return np.arange(len(lanes) // WARP_SIZE), offsets.reshape(-1, WARP_SIZE)
    warps = lanes // WARP_SIZE
    first = _first_of_each(warps[None])[0]
    table = np.full((np.count_nonzero(first), WARP_SIZE), _ABSENT, np.int64)
    table[first.cumsum() - 1, lanes % WARP_SIZE] = offsets
    return warps[first], table


def _count(flags: Array) -> Array:
    """Of each row of 32, several times as fast as a sum."""
    counts: Array = np.bitwise_count(np.packbits(flags.ravel()).view(np.uint32)).astype(np.int64)
    return counts


def _first_of_each(ordered: Array) -> Array:
    """Marks one lane for each distinct value in a sorted row."""
    flat, first = ordered.ravel(), np.empty(ordered.shape, np.bool)
    np.not_equal(flat[1:], flat[:-1], out=first.ravel()[1:])
    first[:, 0] = ordered[:, 0] != _ABSENT
    return first


def _turns(ordered: Array, new: Array, parts: Array) -> Array:
    """For each row, the sum over its parts of the longest run of one address. ``parts`` marks each start."""
    column = np.arange(WARP_SIZE)
    depth = (column + 1 - np.maximum.accumulate(new * column, axis=1)) * (ordered != _ABSENT)
    starts = np.flatnonzero(parts | (column == 0))
    longest = np.maximum.reduceat(depth.ravel(), starts)
    return np.bincount(starts // WARP_SIZE, longest).astype(np.int64)


def _wavefronts(table: Array, width: int, action: Action) -> tuple[Array, Array, Array]:
    """A wavefront moves 128 bytes, so 8-byte accesses go by half warps and 16-byte ones by quarters."""
    word = max(width, BANK_BYTES)
    banks = BANKS * BANK_BYTES // word
    words = table // word
    depths = _busiest_bank(words.reshape(-1, banks), banks, action != "atomic").reshape(len(words), -1)
    if action == "read" and banks < BANKS and (paired := _in_pairs(words)).any():
        doubled = _busiest_bank(words[paired].reshape(-1, 2 * banks), banks, broadcast=True)
        depths[paired, ::2], depths[paired, 1::2] = doubled.reshape(-1, depths.shape[1] // 2), 0
    return depths.sum(axis=1), np.count_nonzero(depths, axis=1), depths


def _in_pairs(words: Array) -> Array:
    """The warps whose lanes read in equal pairs, one or two lanes apart. Twice as many go at once."""

    def agree(distance: int) -> Array:
        partner = words[:, np.arange(WARP_SIZE) ^ distance]
        return np.asarray(((words == partner) | (words == _ABSENT) | (partner == _ABSENT)).all(axis=1))

    return np.asarray(agree(1) | agree(2))


def _busiest_bank(words: Array, banks: int, broadcast: bool) -> Array:
    words = np.sort(words, axis=1)
    counted = _first_of_each(words) if broadcast else words != _ABSENT
    places = (words & banks - 1) * len(words) + np.arange(len(words))[:, None]
    counts = np.bincount(places[counted], minlength=len(words) * banks)
    return np.asarray(counts.reshape(banks, -1).max(axis=0))
