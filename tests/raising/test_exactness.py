"""Float arithmetic on XLA gives the simulator's bits, wherever XLA's algebra would rather not."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.versions.of_jax import enable_x64
from tests.differential.dialects import C_TYPES, DIALECTS, HALVES, dtype_of
from tests.raising.helpers import copies

N = 256
FLOATS = [*HALVES, "float32", "float64"]
# a, b and c vary, u is one element, r varies by row, s is a scalar argument, z is zero, and [n] is a literal.
ARITHMETIC = [
    *(f"a / {divisor}" for divisor in ("[7]", "[49]", "[4]", "[0]", "u", "r", "s", "b", "(u + s)")),
    "r / u",
    "u / r",
    "[21] / r",
    "b / s",
    "(a / b) / c",
    "a / (b / c)",
    "(a / b) / (c / u)",
    "(a / [3]) / [7]",
    "(a / [3]) * [7]",
    "(a * [4]) / [4]",
    "(a * [3]) * [7]",
    "(a * [3]) * u",
    "(a * u) * s",
    "(a * b) * c",
    "(a * [3]) * (a * [7])",
    "((a * [3]) * [1]) * [7]",
    "-(-(a * [3])) * [7]",
    "(a + [3]) + [700]",
    "(a + [700]) - [700]",
    "([3] - a) + [700]",
    "(a + b) + c",
    "(a + u) + s",
    "a + [0]",
    "[0] + a",
    "[0] - a",
    "a - (-[0])",
    "a + z",
    "a * [0]",
    "a - a",
    "a / a",
    "(a + b) - b",
    "a * T(b > [1])",
    "T(b > [1]) / u",
    "T(i) / [49]",
]
ROOTS = ["a / sqrt(b)", "sqrt(a * a)", "sqrt(abs(a)) * sqrt(abs(a))", "[1] / sqrt(a)", "a / sqrt(r)"]
OVERFLOWS = ["log(exp(a))", "exp(a) * exp(-a)", "exp(a) / exp(a - [1])", "a / exp(-a)", "log(pow(a, b))"]
OVERFLOWS += ["pow(exp(a), [1] / a)", "a / pow(a, -b)", "log(sqrt(a * a * a))"]


def spelled(w, type, expression, row):
    """Each expression has operands of its own, as XLA rewrites more where a value has one use."""
    places = {**dict.fromkeys("abcz", "i"), "u": "0", "r": f"i {w.quotient} 16"}
    text = re.sub(r"\[(\d+)\]", lambda found: w.literal(type, found[1]), expression)
    text = re.sub(r"T\(([^()]*(?:\(.*\))?)\)(?= /|$)", lambda found: w.cast(type, found[1]), text)
    text = re.sub(r"\b([abczur])\b", lambda found: f"{found[1]}[{row * N} + {places[found[1]]}]", text)
    names = r"\b(sqrt|exp|log|pow|abs)\("
    return re.sub(names, lambda found: w.math(found[1].replace("abs", "fabs"), type, "")[:-1], text)


def launch_of(language, type, expressions):
    w = DIALECTS[language]()
    w.declare("i", "int32", w.builtin("threadIdx.x"))
    for row, expression in enumerate(expressions):
        w.do(f"y[{row * N} + i] = {spelled(w, type, expression, row)}")
    parameters = [*((name, type, True) for name in "yabczur"), ("s", type, False)]
    source = w.module([w.function("k", None, parameters, w.lines)])
    return kl.compile(source, lang=language).launch(1, N, backend="xla", check=False)


def arguments(type, rows):
    """No result is subnormal, since XLA may flush those."""
    dtype, rng = dtype_of(type), np.random.default_rng(0)
    a, b, c, u, r = rng.uniform(0.5, 9, (5, rows, N)) * rng.choice([1, 1, -1], (5, rows, N))
    a[:, :6] = 0.0, -0.0, np.inf, np.nan, 21, float(jnp.finfo(dtype).max) / 2
    b[:, :6] = 0.75
    zeros = np.zeros(rows * N, dtype)
    a, b, c, u, r = (x.reshape(-1).astype(dtype) for x in (a, b, c, u, r))
    return [zeros.copy(), a, b, c, zeros, u, r, dtype.type(3.3)]


def in_place(launch, args):
    launch(*args)
    return args[0]


def traced(launch, args):
    return jax.jit(launch.as_jax("y"))(*args)


def closed_over(launch, args):
    return jax.jit(lambda a: launch.as_jax("y")(args[0], a, *args[2:]))(args[1])


def all_but_the_scalar_closed_over(launch, args):
    return jax.jit(lambda s: launch.as_jax("y")(*args[:-1], s))(args[-1])


def batched(launch, args):
    function = jax.vmap(launch.as_jax("y"), (None, 0, *[None] * 6))
    return jax.jit(function)(args[0], np.stack([args[1]] * 3), *args[2:])[1]


def differentiated(launch, args):
    def function(a):
        return jax.vjp(lambda a: launch.as_jax("y")(args[0], a, *args[2:]), a)[0]

    return jax.jit(function)(args[1])


def as_lowered_for(platform):
    """The CPU runs another platform's program, through the same simplifier."""

    def route(launch, args):
        function = jax.jit(lambda a: launch.as_jax("y")(args[0], a, *args[2:]))
        anywhere = [jax.export.DisabledSafetyCheck.platform()]
        return jax.export.export(function, platforms=[platform], disabled_checks=anywhere)(args[1]).call(
            args[1]
        )

    return route


