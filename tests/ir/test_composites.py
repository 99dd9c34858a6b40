"""The formulas, against Python's own arithmetic; and what it takes to add one."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from scipy import special

import kraise_lab as kl
from kraise_lab.frontend.python.library import maths, registry
from kraise_lab.ir import Type, composites
from kraise_lab.ir.formulas import apply, where
from kraise_lab.ir.intrinsics import INTRINSICS, evaluate
from kraise_lab.ir.types import FLOATS, INTEGERS
from tests.ir.exact import rounded


def by_formula(name, type, *columns, monkeypatch):
    """With no quicker NumPy form to fall back on."""
    for entry in composites.COMPOSITES:
        if type in entry.composite_for:
            monkeypatch.setitem(INTRINSICS, entry.name, entry.__class__(**{**vars(entry), "numpy": None}))
    result = Type.BOOL if INTRINSICS[name].predicate else type
    with np.errstate(all="ignore"):
        return evaluate(name, [np.array(column, type.dtype) for column in columns], result).tolist()


def near(value):
    return pytest.approx(value, rel=2e-15, abs=0, nan_ok=True)


def bessel(kind, order, x):
    if 1e15 < abs(x) < math.inf or 0 < abs(x) < 1e-300:
        raise ValueError("SciPy loses the phase, or overflows")
    value = 0 if x == math.inf or (kind, x) == ("j", -math.inf) else getattr(special, f"{kind}v")(order, x)
    return pytest.approx(value, rel=2e-15, abs=4e-16, nan_ok=True)


ON_INTEGERS = {
    "floordiv": lambda bits, a, b: a // b if b else None,
    "mod": lambda bits, a, b: a % b if b else None,
    "pow": lambda bits, a, b: pow(a, abs(b), 1 << bits) if b >= 0 or abs(a) == 1 else 0,
    "mulhi": lambda bits, a, b: a * b >> bits,
    "clz": lambda bits, a: bits - (a % (1 << bits)).bit_length(),
    "ffs": lambda bits, a: (a & -a).bit_length(),
    "brev": lambda bits, a: int(f"{a % (1 << bits):0{bits}b}"[::-1], 2),
}
ON_FLOATS = {
    "floordiv": lambda a, b: a // b,
    "mod": lambda a, b: a % b,
    "add_rn": lambda a, b: a + b,
    "sub_rn": lambda a, b: a - b,
    "mul_rn": lambda a, b: a * b,
    "isnan": math.isnan,
    "isinf": math.isinf,
    "isfinite": math.isfinite,
    "round": lambda x: math.copysign(int(abs(x)) + (abs(x) % 1 >= 0.5), x),
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "exp10": lambda x: 10.0**x,
    "saturate": lambda x: pytest.approx(0 if math.isnan(x) else min(max(x, 0), 1)),
    "fdim": lambda a, b: 0.0 if a <= b else a - b,
    "remainder": math.remainder,
    "sinpi": lambda x: pytest.approx(math.sin(math.pi * math.fmod(x, 2)), abs=1e-15, nan_ok=True),
    "cospi": lambda x: pytest.approx(math.cos(math.pi * math.fmod(x, 2)), abs=1e-15, nan_ok=True),
    "normcdf": lambda x: pytest.approx(math.erfc(-x / math.sqrt(2)) / 2, nan_ok=True),
    "erfcx": lambda x: near(special.erfcx(x)),
    "erfcinv": lambda p: near(special.erfcinv(p) if p != 5e-324 else 27.213293210812948),
    "normcdfinv": lambda p: near(special.ndtri(p)),
    **{f"{kind}{n}": partial(bessel, kind, n) for kind in "jy" for n in (0, 1)},
    **{
        f"{name}_{mode}": partial(rounded, name, mode, np.float64)
        for name in ("add", "mul", "div", "sqrt", "fma")
        for mode in ("rd", "ru", "rz")
    },
    "ldexp": lambda x, e: math.ldexp(x, int(e)) if e == int(e) else 1 / 0,
    "logb": lambda x: abs(x) if not math.isfinite(x) else math.frexp(x)[1] - 1.0 if x else -math.inf,
}
SIZES = [0.0, 5e-324, 0.1, 0.49999999999999994, 0.5, 1.0, 2.0, 2.5, 3.0, 7.0, 1e17, 1e308, 1.7e308, math.inf]


def test_every_composite_has_a_reference():
    assert {entry.name for entry in composites.COMPOSITES} == {*ON_INTEGERS, *ON_FLOATS}


@pytest.mark.parametrize("type", sorted(INTEGERS, key=str), ids=str)
@pytest.mark.parametrize("name", ON_INTEGERS)
def test_on_integers(name, type, monkeypatch):
    low, high = type.limits
    values = {0, 1, 2, 3, 12, high // 3, high - 1, high, low, low + 1, *(max(low, -n) for n in (1, 2, 7))}
    cases = list(itertools.product(values, repeat=INTRINSICS[name].arity))
    results = by_formula(name, type, *zip(*cases, strict=True), monkeypatch=monkeypatch)
    for case, result in zip(cases, results, strict=True):
        wanted = ON_INTEGERS[name](type.bits, *case)
        assert wanted is None or (result - wanted) % (1 << type.bits) == 0, case


@pytest.mark.parametrize("name", ON_FLOATS)
def test_on_floats_to_the_sign_of_a_zero(name, monkeypatch):
    values = [math.nan, *SIZES, *(-size for size in SIZES)]
    cases = list(itertools.product(values, repeat=INTRINSICS[name].arity))[:: 7 if "fma" in name else 1]
    results, compared = by_formula(name, Type.F64, *zip(*cases, strict=True), monkeypatch=monkeypatch), 0
    for case, result in zip(cases, results, strict=True):
        try:
            wanted = ON_FLOATS[name](*case)
        except (ArithmeticError, ValueError):  # Python refuses what C answers with an infinity or a NaN.
            continue
        assert repr(result) == repr(wanted) if isinstance(wanted, float) else result == wanted, case
        compared += 1
    assert compared > 10


@pytest.mark.parametrize("exponent", [0.5, 2.5, -1.7, 3.0])
def test_a_power_is_that_of_c_on_every_cpu(exponent):
    bases = [-math.inf, *np.random.default_rng(0).uniform(0.1, 99, 500).tolist()]
    powers = evaluate("pow", [np.array(bases), np.float64(exponent)], Type.F64)
    assert powers.tolist() == [math.pow(base, exponent) for base in bases]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_new_intrinsic_is_one_definition_and_a_spelling(dtype, monkeypatch):
    monkeypatch.setattr(composites, "COMPOSITES", [])

    @composites.composite("heaviside", FLOATS)
    def _(x, at_zero):
        return where(x.equals(0), at_zero, apply("saturate", 0 + x * math.inf))

    monkeypatch.setitem(INTRINSICS, "heaviside", *composites.COMPOSITES)
    monkeypatch.setitem(maths._BINARY, "np.heaviside", "heaviside")
    monkeypatch.setitem(registry.FUNCTIONS, "np.heaviside", registry.FUNCTIONS["np.hypot"])

    kernel = kl.compile("def k(y, x):\n    i = cuda.grid(1)\n    y[i] = np.heaviside(x[i], 0.5)\n")
    launch, x = kernel[1, 3], np.array([-2, 0, 3], dtype)
    y = np.zeros_like(x)
    assert launch.replay(y, x)[0].tolist() == [0, 0.5, 1]
    for backend in ("cpu", "xla"):
        launch.replace(backend=backend)(y := np.zeros_like(x), x)
        assert y.tolist() == [0, 0.5, 1]
    assert "heaviside" in launch.code("ir", y, x)
    for stage, wanted in {"cuda": "fminf(", "llvm": "llvm.minnum", "gcn": "v_cndmask"}.items():
        assert wanted in launch.code(stage, y, x)


def test_dividing_by_a_power_of_two_is_a_shift():
    launch = kl.compile("def k(a):\n    a[0] = a[1] // 32 + a[1] % 8\n")[1, 1]
    text = launch.code("llvm", np.zeros(2, np.int64))
    assert "ashr" in text and "sdiv" not in text and "srem" not in text


def test_a_users_template_may_have_the_name_of_one():
    source = """template <class T, class U> __device__ T remainder(T a, U b) { return a % b; }
    __global__ void k(int* a) { a[0] = remainder(a[0], 4); }"""
    assert kl.compile(source)[1, 1].replay(np.array([7], np.int32))[0][0] == 3
