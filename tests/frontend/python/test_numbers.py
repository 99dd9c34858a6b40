import ml_dtypes
import numpy as np
import pytest

from kraise_lab.ir import Type, listing
from tests.frontend.python.harness import evaluate, lower, outcome, run

f16, f32, f64, bf16 = np.float16, np.float32, np.float64, ml_dtypes.bfloat16
OPERANDS = {
    "h": f16(1), "g": np.array(1, bf16)[()], "f": f32(1), "d": f64(1), "w": 1.0, "i": 1, "j": np.int32(1),
    "s": np.int16(1), "u": np.uint64(1), "b": np.uint8(1), "c": np.complex64(1), "z": 1j,
}  # fmt: skip


def type_name(body):
    text = f"def k({', '.join(OPERANDS)}):\n    " + body.replace("\n", "\n    ") + "\n    print(v.dtype)\n"
    return outcome(text, *OPERANDS.values()).printed.strip()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0.5 * f", "float32"),
        ("w * f", "float32"),
        ("d * f", "float64"),
        ("i / j * f", "float32"),
        ("(w * i + 1) * f", "float32"),
        ("math.sqrt(i) * f", "float32"),
        ("float(i) * f", "float32"),
        ("float64(i) * f", "float64"),
        ("np.pi * f", "float32"),
        ("2 * f + s", "float32"),
        ("f / i", "float64"),
        ("f - f / i", "float32"),
        ("f ** i", "float32"),
        ("max(f, 0)", "float32"),
        ("f if i else 0.0", "float32"),
        ("f if i else d", "float64"),
        ("h * 0.5", "float16"),
        ("g + 1", "bfloat16"),
        ("h + g", "float32"),
        ("math.exp(h)", "float16"),
        ("j + j", "int64"),
        ("b + b", "uint64"),
        ("u + i", "int64"),
        ("u if i else i", "int64"),
        ("u if i else 0", "uint64"),
        ("c * z + w", "complex64"),
        ("f * 1j", "complex64"),
        ("c * d", "complex128"),
        ("abs(c)", "float32"),
    ],
)
def test_result_types(expression, expected):
    assert type_name(f"v = {expression}") == expected


@pytest.mark.parametrize(
    ("first", "trip", "expected"),
    [
        ("0.0", "v += f", "float32"),
        ("0", "v += f", "float32"),
        ("-math.inf", "v = max(v, f)", "float32"),
        ("0", "if f > v: v = f", "float32"),
        ("float64(0)", "v += f", "float64"),
        ("0.0", "v += h", "float16"),
        ("0.0", "v = v * c + f", "complex64"),
        ("j", "v += 1", "int64"),
        ("f", "v = i", "float64"),
        ("f", "v = f if v > 2 else i", "float32"),
    ],
)
def test_types_at_the_head_of_a_loop(first, trip, expected):
    assert type_name(f"v = {first}\nfor _ in range(i):\n    {trip}") == expected


def test_a_float32_kernel_has_no_float64_in_it():
    text = """
def k(out, x):
    acc = 0
    for i in range(len(x)):
        acc += 0.5 * x[i] ** 2 - 2 * max(x[i], 0) / 3
    out[0] = math.exp(-acc) if acc > 0.1 else 1
"""
    assert str(Type.F64) not in str(listing(lower(text, np.zeros(1, f32), np.zeros(1, f32))))


def test_weak_floats_are_computed_in_float64_and_rounded_once():
    x = f32(1.1)
    assert evaluate("(i / 3 + 0.1) * x", i=16_777_217, x=x) == f32(16_777_217 / 3 + 0.1) * x
    assert evaluate("i * 0.1", i=3) == 3 * 0.1


def test_a_large_integer_is_not_rounded_to_float32():
    assert evaluate("i * x", i=16_777_217, x=f32(1)) == 16_777_217
    assert evaluate("16_777_217 - x", x=f32(16_777_216)) == 1