def differing(expressions, actual, expected):
    actual, expected = (np.asarray(x).astype(np.float64).reshape(-1, N) for x in (actual, expected))
    same = (actual.view(np.int64) == expected.view(np.int64)) | (np.isnan(actual) & np.isnan(expected))
    return [expression for expression, row in zip(expressions, same, strict=True) if not row.all()]


def assert_same_bits(language, type, expressions, route):
    launch, args = launch_of(language, type, expressions), arguments(type, len(expressions))
    with enable_x64(type == "float64"):
        actual = route(launch, copies(args))
    assert not differing(expressions, actual, launch.simulate(*args).values[0])


@pytest.mark.parametrize("type", FLOATS)
@pytest.mark.parametrize("language", DIALECTS)
def test_arithmetic_is_done_as_written(language, type):
    assert_same_bits(language, type, ARITHMETIC + ROOTS * (type not in HALVES), in_place)


@pytest.mark.parametrize(
    "expression",
    [
        "s + [0]",
        "[0] + s",
        "s / [49]",
        "(s / [49]) / [3]",
        "[7] / ([3] / s)",
        "(s * [3]) * [7]",
        "(s + [700]) - [700]",
    ],
)
def test_arithmetic_on_a_lone_number_is_done_as_written(expression):
    """XLA compiles scalars by another route."""
    launch, args = launch_of("cuda", "float32", [f"-({expression})"]), arguments("float32", 1)
    for args[-1] in np.float32([-0.0, 49, 0.1, 1.7, 5.9]):
        assert not differing([expression], in_place(launch, copies(args)), launch.simulate(*args).values[0])


@pytest.mark.parametrize(
    "route", [traced, closed_over, all_but_the_scalar_closed_over, batched, differentiated]
)
@pytest.mark.parametrize(("language", "type"), [("python", "float64"), ("cuda", "float32")])
def test_arithmetic_is_done_as_written_inside_a_jax_program(language, type, route):
    assert_same_bits(language, type, ARITHMETIC + ROOTS, route)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_arithmetic_is_lowered_as_written_for_accelerators(platform):
    with jax.default_device(jax.devices("cpu")[0]):
        assert_same_bits("cuda", "float32", ARITHMETIC + ROOTS, as_lowered_for(platform))


@pytest.mark.parametrize("type", FLOATS)
def test_python_floor_division_and_remainder(type):
    expressions = [f"a {operator} {by}" for operator in ("//", "%") for by in ("[3]", "[0]", "u", "r", "b")]
    assert_same_bits("python", type, [*expressions, "(u * [7]) // u", "(u * -[4]) % u"], in_place)


