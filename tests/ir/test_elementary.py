"""The formulas of the elementary functions, against the simulator's definitions.

``arguments`` and ``assert_accurate`` serve as well for the machine code that is made of them.
"""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from kraise_lab.ir import Type, Value
from kraise_lab.ir.elementary import ELEMENTARY
from kraise_lab.ir.elementary.constants import HALF_PI
from kraise_lab.ir.formulas import Number
from kraise_lab.ir.intrinsics import INTRINSICS, evaluate, result_type, to_numpy
from kraise_lab.ir.simplify import constant, simplify

# In ulps: the bound for float32, the bound for float64, and what the simulator's own float64 may be out
# by, with or without AVX-512.
BOUNDS = {
    "exp": (1, 1, 1),
    "exp2": (1, 1, 1),
    "expm1": (1.1, 1.1, 1),
    "log": (1, 1, 1),
    "log2": (1.2, 1, 1),
    "log10": (1.2, 1, 2),
    "log1p": (1, 1, 1),
    "sin": (1, 1, 1),
    "cos": (1, 1, 1),
    "tan": (1.5, 1.5, 1),
    "asin": (1.5, 1.5, 1),
    "acos": (1.5, 1.5, 1),
    "atan": (2, 2, 1),
    "atan2": (2, 2, 1),
    "sinh": (2, 2, 2),
    "cosh": (1.2, 1.2, 2),
    "tanh": (1.6, 1.6, 2),
    "asinh": (2, 2, 2),
    "acosh": (2.5, 2.5, 2),
    "atanh": (2, 2, 2),
    "cbrt": (0.6, 0.6, 4),
    "hypot": (0.6, 0.8, 1),
    "pow": (0.7, 1, 1),
    "erf": (1.5, 1.5, 3),
    "erfc": (4, 4, 12),
    "erfinv": (1, 4, 5),
    "tgamma": (1, 2, 12),
    "lgamma": (1, 4, 6),
    "nextafter": (0, 0, 0),
    "rem": (0, 0, 0),
}
LITERAL_POWER_BOUND = 1.5

# Where a function does most of its changing, if not within 10 of zero.
_RANGES = {
    **dict.fromkeys(["asin", "acos", "atanh", "erfinv"], (-1, 1)),
    **dict.fromkeys(["log", "log2", "log10"], (0, 4)),
    "log1p": (-1, 3),
    "acosh": (1, 4),
    "erfc": (-3, 28),
    "tgamma": (-190, 175),
}

both_types = pytest.mark.parametrize("type", [Type.F32, Type.F64], ids=str)


class Formulas:
    """Evaluates on arrays, with every elementary function by its formula. Literals fold as in the IR."""

    def __init__(self):
        self.applied = []

    def constant(self, value, type):
        return Number(self, constant(value, type), type)

    def apply(self, name, args, to=None):
        if name in ELEMENTARY and args[0].type.is_float:
            return ELEMENTARY[name](*args)
        type = result_type(name, [arg.type for arg in args], to)
        if all(arg.known is not None for arg in args):
            return Number(self, simplify(name, [arg.item for arg in args], type), type)
        self.applied.append(name)
        return Number(self, evaluate(name, list(map(_array, args)), type), type)

    def repeat(self, state, test, step):
        while _array(going := test(*state)).any():
            state = [self.apply("select", [going, *pair]) for pair in zip(step(*state), state, strict=True)]
        return state


def _array(number):
    return to_numpy(number.known, number.type) if isinstance(number.item, Value) else number.item


@np.errstate(all="ignore")
def by_formula(name, type, *args, maker=None):
    """A Python number is a literal."""
    maker = maker or Formulas()
    numbers = [
        maker.constant(arg, type) if np.isscalar(arg) else Number(maker, np.asarray(arg, type.dtype), type)
        for arg in args
    ]
    return _array(maker.apply(name, numbers))


def _specials(type):
    info = np.finfo(type.dtype)
    sizes = [0, 0.5, 1, 2, 3, 2.5, 1 - info.epsneg, 1 + info.eps, 1 / info.eps + 1, 2 / info.eps, math.inf]
    sizes += [info.smallest_subnormal, 3 * info.smallest_subnormal, info.tiny, info.max]
    return np.array([*sizes, *(-float(size) for size in sizes), math.nan], type.dtype)


