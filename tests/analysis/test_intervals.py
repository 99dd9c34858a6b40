import itertools
import random

import pytest

from kraise_lab.analysis.intervals import Interval, unwrapped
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
