"""Which blocks of a large launch a short check runs."""

from __future__ import annotations

import numpy as np

from kraise_lab.analysis.survey import survey_of
from kraise_lab.ir import Array, Geometry, Program, Space, ops

SAMPLED_THREADS = 1 << 17


def blocks_are_independent(program: Program) -> bool:
    """Whether no block can wait for another, or rightly read what another wrote."""
    survey = survey_of(program)
    if any(buffer.space is Space.GLOBAL for op in survey.polls for buffer in survey.targets[op]):
        return False
    wide = (op for op in survey.ops if isinstance(op, ops.MemoryOp) and op.scope != "block")
    return not any(map(ops.orders_memory, wide)) and not any(
        isinstance(op, ops.GridSync) for op in survey.ops
    )


def sample_blocks(geometry: Geometry, threads: int = SAMPLED_THREADS) -> Array:
    """The likeliest to show a fault come first: the ends, then a spread, each with its neighbours."""
    x, y, _ = geometry.grid
    total, wanted = geometry.blocks, max(threads // geometry.threads_per_block, 8)
    # Multiples of the golden ratio spread evenly, however early the list is cut.
    spread = (np.arange(1, wanted // 2) * 0.6180339887498949 % 1 * total).astype(np.int64)
    seeds = np.concatenate([[0, total - 1, x - 1, total - x], spread])
    steps = np.array(sorted({0, 1, x, x * y}))
    candidates = np.where(
        (seeds > total // 2)[:, None], seeds[:, None] - steps, seeds[:, None] + steps
    ).ravel()
    candidates = candidates[(candidates >= 0) & (candidates < total)]
    if total <= wanted:
        candidates = np.append(candidates, np.arange(total))
    blocks: Array = candidates[np.sort(np.unique(candidates, return_index=True)[1])][:wanted]
    return blocks
