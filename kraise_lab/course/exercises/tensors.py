"""Lessons 11 to 13: kernels that raise, differentiate and tune well."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from kraise_lab.course.budget import Budget
from kraise_lab.course.definition import Attempt, Case, exercise
from kraise_lab.course.exercises.data import BARRIERS_FOR_A_TREE, blocks, junk, numbers


@exercise(
    sizes=((1, 9), (5, 20), (33, 41), (6, 260)),
    hints=(
        "A loop becomes an axis only if its bounds are known before the data is.",
        "Loop over the whole row, `range(x.shape[1])`, and put the length in an `if`.",
    ),
)
def ragged_sums(size: tuple[int, int], rng: Generator) -> Case:
    """Set `out[r]` to the sum of the first `length[r]` elements of row r of `x`, so that no line stays
    general when it is raised."""
    rows, cols = size
    x, length = numbers(rng, size), numbers(rng, rows, 0, cols + 1, np.int32)
    length[1::4], length[2::4] = cols, 0

    def judge(attempt: Attempt) -> str | None:
        notes = attempt.launch.raised(*attempt.args).notes
        for line, note in notes.items():
            if "stays general" in note:
                text = attempt.launch.kernel.source.line(line).strip()
                return f"The result is right, but `{text}` {note[note.index('stays general') :]}."
        return None

    expected = np.where(np.arange(cols) < length[:, None], x, 0).sum(1)
    args = {"out": junk(rng, rows), "x": x, "length": length, "rows": rows, "cols": cols}
    # With room for a loop of fixed length, so that it is told of its result and not of its cost.
    budget = Budget(accesses_per_thread=6 * cols + 300)
    return Case(args, expect={"out": expected}, judge=judge, grid=blocks(rows, 32), block=32, budget=budget)


@exercise(
    sizes=(2, 45),
    hints=(
        "The special case has the right value at 0. What slope does the function have there?",
        "Near 0 the function is `1 + x / 2`. Let the special case say so.",
    ),
)
def growth(n: int, rng: Generator) -> Case:
    """Set `y = (exp(x) - 1) / x`, which is 1 at 0. Its gradient must be right too."""
    away = rng.uniform(0.2, 2, n) * rng.choice([-1, 1], n)
    if n > 8:
        away[[4, 5, 7, 8]] = 0.03, -0.03, 8, -8  # A series that is too short fails at these.
    at_zero = np.arange(n) % 3 == 0
    x = np.where(at_zero, 0, away).astype(np.float32)
    values = np.where(at_zero, 1, np.expm1(away) / away)
    slopes = np.where(at_zero, 0.5, (np.exp(away) - values) / away)

    def judge(attempt: Attempt) -> str | None:
        import jax

        from kraise_lab.versions.of_jax import QUICK_TO_COMPILE, enable_x64

        names = attempt.launch.kernel.parameter_names
        function = attempt.launch.replace(backend="xla").as_jax("y")

        def total(x: jax.Array) -> jax.Array:
            y: jax.Array = function(*map({"x": x}.get, names, attempt.args))
            return y.sum()

        with enable_x64(True):  # An answer may compute in float64.
            got = np.asarray(jax.jit(jax.grad(total), compiler_options=QUICK_TO_COMPILE)(x))
        for i in np.flatnonzero(~np.isclose(got, slopes, rtol=1e-4, atol=1e-3)):
            return (
                f"The values are right, but at {x[i]:g} the slope is {got[i]:g}, and should be {slopes[i]:g}."
            )
        return None

    args = {"y": junk(rng, n), "x": x, "n": n}
    return Case(args, expect={"y": values}, judge=judge, grid=blocks(n, 32), block=32)


@exercise(
    sizes=((1, 32), (100, 32), (128, 128), (200, 96), (300, 256), (1500, 1024)),
    hints=(
        "The kernel assumes 128 threads in a block, and that they all exist.",
        "`block_reduce(value)` is right for any block, and for one that the ndrange cuts short.",
    ),
)
def sum_of_squares(size: tuple[int, int], rng: Generator) -> Case:
    """Add the sum of the squares of `x` to `out[0]`, with one atomic a block. It is launched by ndrange, with
    any block size. A size is the number of elements by the block size."""
    n, block = size
    x, out = numbers(rng, n, 1, 10), numbers(rng, 1)
    budget = Budget(global_atomics=blocks(n, block), accesses_per_thread=100, barriers=BARRIERS_FOR_A_TREE)
    return Case(
        {"out": out, "x": x, "n": n}, expect={"out": out + x @ x}, ndrange=n, block=block, budget=budget
    )
