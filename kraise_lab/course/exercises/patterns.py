"""Lessons 8 to 10: rounding, the second barrier, and memory traffic."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from kraise_lab.course.budget import Budget
from kraise_lab.course.definition import Attempt, Case, exercise
from kraise_lab.course.exercises.data import BARRIERS_FOR_A_TREE, blocks, chunks, distinct, junk, numbers

_REPLAYS = 6


@exercise(
    sizes=((1, 1), (3, 40), (33, 90), (2, 400)),
    hints=(
        "Above 512 a float16 has no quarters, and above 2,048 no odd numbers.",
        "The type of `total` decides how each step rounds. Make it a float32.",
        "A Python `0.0` takes the type of what is added to it. Start from `float32(0)`.",
    ),
)
def half_sums(size: tuple[int, int], rng: Generator) -> Case:
    """Set `out[r]`, a float32, to the sum of row r of `x`, which is float16. Each row has a thread."""
    rows, cols = size
    x = numbers(rng, size, dtype=np.float16)
    args = {"out": junk(rng, rows), "x": x, "rows": rows, "cols": cols}
    expected = x.sum(1, dtype=np.float32)
    budget = Budget(accesses_per_thread=6 * cols + 8)  # A thread may keep its total in `out`.
    return Case(args, expect={"out": expected}, grid=blocks(rows, 32), block=32, budget=budget)


@exercise(
    sizes=(1, 2, 19, 64, 65, 300),
    hints=(
        "Each atomic is safe. Their order is not fixed, and the order changes the rounding.",
        "Add in an order that the indices decide: each thread's own elements first, and then a tree.",
    ),
)
def repeatable_sum(n: int, rng: Generator) -> Case:
    """Set `out[0]`, which starts at 0, to the sum of `x`, with one block of 64. It must give the same bits in
    every order of the threads."""
    x = rng.lognormal(0, 2, n).astype(np.float32)

    def judge(attempt: Attempt) -> str | None:
        if not attempt.order_may_matter:
            return None
        position = attempt.launch.kernel.parameter_names.index("out")
        sums = {attempt.launch.replay(*attempt.args, schedule=seed)[position][0] for seed in range(_REPLAYS)}
        if len(sums) == 1:
            return None
        return f"The sum is close, but depends on the order of the threads: {min(sums)!s} to {max(sums)!s}."

    args = {"out": np.zeros(1, np.float32), "x": x, "n": n}
    budget = Budget(accesses_per_thread=3 * blocks(n, 64) + 210)  # One thread may add up the 64 slots.
    return Case(args, expect={"out": x.sum(dtype=np.float64)}, judge=judge, grid=1, block=64, budget=budget)


@exercise(
    sizes=(1, 2, 3, 63, 64, 65, 200),
    hints=(
        "In one step a thread reads `tile[t - d]` while its owner writes it. Split the read from the write.",
        "Exclusive means that `y[i]` leaves out `x[i]`. Whose inclusive sum is that?",
        "Thread `t` takes `tile[t - 1]` after a last barrier, and thread 0 takes 0.",
    ),
    failing_warnings=("negative-index",),
    banned=("block_scan",),
)
def scan(n: int, rng: Generator) -> Case:
    """An exclusive scan: set `y[i]` to the sum of the elements before `x[i]` in its block of 64."""
    x = numbers(rng, n, dtype=np.int32)
    expected = np.concatenate([part.cumsum() - part for part in chunks(x, 64)])
    args = {"y": junk(rng, n, np.int32), "x": x, "n": n}
    # Enough for an up-sweep and a down-sweep.
    budget = Budget(accesses_per_thread=60, barriers=BARRIERS_FOR_A_TREE)
    return Case(args, expect={"y": expected}, grid=blocks(n, 64), block=64, budget=budget)


@exercise(
    sizes=((1, 1, 1), (3, 2, 5), (8, 8, 8), (8, 16, 8), (9, 17, 7), (5, 30, 19)),
    hints=(
        "A tile may hang over the edge of its matrix. Load 0 there.",
        "Guard each load by the shape of its own matrix. A thread outside `c` still loads.",
        "A fast thread must not load the next tile while a slow one is reading this one.",
    ),
)
def matmul(size: tuple[int, int, int], rng: Generator) -> Case:
    """Set `c = a @ b`, where `a` is m by k and `b` is k by n, in blocks of 8 by 8. A block may read each
    element that it needs once."""
    m, k, n = size
    a, b = numbers(rng, (m, k), -9, 10), numbers(rng, (k, n), -9, 10)
    grid = blocks(n, 8), blocks(m, 8)
    tiles = blocks(k, 8)
    # One thread may load the tiles, if all multiply.
    budget = Budget(global_reads=grid[0] * grid[1] * tiles * 2 * 64, accesses_per_thread=320 * tiles)
    args = {"c": junk(rng, (m, n)), "a": a, "b": b, "m": m, "k": k, "n": n}
    return Case(args, expect={"c": a @ b}, grid=grid, block=(8, 8), budget=budget)


@exercise(
    sizes=(1, 64, 65, 200, 1000),
    hints=(
        "Ask which addresses the 32 lanes of a warp touch in one trip of the loop.",
        "Neighbouring threads should take neighbouring elements: use a grid-stride loop.",
    ),
)
def halve(n: int, rng: Generator) -> Case:
    """Set `y = x / 2` with 2 blocks of 32, touching each sector of each array once. Share the work evenly."""
    x = numbers(rng, n)
    args = {"y": junk(rng, n), "x": x, "n": n}
    budget = Budget(sectors=2 * blocks(n, 8), accesses_per_thread=3 * blocks(n, 64) + 8)
    return Case(args, expect={"y": x / 2}, grid=2, block=32, budget=budget)


@exercise(
    sizes=((1, 1), (3, 5), (32, 32), (33, 40), (70, 31)),
    hints=(
        "Either the reads or the writes go down a column. Turn the square round in shared memory instead.",
        "Write `tile[y][x]`, wait, and read `tile[x][y]`. The output's square is at the mirrored block.",
        "A column of a 32-wide tile lies in one bank. Make the rows 33 wide.",
    ),
)
def transpose(size: tuple[int, int], rng: Generator) -> Case:
    """Set `out` to the transpose of `a`, which is rows by cols, with coalesced reads and writes and no bank
    conflicts. A block of 32 by 32 takes one square of `a`."""
    rows, cols = size
    a = distinct(rng, size)

    def sectors_of_a_row(width: int) -> int:
        return blocks(width, 8) + blocks(width, 32)  # Each warp's part may start in the middle of a sector.

    sectors = rows * sectors_of_a_row(cols) + cols * sectors_of_a_row(rows)
    budget = Budget(sectors=sectors, bank_conflicts=0, accesses_per_thread=24)  # Eight warps may do it all.
    args = {"out": junk(rng, (cols, rows)), "a": a, "rows": rows, "cols": cols}
    grid = blocks(cols, 32), blocks(rows, 32)
    return Case(args, expect={"out": a.T}, grid=grid, block=(32, 32), budget=budget)
