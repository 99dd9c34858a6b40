import cmath
import contextlib
import math

import numpy as np
import pytest
import scipy.special

from kraise_lab.frontend.python import library
from kraise_lab.frontend.python.library import complex_routines
from tests.frontend.python.harness import NAMES, evaluate, lower, refusal

X, Y = np.array([0.25, 0.5, 0.875, 0.125]), np.array([2.5, -0.75, 3.5, -1.5])
ONE = (
    "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh atanh "
    "fabs floor ceil trunc isnan isinf isfinite degrees radians"
)
EXPRESSIONS = [
    *(f"{module}.{name}(x)" for module in ("math", "np") for name in ONE.split()),
    *(f"math.{name}(y)" for name in ("erf", "erfc", "gamma", "lgamma")),
    *(f"math.{name}(x, y)" for name in ("atan2", "hypot", "copysign", "pow", "fmod", "remainder", "isclose")),
    *(
        f"np.{name}(y)"
        for name in ("rint", "round", "sign", "signbit", "square", "negative", "abs", "arcsinh")
    ),
    *(f"np.{name}(y, x)" for name in ("maximum", "fmin", "mod", "fmod", "floor_divide", "less", "logaddexp")),
    *(f"math.{name}(y * 100)[{n}]" for name in ("modf", "frexp") for n in (0, 1)),
    *("math.acosh(x + 1)", "math.log(x, 3)", "math.ldexp(y, -5)", "math.remainder(y, 1.0)", "round(y)"),
    *(
        "round(y / 3, 2)",
        "round(y * 100, -1)",
        "np.clip(y, 0, x)",
        "np.clip(y, None, 1)",
        "np.where(y > 0, x, 2)",
    ),
    *("divmod(y, x)[0]", "pow(x, y)", "np.logical_xor(x > 0.3, y > 0)", "operator.sub(x, y)", "max(x, y, 1)"),
    *("math.gcd(int(y * 12), 18)", "math.factorial(int(x * 8))", "math.isqrt(int(x * 800))"),
    *("int(y * 8).bit_length()", "int(y * 8).bit_count()", "isinstance(x, (int, tuple))"),
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_real_functions(expression):
    expected = [eval(expression, NAMES, {"x": float(x), "y": float(y)}) for x, y in zip(X, Y, strict=True)]
    np.testing.assert_allclose(evaluate(expression, x=X, y=Y), expected, rtol=1e-12)
    np.testing.assert_allclose(evaluate(expression, x=X.astype("f4"), y=Y.astype("f4")), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "name", ["exp", "log", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "phase", "isfinite"]
)
def test_complex_functions(name):
    z = np.array([1 + 2j, -4, -0.5 - 0.25j, 3j])
    expected = [getattr(cmath, name)(item) for item in z]
    np.testing.assert_allclose(evaluate(f"cmath.{name}(z)", complex, z=z), expected, rtol=1e-12, atol=1e-15)


def test_polar_form():
    np.testing.assert_allclose(evaluate("cmath.rect(*cmath.polar(z))", complex, z=3 - 4j), 3 - 4j)


def test_nan_loses_to_max_and_wins_in_numpy():
    x = np.array([np.nan, 1.0])
    assert evaluate("max(x, y)", x=x, y=x[::-1]).tolist() == [1, 1]
    assert np.isnan(evaluate("np.maximum(x, y)", x=x, y=x[::-1])).all()


def test_extremes_of_frexp_and_ldexp():
    x = np.array([5e-324, 1e-310, 1e308, 0.0, -np.inf])
    np.testing.assert_array_equal(evaluate("math.frexp(x)[0]", x=x), np.frexp(x)[0])
    np.testing.assert_array_equal(evaluate("math.ldexp(*math.frexp(x))", x=x), x)
    assert evaluate("math.ldexp(x, 2000)", x=5e-324) == math.ldexp(5e-324, 2000)


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("cuda.popc(v)", np.int32(-1), 32),
        ("cuda.popc(v)", np.uint64(2**63 + 1), 2),
        ("cuda.clz(v)", np.uint32(1), 31),
        ("cuda.clz(v)", np.int64(1), 63),
        ("cuda.brev(v)", np.uint32(1), 2**31),
        ("cuda.ffs(v)", np.int32(0), 0),
        ("cuda.ffs(v)", np.int32(-(2**31)), 32),
        ("cuda.ffs(v)", np.uint64(3 << 40), 41),
        ("cuda.selp(v, 2, 3.5)", np.int32(0), 3.5),
        ("cuda.fma(v, v, -1)", np.float32(1 + 2**-12), 2**-11 + 2**-24),
        ("cuda.cbrt(v)", np.float32(-8), -2),
        ("math.nextafter(v, 2)", np.float32(1), 1 + 2**-23),
        ("cuda.libdevice.rsqrtf(v)", np.float64(4), 0.5),
        ("cuda.libdevice.fast_expf(v)", np.float64(1), np.exp(np.float32(1))),
        ("cuda.libdevice.round(v)", np.float64(2.5), 3),
        ("cuda.libdevice.float2int_rn(v)", np.float32(2.5), 2),
        ("cuda.libdevice.double2ll_ru(v)", np.float64(-2.5), -2),
        ("cuda.libdevice.float_as_int(v)", np.float32(-2), -(2**30)),
        ("cuda.libdevice.saturatef(v)", np.float32(1.5), 1),
        ("cuda.libdevice.umulhi(v, v)", np.uint32(2**31), 2**30),
        ("cuda.libdevice.popcll(v)", np.int32(-1), 64),
        ("cuda.libdevice.sincosf(v)[1]", np.float32(0), 1),
        ("cuda.libdevice.sinpi(v)", np.float64(1e6 + 1.5), -1),
        ("cuda.libdevice.cospi(v)", np.float64(-3), -1),
        ("cuda.libdevice.normcdf(v)", np.float64(1), pytest.approx(scipy.special.ndtr(1))),
        ("cuda.libdevice.powi(v, 3)", np.float64(-2), -8),
        ("cuda.fp16.hfma(v, v, v)", np.float16(3), 12),
        ("cuda.fp16.hlt(v, 4)", np.float16(3), 1),
    ],
)
def test_device_functions(expression, value, expected):
    assert evaluate(expression, v=value).item() == expected