@pytest.mark.parametrize("language", DIALECTS)
def test_functions_that_undo_each_other_still_overflow(language):
    launch, args = launch_of(language, "float32", OVERFLOWS), arguments("float32", len(OVERFLOWS))
    args[1][:], args[2][:] = np.resize([200, -200, 1e20, 2], args[1].shape), 20
    expected = launch.simulate(*args).values[0]
    np.testing.assert_allclose(in_place(launch, args), expected, rtol=1e-5)


def test_a_common_factor_is_not_taken_out_of_a_sum():
    """Either product may be fused with the addition, but the other one overflows."""
    launch, args = launch_of("cuda", "float32", ["a * [4] + b * [4]"]), arguments("float32", 1)
    args[1][:], args[2][:] = 2e38, -2e38
    assert not np.isfinite(in_place(launch, args)).any()


@pytest.mark.parametrize(
    ("wide", "narrow"), [("float64", "float32"), ("float32", "float16"), ("float32", "bfloat16")]
)
def test_a_value_that_is_narrowed_and_widened_again_is_rounded(wide, narrow):
    source = f"y[threadIdx.x] = ({C_TYPES[wide]})({C_TYPES[narrow]})y[threadIdx.x];"
    headers = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"
    y = np.linspace(0.1, 9, N).astype(wide)
    expected = y.astype(dtype_of(narrow)).astype(wide)
    kl.compile(f"{headers}__global__ void k({C_TYPES[wide]}* y) {{ {source} }}").launch(1, N, backend="xla")(
        y
    )
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("route", [in_place, as_lowered_for("cuda")], ids=["here", "for cuda"])
@pytest.mark.parametrize(
    "value",
    [
        "(double)(a[i] / b[i]) - (double)a[i] / b[i]",
        "(double)sqrtf(b[i]) - sqrt((double)b[i])",
        "(double)fmaf(a[i], b[i], b[i]) - fma((double)a[i], (double)b[i], (double)b[i])",
        "(float)((double)a[i] / b[i]) / b[i]",
        "(float)(half(a[i]) / half(b[0]) / half(b[i]))",
        "fma(a[i] / 3.0, b[i] * 0.1, -(a[i] / 3.0 * (b[i] * 0.1)))",
    ],
)
def test_what_is_computed_in_a_wider_type_is_rounded_before_it_is_used(value, route):
    body = f"int i = threadIdx.x; y[i] = {value};"
    source = (
        f"#include <cuda_fp16.h>\n__global__ void k(float* y, const float* a, const float* b) {{ {body} }}"
    )
    launch = kl.compile(source).launch(1, N, backend="xla")
    args = list(np.random.default_rng(0).uniform(1, 9, (3, N)).astype(np.float32))
    np.testing.assert_array_equal(route(launch, copies(args)), launch.simulate(*args).values[0])


def run_python(body, *args):
    source = (
        "import math\nfrom numba import cuda, float32\n@cuda.jit\ndef k(y, x, n):\n    i = cuda.grid(1)\n"
    )
    kl.compile(source + body).launch(1, len(args[0]), backend="xla")(*args)
    return args[0]


def run_cuda(body, *args):
    source = f"__global__ void k(float* y, const float* x, int n) {{ int i = threadIdx.x; {body} }}"
    kl.compile(source).launch(1, len(args[0]), backend="xla")(*args)
    return args[0]


WHOLE = np.arange(N, dtype=np.float32)


