"""Lessons 1 to 3: guards, atomics and shared memory."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from kraise_lab.course.budget import Budget
from kraise_lab.course.definition import Attempt, Case, exercise
from kraise_lab.course.exercises.data import a_blocks_share, blocks, chunks, distinct, junk, numbers

# A single thread that does all the work cannot race, and has learnt nothing.
_ONE_ELEMENT_EACH = Budget(accesses_per_thread=10)
_ONE_BLOCK_EACH = Budget(accesses_per_thread=150, elements_per_block=a_blocks_share(32))


@exercise(
    sizes=(1, 2, 31, 32, 33, 100, 257),
    hints=(
        "The grid is rounded up to whole blocks. What do the threads past the end of `x` do?",
        "Let a thread work only if its index is less than `x.size`.",
    ),
    failing_warnings=("same-value-race",),
)
def scale(n: int, rng: Generator) -> Case:
    """Set `y[i] = factor * x[i]`, with one thread for each element."""
    x, factor = numbers(rng, n), int(rng.integers(2, 10)) + 0.5
    args = {"y": junk(rng, n), "x": x, "factor": factor, "n": n}
    return Case(args, expect={"y": factor * x}, grid=blocks(n, 32), block=32, budget=_ONE_ELEMENT_EACH)


@exercise(
    sizes=(1, 33, 64, 65, 129, 300, 1001),
    hints=(
        "There are fewer threads than elements, so each thread needs a loop.",
        "A thread starts at its own index. How far must it step so that no two threads ever meet?",
        "The step is the number of threads in the grid: `gridDim.x * blockDim.x`.",
    ),
)
def accumulate(n: int, rng: Generator) -> Case:
    """Add `x` into `y`, with a grid that may be smaller than the arrays. Share the work evenly."""
    x, y, grid = numbers(rng, n), numbers(rng, n), 2 if n < 200 else 3
    budget = Budget(accesses_per_thread=4 * blocks(n, 32 * grid))
    return Case({"y": y, "x": x, "n": n}, expect={"y": y + x}, grid=grid, block=32, budget=budget)


@exercise(
    sizes=((1, 1), (3, 5), (8, 16), (9, 17), (41, 7), (17, 50)),
    hints=(
        "`cuda.grid(2)` gives x first. Which axis of the image does the launch lay along x?",
        "Write `col, row = cuda.grid(2)`, and guard each against its own axis.",
    ),
    failing_warnings=("same-value-race",),
)
def invert(size: tuple[int, int], rng: Generator) -> Case:
    """Set `out = 255 - image`. The grid's x runs along the columns, and its y down the rows."""
    rows, cols = size
    image = numbers(rng, size, 0, 256, np.int32)
    args = {"out": junk(rng, size, np.int32), "image": image, "rows": rows, "cols": cols}
    grid = blocks(cols, 16), blocks(rows, 8)
    return Case(args, expect={"out": 255 - image}, grid=grid, block=(16, 8), budget=_ONE_ELEMENT_EACH)


@exercise(
    sizes=(1, 2, 7, 33, 100, 500),
    hints=(
        "`count[0] += 1` is a read, an addition and a write. What can happen between the read and the write?",
        "`cuda.atomic.add(array, index, value)` does all three as one step.",
    ),
)
def count_above(n: int, rng: Generator) -> Case:
    """Add to `count[0]` the number of elements of `x` that are greater than `threshold`."""
    x, count = numbers(rng, n, 1, 10), numbers(rng, 1, dtype=np.int32)
    x[2::5] = threshold = float(numbers(rng, 1, 2, 5)[0])
    args = {"count": count, "x": x, "threshold": threshold, "n": n}
    expected = count + (x > threshold).sum()
    return Case(args, expect={"count": expected}, grid=blocks(n, 32), block=32, budget=_ONE_BLOCK_EACH)