@pytest.mark.parametrize("family", ["cuda.libdevice", "cuda.fp16"])
def test_every_c_function_compiles(family):
    names = [f"{family}.{name}" for name in library.members(family)]
    calls = [f"{name}({', '.join('v' * len(library.FUNCTIONS[name].args[1]))})" for name in names]
    program = lower("def k(v):\n" + "".join(f"    print({call})\n" for call in calls), 1.0)
    assert sum(type(op).__name__ == "Print" for op in program.body.walk()) == len(names)


PARTS = [0.0, 1e-310, 1e-20, 0.5, 1.0, 1.0001, 2.5, 30.0, 710.0, 1e20, 1e308, math.inf]
PARTS = [*PARTS, *(-part for part in PARTS), math.nan]


@pytest.mark.parametrize("name", [name for name in complex_routines.__all__ if name != "polar"])
def test_cmath_is_pythons_at_the_edges(name):
    expected = {}
    for position, z in enumerate(every := [complex(x, y) for x in PARTS for y in PARTS]):
        with contextlib.suppress(ValueError, OverflowError):
            expected[position] = complex(getattr(cmath, name)(z))
    given, wanted = np.array(every)[list(expected)], np.array(list(expected.values()))
    actual = evaluate(f"cmath.{name}(z)", complex, z=given)
    for got, want in ((actual.real, wanted.real), (actual.imag, wanted.imag)):
        # C leaves open the sign of what comes from a NaN, or from the sine of an infinity.
        open_sign = np.isnan(given) | (np.isinf(given.real) & np.isinf(given.imag) & (want == 0))
        got, want = (np.where(open_sign, abs(part), part) for part in (got, want))
        wrong = ~np.isclose(got, want, rtol=1e-13, atol=1e-300, equal_nan=True)
        wrong |= (np.signbit(got) != np.signbit(want)) & ~np.isnan(want)
        assert not wrong.any(), list(zip(given[wrong], actual[wrong], wanted[wrong], strict=True))[:6]


def test_cmath_takes_a_base_and_tolerances():
    assert evaluate("cmath.log(z, 2)", complex, z=-8 + 0j) == pytest.approx(cmath.log(-8, 2))
    assert evaluate("cmath.isclose(z, 1j, abs_tol=0.2)", z=np.array([0.1 + 1j, 1 + 1j])).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "meant"),
    [("math.sqtr", "math.sqrt"), ("math.arccos", "math.acos"), ("math.expf", "math.exp")]
    + [(name, None) for name in ("math.sinc", "cmath.log2", "np.i0", "cuda.libdevice.fadd_ra")],
)
def test_only_the_same_function_is_suggested(name, meant):
    hint = refusal(f"def k(x):\n    x[0] = {name}(x[0])\n", X).hint or ""
    assert f"`{meant}`" in hint if meant else "did you mean" not in hint


def test_bits_are_reversed_in_an_unsigned_word():
    assert evaluate("cuda.brev(cuda.threadIdx.x) >> 29", v=np.zeros(4)).tolist() == [0, 4, 2, 6]
    assert evaluate("cuda.brev(v)", v=np.int64(1)) == 2**31


def test_a_half_does_not_round_a_wider_integer():
    assert evaluate("h + n", h=np.float16(0.5), n=np.int16(5001)) == 5001.5
    assert evaluate("float16(0.5) + int16(5001)") == 5001.5
