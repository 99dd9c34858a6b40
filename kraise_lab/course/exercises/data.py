"""Inputs and limits that the exercises share."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from kraise_lab.course.definition import Size
from kraise_lab.ir import Array

BARRIERS_FOR_A_TREE = 40
"""Three a step in the tallest tree, and too few for the threads of a block to take turns."""


def a_blocks_share(block: int) -> int:
    """Of the elements. There is room for threads that take four each, and for a halo or some totals."""
    return 4 * block + 32


def numbers(rng: Generator, shape: Size, low: int = 1, high: int = 100, dtype: DTypeLike = "f4") -> Array:
    """Floats are quarters: their sum is exact in any order, and an integer variable cannot hold them."""
    parts = 4 if np.issubdtype(dtype, np.floating) else 1
    return (rng.integers(low * parts, high * parts, shape) / parts).astype(dtype)


def distinct(rng: Generator, shape: Size) -> Array:
    """For an exercise that only moves its elements, so that a wrong place shows."""
    return rng.permutation(np.arange(0.5, np.prod(shape), dtype=np.float32)).reshape(shape)


def junk(rng: Generator, shape: Size, dtype: DTypeLike = "f4") -> Array:
    """For an output, so that an answer cannot count on zeros."""
    return numbers(rng, shape, -9000, -8000, dtype)


def blocks(items: int, block: int) -> int:
    return -(-items // block)


def chunks(x: Array, size: int) -> list[Array]:
    return np.split(x, range(size, x.size, size))
