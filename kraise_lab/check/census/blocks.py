"""Which blocks stand for a launch."""

from __future__ import annotations

import math

import numpy as np

from kraise_lab.analysis.survey import survey_of
from kraise_lab.ir import Array, Geometry, Program, Region, Space, ops
from kraise_lab.simulate.threads import unravel

ENDS = 2
"""The first block and the last often have work of their own, so they stand only for themselves."""
_MOST_BLOCKS = 1 << 18
_CANDIDATES = 64
_PERIODS = (2, 3, 4, 5, 8, 16, 32)


def must_run_in_order(program: Program) -> bool:
    """Whether blocks may wait for each other, or share out work. A loop on a swap only tries again."""
    survey = survey_of(program)
    inside = (op for loop in survey.polling_loops for op in Region([loop]).walk())
    polls = [
        op
        for op in survey.polls.intersection(inside)
        if not (isinstance(op, ops.Atomic) and op.kind in ("cas", "exch", "min", "max"))
        and any(buffer.space is Space.GLOBAL for buffer in survey.targets[op])
    ]
    deciding = {op for loop in survey.polling_loops for op in survey.relevance(loop).reads}
    return not deciding.isdisjoint(polls) or any(isinstance(op, ops.GridSync) for op in survey.ops)


def balanced_blocks(geometry: Geometry) -> Array:
    """The ends, then distinct blocks of which any first few are a fair sample of the rest.

    They are a fixed step apart, round and round. Any one step suits some grids badly, so many are tried.
    """
    inner = geometry.blocks - ENDS
    if inner < 2:
        return np.arange(geometry.blocks)
    fractions = np.sqrt(np.arange(2, _CANDIDATES + 2) * math.pi) % 1
    steps = np.array([_coprime(int(fraction * inner), inner) for fraction in fractions], object)
    trial = ((inner // 2 + steps[:, None] * np.arange(min(inner, 256))) % inner + 1).astype(np.int64)
    step = steps[np.argmin(_imbalance(trial, geometry))]
    order = np.arange(min(inner, _MOST_BLOCKS), dtype=np.int64 if inner < 1 << 44 else object)
    return np.concatenate([[0, inner + 1], (inner // 2 + step * order) % inner + 1]).astype(np.int64)


def _coprime(step: int, count: int) -> int:
    while math.gcd(step, count) > 1:
        step += 1
    return step


def _imbalance(trial: Array, geometry: Geometry) -> Array:
    """For each row of blocks, how unevenly it falls into stretches of the grid, and into short cycles."""
    index = unravel(trial, geometry.grid)
    used = [(own, extent) for own, extent in zip(index, geometry.grid, strict=True) if extent > 1]
    # A class of blocks is a wave over the grid, and a fair sample's points on that wave cancel.
    places = [own / extent for own, extent in used]
    phases = [place * turns for place in places for turns in range(1, 9)]
    phases += [a + sign * b for n, a in enumerate(places) for b in places[:n] for sign in (1, -1)]
    phases += [own / period for own, extent in used for period in _PERIODS if period < extent]
    phases += [sum(index) / 2, trial / geometry.blocks]
    angles = (2 * np.pi * (np.array(phases) % 1)).astype(np.float32)
    sums = np.cos(angles).cumsum(axis=2) ** 2 + np.sin(angles).cumsum(axis=2) ** 2
    return np.asarray((sums / np.arange(1, trial.shape[1] + 1)).sum(axis=(0, 2)))
