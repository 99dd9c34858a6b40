"""What math functions cost on an H100, as ``python -m tests.bench.calibration`` prints it."""

from __future__ import annotations

from typing import NamedTuple


class Price(NamedTuple):
    """Instructions of one warp: all, and those for each of the narrower units."""

    issue: float = 0
    integer: float = 0
    float64: float = 0
    special: float = 0
    latency: float = 0
    """The cycles until its result."""
    float32: float = 0


FLOAT32 = {
    "sqrt": Price(10, 2, 0, 1, 56),
    "rsqrt": Price(1, 0, 0, 1, 19),
    "cbrt": Price(14, 3, 0, 2, 76),
    "exp": Price(9, 1, 0, 1, 46),
    "exp2": Price(1, 0, 0, 1, 19),
    "expm1": Price(24, 8, 0, 2, 84),
    "log": Price(25, 10, 0, 0, 88),
    "log2": Price(27, 10, 0, 0, 96),
    "log1p": Price(24, 6, 0, 0, 91),
    "sin": Price(24, 7, 0, 1, 110),
    "cos": Price(25, 7, 0, 1, 115),
    "tan": Price(23, 5, 0, 2, 117),
    "asin": Price(22, 6, 0, 1, 93),
    "atan": Price(18, 5, 0, 1, 83),
    "sinh": Price(23, 6, 0, 3, 102),
    "tanh": Price(15, 4, 0, 2, 64),
    "asinh": Price(36, 10, 0, 2, 157),
    "erf": Price(24, 11, 0, 1, 69),
    "erfc": Price(46, 7, 0, 4, 121),
    "erfinv": Price(16, 1, 0, 1, 83),
    "tgamma": Price(26, 7, 0, 2, 149),
    "lgamma": Price(65, 17, 0, 0, 433),
    "normcdf": Price(60, 11, 0, 4, 164),
    "j0": Price(29, 1, 0, 0, 115),
    "floor": Price(1, 0, 0, 1, 19),
    "round": Price(3, 1, 0, 1, 29),
    "atan2": Price(38, 11, 0, 2, 174),
    "hypot": Price(24, 10, 0, 1, 110),
    "pow": Price(74, 24, 0, 3, 253),
    "fmod": Price(8, 4, 0, 0, 61),
    "div": Price(10, 0, 0, 2, 57),
}
FLOAT64 = {
    "sqrt": Price(18, 2, 8, 1, 92),
    "rsqrt": Price(14, 2, 5, 1, 66),
    "cbrt": Price(44, 12, 14, 6, 269),
    "exp": Price(23, 1, 15, 0, 150),
    "exp2": Price(24, 1, 16, 0, 160),
    "expm1": Price(63, 11, 19, 0, 215),
    "log": Price(82, 14, 30, 1, 289),
    "log2": Price(84, 14, 32, 1, 305),
    "log1p": Price(133, 17, 53, 2, 588),
    "sin": Price(41, 4, 16, 2, 235),
    "cos": Price(42, 5, 16, 2, 239),
    "tan": Price(72, 2, 23, 2, 261),
    "asin": Price(65, 7, 42, 1, 341),
    "atan": Price(35, 3, 24, 0, 227),
    "sinh": Price(30, 4, 9, 0, 136),
    "tanh": Price(105, 9, 35, 6, 434),
    "asinh": Price(160, 24, 66, 4, 790),
    "erf": Price(86, 18, 43, 5, 401),
    "erfc": Price(159, 11, 62, 2, 453),
    "erfinv": Price(134, 8, 49, 1, 549),
    "tgamma": Price(93, 14, 32, 1, 494),
    "lgamma": Price(216, 18, 70, 1, 834),
    "normcdf": Price(174, 15, 73, 2, 638),
    "j0": Price(64, 1, 20, 0, 191),
    "floor": Price(1, 0, 0, 1, 21),
    "round": Price(3, 1, 1, 1, 37),
    "atan2": Price(110, 15, 39, 1, 394),
    "hypot": Price(40, 17, 14, 1, 153),
    "pow": Price(190, 18, 85, 1, 782),
    "fmod": Price(14, 2, 2, 0, 127),
    "div": Price(16, 2, 8, 1, 123),
}
INTEGERS = {
    "div": Price(23, 10, 0, 3, 136),
    "div7": Price(4, 2, 0, 0, 20),
}
LONG_INTEGERS = {
    "div": Price(25, 9, 0, 3, 171),
    "div7": Price(16, 9, 0, 0, 56),
}
"""``div7`` is a division by a constant."""

_ALIKE = {
    "floor": "ceil trunc rint",
    "exp": "exp10",
    "log": "log10 logb",
    "sin": "sinpi cospi",
    "asin": "acos",
    "sinh": "cosh",
    "asinh": "acosh atanh",
    "erfc": "erfcx",
    "erfinv": "erfcinv normcdfinv",
    "j0": "j1 y0 y1",
    "div": "rem mod floordiv remainder",
}
ALIKE = {name: measured for measured, names in _ALIKE.items() for name in names.split()}
"""A function that was not measured costs as much as one that is computed in the same way."""
