"""``numba.cuda.random``: the same streams of numbers from the same seeds."""

from __future__ import annotations

from kraise_lab.cuda.memory import to_device
from kraise_lab.language import random as _generator
from kraise_lab.language.random import *  # noqa: F403
from kraise_lab.runtime.arrays import DeviceArray


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: object = 0
) -> DeviceArray:
    return to_device(_generator.initial_states(n, seed, subsequence_start), stream)


def init_xoroshiro128p_states(
    states: DeviceArray, seed: int, subsequence_start: int = 0, stream: object = 0
) -> None:
    states.copy_to_device(_generator.initial_states(len(states), seed, subsequence_start), stream)
