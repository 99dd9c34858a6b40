"""Interval arithmetic for the integer intrinsics."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kraise_lab.ir import Type


class Interval(NamedTuple):
    """Both ends are included."""

    low: int
    high: int

    @staticmethod
    def of(type: Type) -> Interval:
        return Interval(*type.limits)

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    def within(self, other: Interval) -> bool:
        return other.low <= self.low and self.high <= other.high

    def fits(self, type: Type) -> bool:
        return self.within(Interval.of(type))

    def has(self, number: int) -> bool:
        return self.low <= number <= self.high

    def join(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))


def unwrapped(name: str, args: Sequence[Interval], type: Type) -> Interval | None:
    """Bounds an intrinsic's result as if integers never wrapped. None if nothing is known.

    A division by zero is a fault, so a divisor is taken not to be zero.
    """
    a, b = args[0], args[-1]
    match name:
        case "add" | "sub" | "mul":
            return _corners(getattr(operator, name), a, b)
        case "min" | "max":
            return _corners(min if name == "min" else max, a, b)
        case "cast":
            return a
        case "neg":
            return Interval(-a.high, -a.low)
        case "abs":
            return Interval(max(a.low, -a.high, 0), a.magnitude)
        case "not":
            return Interval(~a.high, ~a.low)
        case "div" | "floordiv":
            return _quotient(operator.floordiv if name == "floordiv" else _truncating_division, a, b)
        case "rem":
            most = max(b.magnitude - 1, 0)
            return Interval(max(min(a.low, 0), -most), min(max(a.high, 0), most))
        case "mod":
            high = max(b.high - 1, 0)
            return Interval(min(b.low + 1, 0), min(high, a.high) if a.low >= 0 else high)
        case "shl" | "shr" if b.within(Interval(0, type.bits - 1)):
            return _corners(operator.lshift if name == "shl" else operator.rshift, a, b)
        case "and" if a.low >= 0 or b.low >= 0:
            return Interval(0, min(side.high for side in args if side.low >= 0))
        case "and" | "or" | "xor":
            top = 1 << max(end.bit_length() for end in (*a, *b))
            return Interval(-top if min(a.low, b.low) < 0 else 0, top - 1)
        case "popc" | "clz":
            return Interval(0, type.bits)
    return None


def _corners(function: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    values = [function(x, y) for x in a for y in b]
    return Interval(min(values), max(values))


def _truncating_division(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _quotient(divide: Callable[[int, int], int], a: Interval, b: Interval) -> Interval | None:
    sides = [Interval(b.low, min(b.high, -1)), Interval(max(b.low, 1), b.high)]
    found = [_corners(divide, a, side) for side in sides if side.low <= side.high]
    return found[0].join(found[-1]) if found else None
