"""The sine, the cosine and the tangent."""

from __future__ import annotations

from kraise_lab.ir.elementary.floats import Pair, bits, fma, ordered_fma, ordered_sum, pair_quotient
from kraise_lab.ir.elementary.polynomials import polynomial
from kraise_lab.ir.elementary.quadrants import quarter_turns
from kraise_lab.ir.formulas import Number, where
from kraise_lab.ir.types import Type

# (sin(r) - r) / r**3 in r**2, for |r| up to 0.83 in float32 and 0.786 in float64.
_SINE = {
    Type.F32: (-0.1666665, 0.008331836, -0.0001947298),
    Type.F64: (
        -0.1666666666666663, 0.008333333333321842, -0.00019841269829360374, 2.75573135392746e-06,
        -2.505073452560568e-08, 1.5895442169895298e-10,
    ),
}  # fmt: skip
# (cos(r) - 1 + r**2 / 2) / r**4 in r**2, on the same intervals.
_COSINE = {
    Type.F32: (0.041666638, -0.0013886952, 2.4392413e-05),
    Type.F64: (
        0.041666666666666595, -0.0013888888888873316, 2.4801587288974788e-05, -2.7557314206781525e-07,
        2.087570374622999e-09, -1.135865285177675e-11,
    ),
}  # fmt: skip


def _tails(r: Number, low: Number) -> tuple[Number, Number]:
    """The sine of r + low is r plus the first. Its cosine is 1 plus r times the second."""
    square = r * r
    cube = square * r
    sine = fma(cube, polynomial(square, _SINE[r.type]), low)
    return sine, fma(r, -0.5, fma(cube, polynomial(square, _COSINE[r.type]), -low))


def _sine(quarters: Number, rest: Pair) -> Number:
    r = rest[0]
    sine, cosine = _tails(*rest)
    return where((quarters & 1).equals(0), r + sine, fma(r, cosine, 1))


def _flipped(x: Number, word: Number) -> Number:
    """Negated if the word's top bit is set."""
    return (bits(x) ^ word & 1 << x.type.bits - 1).bits_as(x.type)


def sin(x: Number) -> Number:
    quarters, rest = quarter_turns(abs(x))
    return _flipped(_sine(quarters, rest), quarters << x.type.bits - 2 ^ bits(x))


def cos(x: Number) -> Number:
    quarters, rest = quarter_turns(abs(x))
    quarters += 1
    return _flipped(_sine(quarters, rest), quarters << x.type.bits - 2)


def tan(x: Number) -> Number:
    quarters, (r, low) = quarter_turns(abs(x))
    sine_tail, cosine_tail = _tails(r, low)
    sine, cosine = ordered_sum(r, sine_tail), ordered_fma(r, cosine_tail, x.like(1))
    even = (quarters & 1).equals(0)
    above = where(even, sine[0], cosine[0]), where(even, sine[1], cosine[1])
    below = where(even, cosine[0], sine[0]), where(even, cosine[1], sine[1])
    return _flipped(pair_quotient(above, below), quarters << x.type.bits - 1 ^ bits(x))
