"""Lessons 4 to 7: reductions within a block, within a warp and across blocks."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from kraise_lab.course.budget import Budget
from kraise_lab.course.definition import Attempt, Case, exercise
from kraise_lab.course.exercises.data import (
    BARRIERS_FOR_A_TREE,
    a_blocks_share,
    blocks,
    chunks,
    junk,
    numbers,
)

_PRIMITIVES = ("block_reduce", "block_scan", "warp_reduce")
_ATOMICS = ("atomic", "atomic[A-Z_]*")


@exercise(
    sizes=(1, 2, 33, 64, 65, 127, 300, 4100),
    hints=(
        "A thread past the end must still fill its slot, with a value that cannot change the result.",
        "Zero changes a maximum of negative numbers. `-math.inf` never does.",
        "Keep the readers and the writers of a step apart: only threads with `t < s` work.",
    ),
    banned=_PRIMITIVES + _ATOMICS,
)
def block_max(n: int, rng: Generator) -> Case:
    """Set `out[b]` to the largest of block b's 64 elements of `x`, with a tree of your own."""
    x, grid = numbers(rng, n, -900, 100), blocks(n, 64)
    for b, part in enumerate(chunks(x, 64)):
        part[(63 - b) % part.size] += 1000  # Each slot has its turn, so a tree that skips one fails.
    x[n - n % 64 :] -= 1e6  # Only negative numbers expose the padding.
    if n == 300:
        x *= 2.0**100  # Padding that is only a large negative number fails here.
    expected = [part.max() for part in chunks(x, 64)]
    args = {"out": junk(rng, grid), "x": x, "n": n}
    budget = Budget(accesses_per_thread=32, barriers=BARRIERS_FOR_A_TREE)
    return Case(args, expect={"out": expected}, grid=grid, block=64, budget=budget)


@exercise(
    sizes=(1, 2, 3, 4, 5, 6, 7, 32, 48, 100, 255, 256),
    hints=(
        "Follow a block of 3 by hand. Which slot is never added?",
        "When the number of live slots is odd, the middle one has no partner and must be kept.",
        "Of `live` slots, `half = (live + 1) / 2` remain. A thread adds if `t + half < live`.",
    ),
    banned=_PRIMITIVES + _ATOMICS,
)
def odd_block_sum(block: int, rng: Generator) -> Case:
    """Set `out[b]` to the sum of block b's elements of `x`, with a tree that is right for any block of up to
    256 threads. There is one element for each thread."""
    x = numbers(rng, 3 * block)
    args = {"out": junk(rng, 3), "x": x, "n": x.size}
    # A small block may pad to 256 slots.
    budget = Budget(accesses_per_thread=60 + blocks(256, block), barriers=BARRIERS_FOR_A_TREE)
    return Case(args, expect={"out": x.reshape(3, block).sum(1)}, grid=3, block=block, budget=budget)


@exercise(
    sizes=(1, 2, 63, 64, 65, 130, 256),
    hints=(
        "The threads past the end return before the barrier.",
        "Do not return. Guard the accesses to `x`, and leave the barrier outside every guard.",
    ),
    failing_warnings=("exit-before-barrier",),
)
def relative(n: int, rng: Generator) -> Case:
    """In place, subtract from each element of `x` the first element of its block of 64. Every thread must
    reach every barrier."""
    x = numbers(rng, n)
    expected = np.concatenate([part - part[0] for part in chunks(x, 64)])
    budget = Budget(accesses_per_thread=8)
    return Case({"x": x, "n": n}, expect={"x": expected}, grid=blocks(n, 64), block=64, budget=budget)


@exercise(
    sizes=(1, 5, 32, 33, 70),
    hints=(
        "`range(t, x.size, 32)` has more trips for some threads than for others, and holds barriers.",
        "Loop over the tiles' starts, `range(0, x.size, 32)`, which all threads agree on. Guard the load.",
        "The last tile is short. Read only `min(32, x.size - start)` of its slots.",
    ),
    failing_warnings=("exit-before-barrier",),
)
def ranks(n: int, rng: Generator) -> Case:
    """Set `rank[i]` to the number of elements of `x` that are less than `x[i]`. Each block of 32 may read
    `x` once, besides its own elements."""
    x, grid = numbers(rng, n, -50, 50), blocks(n, 32)
    x[5::11] = x[0]  # Equal elements have one rank.
    if n == 70:
        x *= 2.0**20  # Padding that is only a large number fails here.
    args = {"rank": junk(rng, n, np.int32), "x": x, "n": n}
    budget = Budget(global_reads=32 * grid * (grid + 1), accesses_per_thread=240 * grid)
    return Case(args, expect={"rank": (x < x[:, None]).sum(1)}, grid=grid, block=32, budget=budget)


