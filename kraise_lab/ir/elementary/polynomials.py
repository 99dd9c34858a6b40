"""Evaluates the package's polynomials.

Each is listed from its constant term up, and is a Remez fit that minimises the relative error of the
function that it serves. Its first five coefficients were rounded in turn, and the rest fitted again each
time.
"""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.ir.elementary.floats import fma
from kraise_lab.ir.formulas import Number

_LONGEST_CHAIN = 8
_LEADING_TERMS = 3
"""These decide the rounding error, which Horner's rule keeps least."""


def polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    """A long one runs as two chains, the odd and the even terms, which a CPU overlaps."""
    if len(coefficients) <= _LONGEST_CHAIN:
        return _horner(x, coefficients)
    square, rest = x * x, coefficients[_LEADING_TERMS:]
    total = fma(_horner(square, rest[1::2]), x, _horner(square, rest[::2]))
    for coefficient in reversed(coefficients[:_LEADING_TERMS]):
        total = fma(total, x, coefficient)
    return total


def _horner(x: Number, coefficients: Sequence[float]) -> Number:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total
