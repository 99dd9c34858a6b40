"""``numba.cuda.random``: the same streams of numbers from the same seeds."""

from __future__ import annotations

from kraise_lab.cuda.memory import to_device
from kraise_lab.ir import Array
from kraise_lab.language import random as _generator
from kraise_lab.language.random import *  # noqa: F403
from kraise_lab.runtime.arrays import DeviceArray
from kraise_lab.runtime.settings import integer, natural


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: object = 0
) -> DeviceArray:
    return to_device(_states(n, seed, subsequence_start), stream)


def init_xoroshiro128p_states(
    states: DeviceArray, seed: int, subsequence_start: int = 0, stream: object = 0
) -> None:
    states.copy_to_device(_states(len(states), seed, subsequence_start), stream)


def _states(n: int, seed: int, skipped: int) -> Array:
    return _generator.initial_states(
        natural("the number of states", n), integer("the seed", seed), natural("subsequence_start", skipped)
    )