@pytest.mark.parametrize(
    "body",
    [
        "    y[i] = int(i / 49)",
        "    y[i] = int(i / n)",
        "    y[i] = x[int(i / n)]",
        "    for j in range(1, 6):\n        if i / n >= j:\n            y[i] = j",
    ],
)
def test_a_quotient_of_integers_reaches_a_whole_number(body):
    np.testing.assert_array_equal(run_python(body, np.zeros(N), WHOLE, 49), WHOLE // 49)


@pytest.mark.parametrize("quotient", ["i / (float)n", "__fdiv_rn(x[i], 41.0f)", "x[i] / x[n]"])
def test_a_quotient_reaches_a_whole_number_in_cuda(quotient):
    y = run_cuda(f"y[i] = floorf({quotient});", np.zeros(N, np.float32), WHOLE, 41)
    np.testing.assert_array_equal(y, WHOLE // 41)


def test_a_divisor_whose_reciprocal_would_be_flushed():
    for divisor, value in (("x[0]", 1e38), ("0x1p127f", 2.0**127)):
        y = run_cuda(f"y[i] = x[i] / {divisor};", np.zeros(N, np.float32), np.full(N, value, np.float32), 0)
        np.testing.assert_array_equal(y, 1)


def test_rounding_to_decimals():
    x = np.arange(N) / 100 + 0.003
    y = run_python("    y[i] = round(x[i], 1)", np.zeros(N), x, 0)
    assert y.tolist() == [round(value, 1) for value in x.tolist()]


def test_dividing_by_the_sum_of_a_row():
    body = "float s = 0; for (int j = 0; j < n; ++j) s += x[i / n * n + j]; y[i] = x[i] / s;"
    rows = WHOLE.reshape(-1, 16)
    y = run_cuda(body, np.zeros(N, np.float32), WHOLE, 16)
    np.testing.assert_array_equal(y.reshape(rows.shape), rows / rows.sum(1, keepdims=True))


@pytest.mark.parametrize("trips", ["40", "x[40]"])
def test_dividing_in_a_loop(trips):
    body = f"float v = x[i]; for (int j = 0; j < {trips}; ++j) v = v / x[3] / (j + 1.0f) + 1; y[i] = v;"
    expected = WHOLE
    for j in range(40):
        expected = expected / np.float32(3) / np.float32(j + 1) + 1
    np.testing.assert_array_equal(run_cuda(body, np.zeros(N, np.float32), WHOLE, 0), expected)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("divisor", ["x[49]", "x[49].real", "49"])
def test_dividing_complex_numbers(dtype, divisor):
    x = (49 * WHOLE * (1 + 2j)).astype(dtype)
    x[49] = 49
    y = run_python(f"    y[i] = x[i] / {divisor}", np.zeros(N, dtype), x, 0)
    np.testing.assert_array_equal(y, x.real / 49 + 1j * (x.imag / 49))


SCALE = (
    "__global__ void k(float* y, const float* x, const float* m) { y[threadIdx.x] = x[threadIdx.x] / *m; }"
)


def test_one_launch_does_not_merge_with_the_next():
    scale, seven = kl.compile(SCALE).launch(1, N).as_jax("y"), np.float32([7])
    y = jax.jit(lambda x: scale(x, scale(x, x, seven), seven))(WHOLE)
    np.testing.assert_array_equal(y, WHOLE / seven / seven)


def test_the_product_of_one_launch_does_not_merge_with_that_of_the_next():
    times = kl.compile(SCALE.replace("/ *m", "* m[threadIdx.x]")).launch(1, N).as_jax("y")
    weights = np.linspace(0.1, 9, N, dtype=np.float32)
    y = jax.jit(lambda x: times(x, times(x, x, weights), weights))(WHOLE)
    np.testing.assert_array_equal(y, WHOLE * weights * weights)


def test_a_shard_is_divided_by_a_replicated_value():
    scale, mesh = kl.compile(SCALE).launch(1, N).as_jax("y"), jax.make_mesh((1,), ("rows",))
    specs = jax.P("rows"), jax.P()
    function = jax.shard_map(lambda x, m: scale(x, x, m), mesh=mesh, in_specs=specs, out_specs=specs[0])
    x = jax.device_put(WHOLE, jax.NamedSharding(mesh, specs[0]))
    np.testing.assert_array_equal(jax.jit(function)(x, np.float32([7])), WHOLE / np.float32(7))


def test_nvidia_gpus_divide_in_double_precision():
    scale = jax.jit(kl.compile(SCALE).launch(1, N).as_jax("y"))
    for platform, type in (("cuda", "f64"), ("cpu", "f32")):
        text = jax.export.export(scale, platforms=[platform])(WHOLE, WHOLE, WHOLE[:1]).mlir_module()
        assert re.findall(r"stablehlo\.divide .*x(f\d+)>", text) == [type]
