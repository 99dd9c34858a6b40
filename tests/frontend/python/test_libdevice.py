"""Directed rounding, Bessel functions and the rest of libdevice, against exact arithmetic and SciPy."""

import math
from fractions import Fraction

import numpy as np
import pytest
from ml_dtypes import bfloat16
from scipy import special

from tests.frontend.python.harness import evaluate, refusal
from tests.ir.exact import rounded

MODES = ("rd", "ru", "rz")


def scattered(dtype, count, seed):
    """Over the whole range, with few bits and with many, so that results cancel, tie and underflow."""
    random, limits = np.random.default_rng(seed), np.finfo(dtype)
    wide = random.integers(limits.minexp - limits.nmant, limits.maxexp, count)
    exponents = np.where(random.random(count) < 0.5, wide, random.integers(-2, 3, count))
    digits = random.uniform(0.5, 1, count)
    digits = np.where(random.random(count) < 0.3, np.round(digits * 8) / 8, digits)
    return (np.ldexp(digits, exponents) * random.choice([-1, 1], count)).astype(dtype)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("dtype", "tag"), [(np.float32, "f"), (np.float64, "d")])
def test_directed_arithmetic_is_exact(dtype, tag, mode):
    a, b, c = (scattered(dtype, 200, seed) for seed in range(3))
    b[b == 0] = 1
    with np.errstate(all="ignore"):
        c[::2] = np.nan_to_num(-a * b)[::2]
    fused = "fmaf" if tag == "f" else "fma"
    for call, name, operands in [
        (f"{tag}add_%s(a, b)", "add", (a, b)),
        (f"{tag}sub_%s(a, b)", "add", (a, -b)),
        (f"{tag}mul_%s(a, b)", "mul", (a, b)),
        (f"{tag}div_%s(a, b)", "div", (a, b)),
        (f"{tag}rcp_%s(b)", "div", (np.ones_like(b), b)),
        (f"{tag}sqrt_%s(abs(a))", "sqrt", (abs(a),)),
        (f"{fused}_%s(a, b, c)", "fma", (a, b, c)),
    ]:
        wanted = [rounded(name, mode, dtype, *map(float, case)) for case in zip(*operands, strict=True)]
        actual = evaluate(f"cuda.libdevice.{call % mode}", a=a, b=b, c=c)
        assert list(map(repr, actual.tolist())) == list(map(repr, wanted)), call


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "source", "result"),
    [
        ("libdevice.ll2double", np.int64, np.float64),
        ("libdevice.ull2float", np.uint64, np.float32),
        ("bf16.int64_to_bfloat16", np.int64, bfloat16),
        ("bf16.ushort2bfloat16", np.uint16, bfloat16),
    ],
)
def test_directed_conversions_are_exact(name, source, result, mode):
    limits = np.iinfo(source)
    near = [sign * 2**n + step for n in range(0, 65, 3) for step in (-1, 0, 1) for sign in (1, -1)]
    values = [n for n in (*near, limits.min, limits.max) if limits.min <= n <= limits.max]
    actual = evaluate(f"cuda.{name}_{mode}(a)", a=np.array(values, source))
    assert actual.tolist() == [rounded("cast", mode, result, n) for n in values]


@pytest.mark.parametrize(("kind", "reference"), [("j", special.jv), ("y", special.yv)])
def test_bessel_functions_of_any_order(kind, reference):
    n, x = (axis.ravel() for axis in np.meshgrid([0, 1, 2, 7, 40], [0.01, 1, 2.4048255577, 7, 24.9, 25, 300]))
    actual = evaluate(f"cuda.libdevice.{kind}n(n, x)", n=n, x=x)
    np.testing.assert_allclose(actual[x < n], reference(n, x)[x < n], rtol=1e-13)
    np.testing.assert_allclose(actual[x >= n], reference(n, x)[x >= n], rtol=1e-14, atol=1e-14)


def test_bessel_functions_at_their_edges():
    n, x = [-1, 3, 3, 3, 3, 2**31 - 1], [1, -2, 0, math.inf, math.nan, 1]
    wanted = [math.nan, -special.jv(3, 2), 0, 0, math.nan, 0]
    np.testing.assert_allclose(evaluate("cuda.libdevice.jn(n, x)", n=n, x=x), wanted, rtol=1e-14)
    wanted = [math.nan, math.nan, -math.inf, 0, math.nan, -math.inf]
    np.testing.assert_array_equal(evaluate("cuda.libdevice.yn(n, x)", n=n, x=x), wanted)


def test_remquo_gives_the_last_bits_of_the_nearest_quotient():
    x, y = scattered(np.float64, 200, 0), scattered(np.float64, 200, 1)
    quotients = [round(Fraction(a) / Fraction(b)) for a, b in zip(x, y, strict=True)]
    wanted = [(abs(q) & 7) * (-1 if q < 0 else 1) for q in quotients]
    assert evaluate("cuda.libdevice.remquo(x, y)[1]", x=x, y=y).tolist() == wanted


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        ("libdevice.sad(-5, 3, 10)", 18),
        ("libdevice.byte_perm(0x33221100, 0x77665544, 0x0426)", 0x00442266),
        ("libdevice.half2float(cuda.libdevice.float2half_rn(0.1))", np.float16(0.1)),
        ("libdevice.sincospif(0.5)[0]", 1),
        ("bf16.bfloat16_to_int8_rz(-300.0)", -128),
        ("bf16.bfloat162uchar_rz(300.0)", 255),
        ("bf16.hfma_relu(cuda.bf16.bfloat16(2), -3, cuda.types.bfloat16(1))", 0),
    ],
)
def test_values(call, wanted):
    assert evaluate(f"cuda.{call}")[0] == wanted


def test_a_misspelt_name_gets_the_right_one():
    assert "bf16.hadd" in refusal("def k(a):\n    cuda.bf16.hAdd(a, a)\n", 1.0).hint
