import itertools
import operator
import random

import pytest

from kraise_lab.analysis.intervals import Interval, hull, unguarded, unwrapped, weighted_sum
from kraise_lab.ir import Type, ops
from kraise_lab.ir.intrinsics import INTRINSICS, fold

BOUNDED = [name for name in INTRINSICS if unwrapped(name, [Interval(1, 2)] * 2, Type.I8)]


@pytest.mark.parametrize("name", BOUNDED)
def test_a_bound_that_fits_the_type_holds_every_result(name):
    rng, checked = random.Random(name), 0
    for type in [Type.I8, Type.U8] * 40:
        low, high = type.limits
        starts = [rng.choice([low, max(low, -3), 0, 1, rng.randint(low, high)]) for _ in range(2)]
        args = [Interval(start, min(start + rng.randint(0, 5), high)) for start in starts]
        args = args[: INTRINSICS[name].arity]
        bounds = unwrapped(name, args, type)
        if bounds is None or not bounds.fits(type):
            continue
        for numbers in itertools.product(*(range(arg.low, arg.high + 1) for arg in args)):
            if name not in ops.DIVISIONS or numbers[1]:
                assert bounds.has(fold(name, [(number, type) for number in numbers], type)), (type, numbers)
                checked += 1
    assert checked


@pytest.mark.parametrize(
    ("name", "a", "b", "expected"),
    [
        ("mod", (-100, 100), (8, 8), (0, 7)),
        ("rem", (-100, 100), (8, 8), (-7, 7)),
        ("floordiv", (-7, 7), (-2, 2), (-7, 7)),
        ("and", (-100, 100), (0, 31), (0, 31)),
        ("mul", (-2, 3), (-5, 4), (-15, 12)),
    ],
)
def test_bounds_are_tight_for_the_usual_index_arithmetic(name, a, b, expected):
    assert unwrapped(name, [Interval(*a), Interval(*b)], Type.I64) == expected


def numbers_in(*intervals):
    return itertools.product(*(range(low, high + 1) for low, high in intervals))


def some_interval(rng):
    start = rng.choice([-(2**63), -70, -3, -1, 0, 0, 1, 30, 61, 2**63 - 3, rng.randint(-200, 200)])
    return Interval(start, start + rng.randint(0, 5))


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def shifted(shift, a, amount, shifted_out):
    return {shift(a, min(max(amount, 0), 64)), *([] if 0 <= amount < 64 else [shifted_out])}


def exactly(function):
    return lambda a, b: {function(a, b)}


MAY_GIVE = {
    **{
        name.strip("_"): exactly(getattr(operator, name))
        for name in ("add", "sub", "mul", "and_", "or_", "xor")
    },
    "min": exactly(min),
    "max": exactly(max),
    "abs": lambda a, _: {abs(a)},
    "div": lambda a, b: {truncated(a, b or 1)},
    "rem": lambda a, b: {a - (b or 1) * truncated(a, b or 1)},
    "floordiv": lambda a, b: {a // (b or 1)},
    "mod": lambda a, b: {a % (b or 1)},
    "shl": lambda a, b: shifted(operator.lshift, a, b, 0),
    "shr": lambda a, b: shifted(operator.rshift, a, b, -(a < 0)),
}


@pytest.mark.parametrize("name", MAY_GIVE)
def test_an_unguarded_bound_holds_every_exact_result_whatever_the_operands(name):
    rng = random.Random(name)
    for _ in range(400):
        args = [some_interval(rng), some_interval(rng)]
        bounds = unguarded(name, args)
        assert all(bounds.has(n) for pair in numbers_in(*args) for n in MAY_GIVE[name](*pair)), args


def test_only_an_unguarded_bound_allows_for_a_zero_divisor_or_a_long_shift():
    tens, zero, amounts = Interval(10, 20), Interval.at(0), Interval(2, 70)
    assert unwrapped("div", [tens, zero], Type.I64) is unwrapped("shr", [tens, amounts], Type.I64) is None
    assert (unguarded("div", [tens, zero]), unguarded("shr", [tens, amounts])) == (tens, (0, 5))


def test_sums_and_quotients_by_constants_are_tight():
    rng = random.Random(0)
    for _ in range(200):
        parts, weights = [some_interval(rng) for _ in range(3)], [rng.randint(-9, 9) for _ in range(3)]
        sums = [7 + sum(map(operator.mul, weights, numbers)) for numbers in numbers_in(*parts)]
        total = weighted_sum(7, zip(weights, parts, strict=True))
        assert total == hull(*map(Interval.at, sums))
        assert total.divided(6) == hull(*(Interval.at(n // 6) for n in sums))
