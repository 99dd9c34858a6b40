"""Arithmetic that rounds up, down or towards zero, as composites: ``add_ru``, ``mul_rd``, ``fma_rz``.

Each rounds to the nearest, finds the sign of what that lost, and moves to a neighbour if it must.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

from kraise_lab.ir.formulas import Intrinsic, Number, apply, where
from kraise_lab.ir.types import WIDE_FLOATS, Type

MODES = ("rd", "ru", "rz")

_FAR = 2.0**200
"""A term that is this much larger or smaller than a product shares no bit with it."""


def _balance(x: Number) -> Number:
    """A power of two whose square brings x so near 1 that no error of a product underflows."""
    return where(abs(x) < 2.0**-340, 2.0**350, where(abs(x) > 2.0**340, 2.0**-350, x.like(1)))


def _scaled(x: Number, balance: Number) -> Number:
    return apply("mul_rn", apply("mul_rn", x, balance), balance)


def _sum_and_error(a: Number, b: Number) -> tuple[Number, Number]:
    total = apply("add_rn", a, b)
    return total, _lost_in_sum(total, a, b)


# Each of these has the sign of the exact result less the rounded one, or is a NaN if that is exact.


def _lost_in_sum(total: Number, a: Number, b: Number) -> Number:
    in_order = abs(a) >= abs(b)
    return apply("sub_rn", where(in_order, b, a), apply("sub_rn", total, where(in_order, a, b)))


def _lost_in_product(product: Number, a: Number, b: Number) -> Number:
    m, n = _balance(a), _balance(b)
    return apply("fma", _scaled(a, m), _scaled(b, n), -_scaled(product, m * n))


def _lost_in_quotient(quotient: Number, a: Number, b: Number) -> Number:
    m, n = _balance(a), _balance(b)
    rest = apply("fma", -_scaled(quotient, m / n), _scaled(b, n), _scaled(a, m))
    return where(b < 0, -rest, rest)


def _lost_in_root(root: Number, a: Number) -> Number:
    m = _balance(a)
    return apply("fma", -root * m, root * m, _scaled(a, m))


def _lost_in_fma(result: Number, a: Number, b: Number, c: Number) -> Number:
    m, n = _balance(a), _balance(b)
    x, y, term = _scaled(a, m), _scaled(b, n), _scaled(c, m * n)
    high = apply("mul_rn", x, y)
    term = where((abs(term) < abs(high) / _FAR) & c.differs(0), apply("copysign", high / _FAR, c), term)
    low, least = _sum_and_error(term, apply("fma", x, y, -high))
    total, less = _sum_and_error(high, low)
    lost = reduce(partial(apply, "add_rn"), (total, -_scaled(result, m * n), less, least))
    return where((abs(term) > abs(high) * _FAR) & apply("isfinite", c), high, lost)


_OPERATIONS: dict[str, tuple[str, Callable[..., Number]]] = {
    "add": ("add_rn", _lost_in_sum),
    "mul": ("mul_rn", _lost_in_product),
    "div": ("div", _lost_in_quotient),
    "sqrt": ("sqrt", _lost_in_root),
    "fma": ("fma", _lost_in_fma),
}


def _rounded(name: str, mode: str, *args: Number) -> Number:
    if mode == "rd" and name in ("add", "fma"):
        # Only when rounding down do opposite terms give -0.
        return -_rounded(name, "ru", -args[0], *args[1:-1], -args[-1])
    to_nearest, loss = _OPERATIONS[name]
    nearest = apply(to_nearest, *args)
    lost = loss(*(x.to(Type.F64) for x in (nearest, *args)))
    is_wrong, goal = {
        "rd": (lost < 0, -math.inf),
        "ru": (lost > 0, math.inf),
        "rz": (where(apply("signbit", nearest), -lost, lost) < 0, 0),
    }[mode]
    return where(is_wrong, apply("nextafter", nearest, goal), nearest)


DIRECTED = [
    Intrinsic(
        f"{name}_{mode}",
        loss.__code__.co_argcount - 1,
        WIDE_FLOATS,
        formula=partial(_rounded, name, mode),
        composite_for=WIDE_FLOATS,
    )
    for name, (_, loss) in _OPERATIONS.items()
    for mode in MODES
]