@exercise(
    sizes=(1, 3, 8, 33, 100, 300),
    hints=(
        "The increment is atomic. Is the read of `*count` on the next line a part of it?",
        "`atomicAdd` returns the value from just before its own addition. No other thread gets that value.",
    ),
)
def keep_positive(n: int, rng: Generator) -> Case:
    """Copy the positive elements of `x` to the front of `out`, in any order. `count[0]` starts at 0, and
    ends as their number."""
    x = numbers(rng, n, -4, 10)
    x[4::9], x[5::9] = 0, 0.25
    kept = np.sort(x[x > 0])

    def judge(attempt: Attempt) -> str | None:
        if all(np.array_equal(np.sort(run["out"][: kept.size]), kept) for run in attempt.results):
            return None
        return f"`out[:{kept.size}]` does not hold the positive elements of `x`, each once."

    args = {"out": junk(rng, n), "count": np.zeros(1, np.int32), "x": x, "n": n}
    return Case(
        args,
        expect={"count": kept.size},
        scratch=("out",),
        judge=judge,
        grid=blocks(n, 32),
        block=32,
        budget=_ONE_BLOCK_EACH,
    )


@exercise(
    sizes=(1, 2, 63, 64, 65, 150, 256),
    hints=(
        "A thread reads a slot of `tile` that another thread writes. What makes the write come first?",
        "The last block may hold fewer than 64 elements. Which slot is then the last?",
        "This block holds `min(64, n - blockIdx.x * 64)` elements.",
    ),
)
def reverse_blocks(n: int, rng: Generator) -> Case:
    """Reverse each block's 64 elements of `x` in place. The last block reverses as many as it has."""
    x = distinct(rng, n)
    expected = np.concatenate([part[::-1] for part in chunks(x, 64)])
    budget = Budget(accesses_per_thread=8)
    return Case({"x": x, "n": n}, expect={"x": expected}, grid=blocks(n, 64), block=64, budget=budget)


@exercise(
    sizes=(1, 2, 5, 32, 33, 64, 97, 200),
    hints=(
        "Each element is read three times. Read it once, into a shared tile.",
        "The tile needs 34 slots: the block's 32 elements, and one neighbour on each side.",
        "Every thread writes `tile[t + 1]`, with 0 past the end. Threads 0 and 31 also write the ends.",
    ),
    failing_warnings=("negative-index",),
)
def smooth(n: int, rng: Generator) -> Case:
    """Set `y[i] = x[i - 1] + x[i] + x[i + 1]`, with 0 outside `x`, in blocks of 32. A block may read its
    own elements and its two neighbours once each."""
    x, grid = numbers(rng, n), blocks(n, 32)
    expected = np.convolve(x, np.ones(3))[1:-1]
    args = {"y": junk(rng, n), "x": x, "n": n}
    budget = Budget(global_reads=n + 2 * grid, accesses_per_thread=80, elements_per_block=a_blocks_share(32))
    return Case(args, expect={"y": expected}, grid=grid, block=32, budget=budget)


@exercise(
    sizes=(1, 10, 17, 64, 65, 200, 1000),
    hints=(
        "Let each block count into 16 bins of its own in shared memory, and add those to `bins` at the end.",
        "Shared memory does not start at zero.",
        "There are three phases: clear, count and add. A barrier goes between each and the next.",
    ),
)
def histogram(n: int, rng: Generator) -> Case:
    """Add the counts of the values in `x`, which are 0 to 15, to `bins`. A block has 64 threads, and may
    make 16 atomics on global memory."""
    x, bins, grid = numbers(rng, n, 0, 16, np.int32), numbers(rng, 16, dtype=np.int32), blocks(n, 64)
    expected = bins + np.bincount(x, minlength=16)
    budget = Budget(global_atomics=16 * grid, accesses_per_thread=75, elements_per_block=a_blocks_share(64))
    return Case({"bins": bins, "x": x, "n": n}, expect={"bins": expected}, grid=grid, block=64, budget=budget)
