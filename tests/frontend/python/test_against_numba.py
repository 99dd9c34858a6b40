"""Compiled Numba is the oracle for everything but weak floats, and uint64 at a join."""

import itertools

import numpy as np
import pytest

from kraise_lab import cuda
from kraise_lab.frontend import python
from tests.frontend.python.harness import outcome, run

numba = pytest.importorskip("numba")

TYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
QUICK_PAIRS = [
    ("int8", "uint8"),
    ("uint8", "uint32"),
    ("int32", "int32"),
    ("uint32", "int64"),
    ("uint64", "uint64"),
    ("bool", "uint16"),
]

ARITHMETIC = [
    "a + b", "a - b", "a * b", "a & b", "a | b", "a ^ b", "-a", "~a", "+a", "abs(b)", "a - 200", "a * a * a",
    "a // (b >> 1 | np.uint8(1))", "a % (b >> 1 | np.uint8(1))", "a // -3", "a % -3", "a << (b & 31)",
    "a >> (b & 31)", "a / 4", "b ** 2", "b ** 3", "int(b)", "not a", "np.int8(b)", "np.uint16(b)",
]  # fmt: skip
JOINS = [
    "a < b",
    "a >= b",
    "a == b",
    "a if a > 1 else b",
    "min(b, a + 0)",
    "max(b, a - 1)",
    "a and b",
    "a or b",
]
FLOATS = [
    "a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "a ** 2", "a ** -3", "-a", "abs(a)",
    "a < b", "min(a, b)", "int(a)", "round(a)", "round(a, 1)", "a if a > 0 else b", "np.float32(b)",
    "float(a)", "a * int(b * 1000)",
]  # fmt: skip


def _edges(dtype):
    if dtype == "bool":
        return [False, True]
    if "float" in dtype:
        return [0.1, -2.5, 3.5, 7.25, -1234.567]
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return sorted({low, low + 1, max(low, -7), 0, 1, 2, 7, 100, high // 2 + 1, high})


def compare(left, right, expressions):
    """Each result is stored as an integer and as a float, which shows its bits and its sign."""
    lines = [f"v{n} = {e}; bits[i, {n}] = v{n}; real[i, {n}] = v{n}" for n, e in enumerate(expressions)]
    text = "def k(bits, real, x, y):\n    for i in range(len(x)):\n        a, b = x[i], y[i]\n"
    text += "".join(f"        {line}\n" for line in lines)
    x, y = map(np.array, zip(*itertools.product(_edges(left), _edges(right)), strict=True), (left, right))
    bits, real = np.zeros((len(x), len(lines)), np.int64), np.zeros((len(x), len(lines)))
    ours = outcome(text, bits, real, x, y).values
    namespace = {"np": np}
    exec(text, namespace)
    numba.njit(namespace["k"], error_model="numpy")(bits, real, x, y)
    for n, expression in enumerate(expressions):
        np.testing.assert_array_equal(ours[1][:, n], real[:, n], err_msg=f"{expression} on {left}, {right}")
        np.testing.assert_array_equal(ours[0][:, n], bits[:, n], err_msg=f"{expression} on {left}, {right}")


def compare_integers(left, right):
    mixed = "uint64" in (left, right) or (left, right) == ("bool", "bool")
    compare(left, right, ARITHMETIC + JOINS * (not mixed))


@pytest.mark.parametrize(("left", "right"), QUICK_PAIRS)
def test_integer_arithmetic(left, right):
    compare_integers(left, right)


@pytest.mark.parametrize(("left", "right"), [("float32", "float32"), ("float32", "float64")])
def test_float_arithmetic(left, right):
    compare(left, right, FLOATS)


@numba.njit
def _halve(v):
    return numba.float32(v) / numba.float32(2)


def test_real_numba_helpers_and_types():
    def kernel(out):
        scratch = cuda.local.array(2, numba.int16)
        scratch[0] = 70_000
        for item in numba.literal_unroll((1, 2.5)):
            out[0] += _halve(item) + scratch[0]

    assert run(python.define(kernel), np.zeros(1)) == 1.75 + 2 * (70_000 - 65_536)


if __name__ == "__main__":
    for pair in itertools.product(TYPES, TYPES[1:]):
        compare_integers(*pair)
    print("every pair of integer types agrees")
