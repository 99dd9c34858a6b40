"""The xoroshiro128+ generator of ``numba.cuda.random``: a seed gives the streams that it gives there."""

import math
import operator
from typing import Any

import numpy as np

from kraise_lab.ir import Array
from kraise_lab.language.dtypes import float32, float64
from kraise_lab.language.symbols import Primitive

__all__ = [
    "xoroshiro128p_dtype",
    "xoroshiro128p_next",
    "xoroshiro128p_normal_float32",
    "xoroshiro128p_normal_float64",
    "xoroshiro128p_uniform_float32",
    "xoroshiro128p_uniform_float64",
]

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)

_WORD = 2**64 - 1
_JUMP = 0xD86B048B86AA9922_BEAC0467EBA5FACB
"""The polynomial that advances the generator by 2**64 steps."""


def _step(s0: Any, s1: Any) -> Any:
    """Runs on the host's arrays, and in kernels."""
    s1 = s1 ^ s0
    return (s0 << 55 | s0 >> 9) ^ s1 ^ s1 << 14, s1 << 36 | s1 >> 28


@Primitive
def xoroshiro128p_next(states: Any, index: Any) -> Any:
    """The next 64 bits of stream ``index``."""
    s0, s1 = states[index].s0, states[index].s1
    states[index] = _step(s0, s1)
    return s0 + s1


@Primitive
def xoroshiro128p_uniform_float64(states: Any, index: Any) -> Any:
    """Uniform in [0, 1)."""
    return float64(xoroshiro128p_next(states, index) >> 11) * 2.0**-53


@Primitive
def xoroshiro128p_uniform_float32(states: Any, index: Any) -> Any:
    """The float64 draw, rounded."""
    return float32(xoroshiro128p_uniform_float64(states, index))


def _box_muller(u: Any, v: Any) -> Any:
    return math.sqrt(-2.0 * math.log(u)) * math.cos(2.0 * math.pi * v)


@Primitive
def xoroshiro128p_normal_float32(states: Any, index: Any) -> Any:
    """Mean 0 and variance 1, from two draws."""
    return _box_muller(
        xoroshiro128p_uniform_float32(states, index), xoroshiro128p_uniform_float32(states, index)
    )


@Primitive
def xoroshiro128p_normal_float64(states: Any, index: Any) -> Any:
    """Mean 0 and variance 1, from two draws."""
    return _box_muller(
        xoroshiro128p_uniform_float64(states, index), xoroshiro128p_uniform_float64(states, index)
    )


def initial_states(n: int, seed: int, subsequence_start: int = 0) -> Array:
    """``n`` streams, each 2**64 steps after the one before."""
    n, skip = operator.index(n), operator.index(subsequence_start)
    states = np.full((1, 2), _split_mix(operator.index(seed)), np.uint64)
    # A jump is linear over GF(2), so its matrix can be squared, and each square doubles the streams.
    jumps = [_jump_matrix()]
    while len(jumps) < max(n, skip).bit_length():
        jumps.append(_times(jumps[-1], jumps[-1]))
    for bit, jump in enumerate(jumps):
        states = _times(states, jump) if skip >> bit & 1 else states
    for jump in jumps:
        states = (
            np.concatenate([states, _times(states[: n - len(states)], jump)]) if len(states) < n else states
        )
    return states[:n].view(xoroshiro128p_dtype).reshape(-1)


def _split_mix(seed: int) -> int:
    z = seed + 0x9E3779B97F4A7C15 & _WORD
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & _WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB & _WORD
    return z ^ z >> 31


def _jump_matrix() -> Array:
    """Row k is where a jump takes the state that has only bit k set."""
    s0, s1 = np.array([[1 << k & _WORD, 1 << k >> 64] for k in range(128)], np.uint64).T
    rows = np.zeros((128, 2), np.uint64)
    for bit in range(128):
        if _JUMP >> bit & 1:
            rows ^= np.stack([s0, s1], axis=1)
        s0, s1 = _step(s0, s1)
    return rows


def _times(states: Array, matrix: Array) -> Array:
    result = np.zeros_like(states)
    for bit, row in enumerate(matrix):
        result ^= (states[:, bit // 64, None] >> bit % 64 & 1) * row
    return result