@exercise(
    sizes=(1, 2, 32, 33, 64, 95, 200),
    hints=(
        "The mask names all 32 lanes. Do all 32 get to the shuffle?",
        "Give the lanes past the end a value of 0, and let them take part.",
        "A warp that lies wholly past the end has no element of `out`.",
    ),
    banned=_PRIMITIVES,
)
def warp_sums(n: int, rng: Generator) -> Case:
    """Set `out[w]` to the sum of warp w's 32 elements of `x`, with no shared memory and no atomics. A block
    has 64 threads, and `out` has one element for each warp that has data."""
    x = numbers(rng, n)
    expected = [part.sum() for part in chunks(x, 32)]
    budget = Budget(shared_accesses=0, global_atomics=0, accesses_per_thread=3)
    args = {"out": junk(rng, len(expected)), "x": x, "n": n}
    return Case(args, expect={"out": expected}, grid=blocks(n, 64), block=64, budget=budget)


@exercise(
    sizes=(1, 9, 32, 33, 100, 500),
    hints=(
        "`cuda.ballot_sync(0xFFFFFFFF, condition)` gives every lane a word with one bit for each lane.",
        "`cuda.popc` counts the bits. Let only the lane with `cuda.laneid == 0` add them.",
        "Lanes past the end must vote too. They vote False.",
    ),
)
def count_even(n: int, rng: Generator) -> Case:
    """Add to `count[0]` the number of even elements of `x`, with no shared memory and one atomic a warp. A
    block has 64 threads."""
    x, count, grid = numbers(rng, n, dtype=np.int32), numbers(rng, 1, dtype=np.int32), blocks(n, 64)
    x[2::3] *= -1
    x[40::7] = 0
    budget = Budget(global_atomics=2 * grid, shared_accesses=0, accesses_per_thread=3)
    expected = count + (x % 2 == 0).sum()
    return Case(
        {"count": count, "x": x, "n": n}, expect={"count": expected}, grid=grid, block=64, budget=budget
    )


@exercise(
    sizes=(1, 33, 128, 129, 1000),
    hints=(
        "Thread 0 of every block updates `partial[0]`, and no barrier can order different blocks.",
        "Give each block its own element, and overwrite it: it does not start at zero.",
        "There are only 128 threads. Let each sum a grid-stride loop first.",
    ),
)
def partial_sums(n: int, rng: Generator) -> Case:
    """The first of two passes: with 4 blocks of 32 and no atomics, fill `partial` so that its 4 elements add
    up to the sum of `x`."""
    x = numbers(rng, n)

    def judge(attempt: Attempt) -> str | None:
        wrong = [total for run in attempt.results if (total := run["partial"].sum()) != x.sum()]
        return f"`partial` adds up to {wrong[0]:g}, and `x` to {x.sum():g}." if wrong else None

    args = {"partial": junk(rng, 4), "x": x, "n": n}
    budget = Budget(
        global_atomics=0,
        accesses_per_thread=3 * blocks(n, 128) + 110,
        elements_per_block=n // 2 + a_blocks_share(32),
    )
    return Case(args, scratch=("partial",), judge=judge, grid=4, block=32, budget=budget)


@exercise(
    sizes=(1, 32, 33, 100, 300),
    hints=(
        "Any block may be the last to finish. Let the tickets say which.",
        "A ticket says that another block has arrived. What says that its write can be seen?",
        "Put `__threadfence()` between the write and the ticket, and between the ticket and the reads.",
    ),
)
def mean(n: int, rng: Generator) -> Case:
    """Set `out[0]` to the mean of `x` in one launch, in blocks of 32. `partial` has a slot for each block,
    and `tickets[0]` starts at 0."""
    x, grid = numbers(rng, n), blocks(n, 32)
    args = {"out": junk(rng, 1), "partial": junk(rng, grid), "tickets": np.zeros(1, np.int32), "x": x, "n": n}
    budget = Budget(
        global_atomics=3 * grid, accesses_per_thread=110 + 3 * grid, elements_per_block=a_blocks_share(32)
    )
    return Case(
        args, expect={"out": x.mean()}, scratch=("partial", "tickets"), grid=grid, block=32, budget=budget
    )
