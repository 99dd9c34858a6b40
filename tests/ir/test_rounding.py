"""The operations that round once, against exact arithmetic."""

from fractions import Fraction

import jax
import numpy as np
import pytest

from kraise_lab.ir import Type
from kraise_lab.ir.intrinsics import evaluate
from kraise_lab.raising.emit import scalars
from kraise_lab.versions.of_jax import enable_x64

FLOATS = [Type.F16, Type.BF16, Type.F32, Type.F64]


def assert_nearest(results, exact_values):
    word = f"u{results.itemsize}"
    for result, exact in zip(results, exact_values, strict=True):
        bits = int(result.view(word))
        neighbours = np.array([max(bits - 1, 0), bits + 1], word).view(results.dtype)
        error = abs(Fraction(float(result)) - exact)
        other = min(abs(Fraction(float(x)) - exact) for x in neighbours if np.isfinite(x))
        assert error < other or (error == other and bits % 2 == 0) or error == 0, (result, float(exact))


def hard_operands(type):
    """Sums that cancel, and products near a tie that a tiny third operand must settle."""
    random = np.random.default_rng(0)
    digits = {Type.F16: 11, Type.BF16: 8, Type.F32: 24, Type.F64: 53}[type]
    a, b = (random.uniform(-2, 2, (2, 300))).astype(type.dtype)
    halves = digits // 2 + 1, digits - digits // 2
    short = [(random.integers(2 ** (n - 1), 2**n, 300) | 1) / 2.0 ** (n - 6) for n in halves]
    tiny = random.choice([-1, 1], 300) * 2.0 ** (-14 if type is Type.F16 else -110)
    columns = ([a, a, short[0]], [b, b, short[1]], [-(a * b), a, tiny])
    return [np.concatenate([np.asarray(part).astype(type.dtype) for part in column]) for column in columns]


@pytest.mark.parametrize("route", ["simulator", "xla"])
@pytest.mark.parametrize("type", FLOATS, ids=str)
def test_fma_rounds_once(type, route):
    operands = hard_operands(type)
    with np.errstate(all="ignore"), enable_x64(True):
        on_xla = jax.jit(scalars.FLOAT["fma"])
        results = evaluate("fma", operands, type) if route == "simulator" else np.asarray(on_xla(*operands))
    triples = ([Fraction(float(x)) for x in triple] for triple in zip(*operands, strict=True))
    assert_nearest(results, [a * b + c for a, b, c in triples])


@pytest.mark.parametrize(
    ("operands", "expected"),
    [
        ((0.1, 0.1, -(0.1 * 0.1)), -8.326672684688674e-19),
        ((1.5e308, 2.0, -1.5e308), 1.5e308),
        ((1.5e308, 2.0, -np.inf), -np.inf),
        ((5e-324, 0.5, 5e-324), 1e-323),
        ((-1e-200, 1e-200, 0.0), -0.0),
        ((-0.0, 1.0, -0.0), -0.0),
    ],
)
def test_fma_at_the_ends_of_the_range(operands, expected):
    with np.errstate(all="ignore"):
        assert repr(float(evaluate("fma", list(map(np.float64, operands)), Type.F64))) == repr(expected)


@pytest.mark.parametrize("type", [Type.F32, Type.F64], ids=str)
def test_the_root_of_a_perfect_cube_is_exact(type):
    roots = np.arange(-255, 256) if type is Type.F32 else np.arange(-200_000, 200_000, 7)
    cubes = (roots**3).astype(type.dtype)
    assert (evaluate("cbrt", [cubes], type) == roots).all()
    with enable_x64(True):
        assert (jax.jit(scalars.FLOAT["cbrt"])(cubes) == roots).all()


@pytest.mark.parametrize("source", [Type.F64, Type.I64, Type.U32], ids=str)
def test_narrowing_to_bfloat16_rounds_once(source):
    ties = [(257 + 2 * n) << 22 for n in range(4)] + [257 << 53] * (source is Type.I64)
    numbers = [tie + step for tie in ties for step in (-1, 0, 1)]
    assert_nearest(evaluate("cast", [np.array(numbers, source.dtype)], Type.BF16), numbers)
