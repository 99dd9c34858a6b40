"""Interval arithmetic for the integer intrinsics."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from kraise_lab.ir import Type, ops


class Interval(NamedTuple):
    """Both ends are included."""

    low: int
    high: int

    @staticmethod
    def of(type: Type) -> Interval:
        return Interval(*type.limits)

    @staticmethod
    def at(number: int) -> Interval:
        return Interval(number, number)

    @property
    def is_point(self) -> bool:
        return self.low == self.high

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

    def meet(self, other: Interval) -> Interval:
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def divided(self, divisor: int) -> Interval:
        """Rounding down, by a positive number."""
        return Interval(self.low // divisor, self.high // divisor)


def hull(*intervals: Interval) -> Interval:
    return Interval(min([low for low, _ in intervals]), max([high for _, high in intervals]))


def weighted_sum(offset: int, parts: Iterable[tuple[int, Interval]]) -> Interval:
    low = high = offset
    for weight, (least, most) in parts:
        low += weight * (least if weight > 0 else most)
        high += weight * (most if weight > 0 else least)
    return Interval(low, high)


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
            top = 1 << max(a.high, b.high, ~a.low, ~b.low).bit_length()
            return Interval(-top if min(a.low, b.low) < 0 else 0, top - 1)
        case "popc" | "clz":
            return Interval(0, type.bits)
    return None


def unguarded(name: str, args: Sequence[Interval], type: Type = Type.I64) -> Interval:
    """As ``unwrapped``, for a reader that also computes the threads that a guard has switched off.

    There a divisor may be zero, which counts as one, and a shift may be by any amount. One that is out of
    range counts as the nearest from 0 to 64, or shifts every bit out.
    """
    a, b = args[0], args[-1]
    if name in ("shl", "shr") and not b.within(Interval(0, type.bits - 1)):
        amounts = Interval(*(min(max(end, 0), 64) for end in b))
        shifted = _corners(operator.lshift if name == "shl" else operator.rshift, a, amounts)
        return shifted.join(Interval(-1 if a.low < 0 and name == "shr" else 0, 0))
    if name in ops.DIVISIONS and b.has(0):
        args = [a, b.join(Interval.at(1))]
    return unwrapped(name, args, type) or Interval.of(type)


def _corners(function: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    values = [function(x, y) for x in a for y in b]
    return Interval(min(values), max(values))


def _truncating_division(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _quotient(divide: Callable[[int, int], int], a: Interval, b: Interval) -> Interval | None:
    sides = [Interval(b.low, min(b.high, -1)), Interval(max(b.low, 1), b.high)]
    found = [_corners(divide, a, side) for side in sides if side.low <= side.high]
    return found[0].join(found[-1]) if found else None