@np.errstate(all="ignore")
def arguments(name, type, count=600):
    """One array for each operand: the special values, the edges of the range, and random ones."""
    random, info = np.random.default_rng(0), np.finfo(type.dtype)
    least, most = math.log(info.smallest_subnormal), math.log(info.max)

    def signed(sizes):
        return sizes * random.choice([-1, 1], len(sizes))

    def column():
        return np.concatenate(
            [
                signed(2 ** random.uniform(least / math.log(2), info.maxexp, count // 4)),
                signed(2 ** random.uniform(-info.nmant - 4, info.nmant + 4, count)),
                signed(1 + signed(2 ** random.uniform(-info.nmant - 1, 0, count))),
                random.uniform(*_RANGES.get(name, (-10, 10)), count),
                random.uniform(-1.5, 1.5, count),
                random.uniform(-10, 10, count),
            ]
        )

    if INTRINSICS[name].arity == 1:
        limits = [least, least - math.log(2), math.log(info.tiny), most, most + math.log(2)]
        limits += [info.maxexp, info.minexp, info.minexp - info.nmant - 1]
        edges = np.outer(limits, 1 + np.arange(-3, 4) * float(info.eps)).ravel()
        wide = random.uniform(least - 5, most + 5, count // 4) * random.choice(
            [1, 1 / math.log(2)], count // 4
        )
        return [np.concatenate([_specials(type), edges, wide, column()]).astype(type.dtype)]
    x, y = column(), column()
    if name == "pow":
        base = abs(column()).astype(type.dtype).astype(float)
        in_range = random.uniform(least - 2, most + 2, len(base)) / np.log(base)
        x, y = np.concatenate([x, base, -base[::4]]), np.concatenate([y, in_range, np.rint(in_range[::4])])
    specials = np.array(list(itertools.product(_specials(type), repeat=2)))
    return [np.concatenate(pair).astype(type.dtype) for pair in zip(specials.T, (x, y), strict=True)]


def _truth(name, args, type):
    truth, x = evaluate(name, args, type).astype(float), args[0]
    if name == "cbrt":  # The simulator's test for a perfect cube is misled by a subnormal.
        return np.where(abs(x) < 2.0**-900, evaluate(name, [x * 2.0**300], type) * 2.0**-100, truth)
    if name == "tgamma":  # SciPy's underflows early, and far out its zeros have the wrong sign.
        far = (x < -170) & (x % 1 > 0)
        truth[far] = list(map(math.gamma, x[far]))
    return truth


@np.errstate(all="ignore")
def ulps(name, type, args, result):
    """A wrong NaN or a wrong sign is infinitely far out. An infinity lies one ulp past the largest float."""
    info, reference = np.finfo(type.dtype), type if name == "nextafter" else Type.F64
    args = np.broadcast_arrays(*(np.asarray(arg, type.dtype).astype(reference.dtype) for arg in args))
    truth, result = _truth(name, args, reference), np.asarray(result, float)
    size = np.clip(abs(truth), float(info.tiny), float(info.max))
    if name == "lgamma":
        size = np.where(args[0] < -2, np.maximum(size, 4), size)  # Only absolute accuracy round the zeros.
    ulp = np.ldexp(1.0, np.frexp(size)[1] - 1 - info.nmant)
    past = float(info.max) / ulp + 1
    error = abs(np.clip(result / ulp, -past, past) - np.clip(truth / ulp, -past, past))
    # A zero or an infinity at a special value is no matter of rounding.
    special = np.any([(arg == 0) | np.isinf(arg) for arg in args], axis=0) & ((truth == 0) | np.isinf(truth))
    wrong = np.isnan(result) | (np.signbit(result) != np.signbit(truth)) | (special & (result != truth))
    return np.where(np.isnan(truth), np.where(np.isnan(result), 0, np.inf), np.where(wrong, np.inf, error))


def assert_accurate(name, type, args, result, bound=None):
    single, double, reference = BOUNDS[name]
    limit = (bound or single) if type is Type.F32 else (bound or double) + reference
    errors = ulps(name, type, args, result)
    worst = errors.argmax()
    assert errors[worst] <= limit, f"{name} of {[arg[worst] for arg in np.broadcast_arrays(*args)]}"


def test_every_formula_has_a_bound():
    assert BOUNDS.keys() == ELEMENTARY.keys()


@both_types
@pytest.mark.parametrize("name", BOUNDS)
def test_a_formula_is_within_its_bound(name, type):
    args = arguments(name, type)
    assert_accurate(name, type, args, by_formula(name, type, *args))


@both_types
def test_an_angle_next_to_a_quarter_turn_keeps_its_precision(type):
    """Continued fractions give the nearest floats. A C library can miss these, so it is not asked."""
    info = np.finfo(type.dtype)
    cases = {"sin": [], "cos": []}
    for exponent in range(1 - info.nmant, info.maxexp - info.nmant - 1):
        nearest = (Fraction(2) ** exponent / HALF_PI).limit_denominator(2 ** (info.nmant + 1))
        angle, count = math.ldexp(nearest.denominator, exponent), nearest.numerator
        rest = float(Fraction(angle) - count * HALF_PI)
        cases["cos" if count % 2 else "sin"].append((angle, math.sin(rest) * (1, -1, -1, 1)[count % 4]))
    for name, pairs in cases.items():
        angles, truth = np.array(pairs).T
        assert (
            abs(by_formula(name, type, angles) - truth) <= np.spacing(abs(truth).astype(type.dtype))
        ).all()


@both_types
@pytest.mark.parametrize("y", [0, 1, 2, 3, 4, 7, 32, 33, -1, -2, -3, 0.5, -0.5, 1.5, 2.4, math.inf, math.nan])
def test_a_literal_exponent(y, type):
    (x,) = arguments("exp", type, 100)
    assert_accurate("pow", type, [x, y], by_formula("pow", type, x, y), LITERAL_POWER_BOUND)


@both_types
@pytest.mark.parametrize("x", [2, 10, 0.5, 1, 0, -1, -2, math.inf])
def test_a_literal_base(x, type):
    (y,) = arguments("exp", type, 100)
    assert_accurate("pow", type, [x, y], by_formula("pow", type, x, y), LITERAL_POWER_BOUND)


@both_types
@pytest.mark.parametrize("y", [1, 2, -8, 0.5, 3, 0, math.inf, math.nan])
def test_a_literal_divisor(y, type):
    (x,) = arguments("exp", type, 40)
    assert_accurate("rem", type, [x, y], by_formula("rem", type, x, y))


@both_types
@pytest.mark.parametrize(
    ("name", "y", "most"), [("pow", 2, 1), ("pow", -1, 1), ("pow", 0.5, 4), ("rem", 2, 5)]
)
def test_a_common_literal_is_cheap(name, y, most, type):
    maker = Formulas()
    by_formula(name, type, [3.0], y, maker=maker)
    assert len(maker.applied) <= most


@both_types
def test_whole_results_are_exact(type):
    info = np.finfo(type.dtype)

    def check(name, *args, gives):
        np.testing.assert_array_equal(by_formula(name, type, *args), np.asarray(gives, type.dtype), name)

    k = np.arange(info.minexp - info.nmant, info.maxexp)
    check("exp2", k, gives=np.ldexp(1.0, k))
    check("pow", np.full(len(k), 2), k, gives=np.ldexp(1.0, k))
    check("log2", np.ldexp(1.0, k), gives=k)
    k = np.arange(-info.precision, math.floor(math.log10(info.max)) + 1)
    check("log10", [float(f"1e{n}") for n in k], gives=k)
    k = np.arange(11 if type is Type.F32 else 23)
    check("pow", 10, k, gives=[float(10 ** int(n)) for n in k])
    check("tgamma", k + 1, gives=[float(math.factorial(n)) for n in k])
    powers = [(x, y, x**y) for x in range(-99, 200) for y in range(34) if abs(x**y) < 2 << info.nmant]
    x, y, power = np.array(powers).T
    check("pow", x, y, gives=power)
    for literal in range(2, 8):
        check("pow", x[y == literal], literal, gives=power[y == literal])
    n = np.arange(1, 256)
    check("pow", n * n, np.full(len(n), 0.5), gives=n)
    check("pow", n * n, 1.5, gives=n**3)
    check("cbrt", -(n**3), gives=-n)
    check("hypot", n * n - 1, 2 * n, gives=n * n + 1)
    p, q = np.random.default_rng(0).integers(1, 1 << info.nmant // 2, (2, 20_000))
    check("hypot", p * p - q * q, 2 * p * q, gives=p * p + q * q)
    check("lgamma", [1, 2], gives=0)
    for name in ("exp", "cos", "cosh", "erfc"):
        check(name, [0], gives=1)
    for name in ("log", "acos", "acosh"):
        check(name, [1], gives=0)
    for name in ("tanh", "erf"):
        check(name, [30, math.inf], gives=1)


@both_types
def test_the_usual_ways_to_pi_give_it(type):
    pi = type.dtype.type(math.pi)
    assert 4 * by_formula("atan", type, [1]) == 2 * by_formula("asin", type, [1]) == pi
    assert by_formula("acos", type, [-1]) == by_formula("atan2", type, [0], [-1]) == pi
    assert by_formula("cos", type, [pi]) == -1
    assert by_formula("sin", type, [pi / 2]) == 1