def test_a_half_meets_a_weak_float_in_float32():
    # 1e5 is no float16, and 1e-8 would be zero.
    assert evaluate("x * 1e5", x=f16(0.25)) == f16(25_000)
    assert evaluate("x * 1e-8", x=f16(60_000)) == f16(f32(60_000) * f32(1e-8))


def test_uint64_compares_exactly_with_a_signed_integer():
    u, i = np.array([2**63, 5, 2**53 + 1, 2**64 - 1], np.uint64), np.array([-1, -5, 2**53, -1])
    for symbol in ("<", "<=", "==", "!=", ">", ">="):
        for expression in (f"u {symbol} i", f"i {symbol} u"):
            expected = [eval(expression, {"u": int(a), "i": int(b)}) for a, b in zip(u, i, strict=True)]
            assert evaluate(expression, bool, u=u, i=i).tolist() == expected
    assert evaluate("max(u, i)", np.uint64, u=u, i=i).tolist() == u.tolist()
    assert evaluate("min(u, i)", np.int64, u=u, i=i).tolist() == i.tolist()
    assert evaluate("u + i", np.uint64, u=np.uint64(2**63 + 1), i=2) == 2**63 + 3


@pytest.mark.parametrize(
    ("expression", "dtype", "expected"),
    [
        ("2**64 - 1", np.uint64, 2**64 - 1),
        ("(1 << 64) // 3", np.uint64, 2**64 // 3),
        ("-9223372036854775808", np.int64, -(2**63)),
        ("10**-3", f64, 0.001),
        ("float('-inf')", f64, -np.inf),
        ("np.iinfo(np.int32).max + 1", np.int64, 2**31),
        ("np.finfo(float32).eps", f32, np.finfo(f32).eps),
        ("float32(1.5).view(int32)", np.int32, 0x3FC00000),
        ("boolean(0.25)", np.int8, 1),
    ],
)
def test_constants(expression, dtype, expected):
    assert evaluate(expression, dtype).item() == expected


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize(
    "expression",
    ["a + b", "a - 2", "a * b", "a / b", "1 / a", "a**2", "a**-3", "a**b", "2.5**a", "-a", "a.conjugate()",
     "abs(a) + a.real * b.imag", "complex(a.imag, 2)", "a == b", "a if a.real > 0 else 1"],
)  # fmt: skip
def test_complex_arithmetic(expression, dtype):
    a, b = np.array([1 + 2j, -0.5 + 0.1j, 3j, 2], dtype), np.array([0.5 - 1j, 4 + 1j, 3j, -1j], dtype)
    expected = [eval(expression, {"a": complex(x), "b": complex(y)}) for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(evaluate(expression, dtype, a=a, b=b), expected, rtol=1e-5)


def test_mandelbrot():
    text = """
def escape(x, y, limit):
    c, z = complex(x, y), 0.0j
    for i in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag >= 4:
            return i
    return 255
def k(image):
    x, y = cuda.grid(2)
    image[y, x] = escape(-2.0 + x * 3.0 / 8, -1.0 + y * 2.0 / 4, 20)
"""
    namespace = {}
    exec(text, namespace)
    expected = [[namespace["escape"](-2 + x * 3 / 8, -1 + y / 2, 20) for x in range(8)] for y in range(4)]
    assert run(text, np.zeros((4, 8), np.uint8), block=(8, 4)).tolist() == expected


def test_a_helpers_signature_converts_its_arguments_and_result():
    text = """
@cuda.jit("int32(uint8, float32)", device=True)
def scaled(a, b):
    return a * b
def k(out):
    out[0] = scaled(257, 2.75)
"""
    assert run(text, np.zeros(1)) == 2


def test_a_struct_argument_is_a_named_tuple():
    given = np.array((2, 0.5, [1, 3]), [("n", "i4"), ("scale", "f4"), ("pair", "i2", 2)])[()]
    assert (
        run("def k(out, s):\n    n, _, _ = s\n    out[0] = n * s.scale + s.pair[1]\n", np.zeros(1), given)
        == 4
    )
