"""Inputs for the exercises."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from kraise_lab.course.definition import Size
from kraise_lab.ir import Array


def numbers(rng: Generator, shape: Size, low: int = 1, high: int = 100, dtype: DTypeLike = "f4") -> Array:
    """Whole numbers, whose sum is exact in any order."""
    return rng.integers(low, high, shape).astype(dtype)


def junk(rng: Generator, shape: Size, dtype: DTypeLike = "f4") -> Array:
    """For an output, so that an answer cannot count on zeros."""
    return numbers(rng, shape, -9000, -8000, dtype)


def blocks(items: int, block: int) -> int:
    return -(-items // block)


def chunks(x: Array, size: int) -> list[Array]:
    return np.split(x, range(size, x.size, size))
