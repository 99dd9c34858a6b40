"""Sums, trees, scans and extremes change only as docs/raising.md allows.

On these inputs every allowed rewrite is exact, so XLA must give the simulator's bits.
"""

import math

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.versions.of_jax import enable_x64
from tests.differential.dialects import C_TYPES, HALVES, dtype_of
from tests.raising.helpers import copies, operations

N = 64


def launch_of(type, body):
    header = {"float16": "#include <cuda_fp16.h>", "bfloat16": "#include <cuda_bf16.h>"}.get(type, "")
    source = (
        f"{header}\ntypedef {C_TYPES[type]} T;\n"
        "__global__ void k(T* y, const T* a, const T* b, T m) {\n"
        f"int t = threadIdx.x; __shared__ T s[{N}]; T total = 0.0f;\n{body}\n}}"
    )
    return kl.compile(source).launch(1, N, backend="xla")


def arguments(type, a, b=1, m=1, y=0):
    dtype = dtype_of(type)
    arrays = (
        np.resize(np.asarray(x, np.float64), size).astype(dtype)
        for x, size in ((y, N), (a, N * N), (b, N * N))
    )
    return [*arrays, dtype.type(m)]


def same_as_simulator(type, body, *values, **keywords):
    launch, args = launch_of(type, body), arguments(type, *values, **keywords)
    expected, actual = launch.simulate(*args).values[0].astype(np.float64), copies(args)
    launch(*actual)
    np.testing.assert_array_equal(actual[0].astype(np.float64), expected)
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[0])[is_number], np.signbit(expected)[is_number])
    return expected


def row(statement, trips=N):
    return f"for (int k = 0; k < {trips}; ++k) {{ T x = a[t * {N} + k]; {statement} }} y[t] = total;"


TREE = """s[t] = a[t]; __syncthreads();
for (int d = 32; d; d /= 2) { if (t < d) s[t] += s[t + d]; __syncthreads(); } y[t] = s[0];"""
DOUBLING = """s[t] = a[t];
for (int d = 1; d < 64; d *= 2) { __syncthreads(); T v = t >= d ? s[t - d] : T(0.0f); __syncthreads(); s[t] += v; }
y[t] = s[t];"""
SUMS = {
    "row": row("total += x;"),
    "short row": row("total += x;", 3),
    "difference": row("total -= x;"),
    "fixed step": row("total += m;"),
    "prefix": row("if (k < t) total += x;"),
    "shared prefix": "for (int k = 0; k < t; ++k) total += a[k]; y[t] = total;",
    "skipped": "if (t % 2) for (int k = 0; k < 64; ++k) total += a[k]; y[t] = total;",
    "skipped inside": row("if (t > 9) total += x;"),
    "one trip counts": row("if (k == 5) total += x;"),
    "in memory": "for (int k = 0; k < 64; ++k) y[t] += a[t * 64 + k];",
    "window": "for (int k = 0; k < 9; ++k) total += a[t + k]; y[t] = total;",
    "product": row("total += x * b[k];"),
    "doubling scan": DOUBLING,
}
BUTTERFLY = "total = a[t]; for (int d = 16; d; d /= 2) total += __shfl_xor_sync(~0u, total, d); y[t] = total;"


@pytest.mark.parametrize(
    ("name", "type"),
    list(
        zip(
            ["row", "fixed step", "prefix", "in memory", "product", "doubling scan", "tree", "butterfly"],
            HALVES * 4,
            strict=True,
        )
    ),
)
def test_a_sum_of_16_bit_floats_rounds_at_every_step(name, type):
    values = np.random.default_rng(0).uniform(-1, 9, N * N)
    same_as_simulator(type, {**SUMS, "tree": TREE, "butterfly": BUTTERFLY}[name], values, b=2, m=0.3)


@pytest.mark.parametrize(("type", "stuck"), [("float16", 2048), ("bfloat16", 256)])
@pytest.mark.parametrize(
    "body",
    [
        "for (int k = 0; k < 4096; ++k) total += a[k]; y[t] = total;",
        "for (int k = 0; k < 64; ++k) atomicAdd(y + (b[k] < m), a[k]);",
    ],
)
def test_ones_summed_in_16_bits_stop_growing(body, type, stuck):
    assert same_as_simulator(type, body, 1)[0] == stuck


@pytest.mark.parametrize("type", HALVES)
def test_each_atomic_on_a_16_bit_float_rounds(type):
    assert same_as_simulator(type, "atomicAdd(y + t % 2, a[t]);", 1, y=2048)[0] == 2048


@pytest.mark.parametrize(
    "body",
    [
        "y[t] = (float)(a[t] * b[t]) - (float)a[t] * (float)b[t];",
        "y[t] = (float)(-(t > 3 ? a[t] * b[t] : a[t] + m)) + (float)a[t] * (float)b[t];",
        "s[t] = a[t] * b[t]; __syncthreads(); y[t] = (float)s[63 - t] - (float)a[63 - t] * (float)b[63 - t];",
        "y[t] = (a[t] + m > a[t]) ? a[t] : b[t];",
        "y[t] = (float)hexp(m * a[t]) == (float)T(hexp(m * a[t]));",
        "float f = 0; for (int k = 0; k < 64; ++k) f += (float)(a[t * 64 + k] * b[k]) - "
        "(float)a[t * 64 + k] * (float)b[k]; y[t] = f;",
    ],
)
def test_a_bfloat16_result_is_rounded_before_it_is_used(body):
    a, b = np.random.default_rng(1).uniform(1, 2, (2, N * N))
    assert same_as_simulator("bfloat16", body, a, b, m=2.0**-13).any()


@pytest.mark.parametrize(("type", "large"), [("float16", 40), ("float32", 2.0**62), ("float64", 2.0**510)])
def test_a_factor_stays_inside_its_sum(type, large):
    assert np.isfinite(same_as_simulator(type, row("total += x * b[k] * m;"), large, large, 1 / 64)).all()


@pytest.mark.parametrize(
    "body",
    [
        row("total += x + m;"),
        row("total += b[k] + (x + m);"),
        "T c = 0; for (int k = 0; k < 64; ++k) c += m / 64;" + row("total += x + c;"),
        "for (int j = 0; j < 32; ++j) { T part = m; for (int k = 0; k < 2; ++k) part += a[2 * j + k] / 2; "
        "total += part; } y[t] = total;",
    ],
)
def test_a_term_stays_inside_its_sum(body):
    a = np.full((N, N), -(2.0**23))
    a[1:] += np.random.default_rng(2).integers(0, 2, (N - 1, N))
    same_as_simulator("float32", body, a, b=0.25, m=2.0**23)


@pytest.mark.parametrize("name", SUMS)
def test_a_sum_that_starts_from_zero_is_never_minus_zero(name):
    expected = same_as_simulator(
        "float32", SUMS[name].replace("s[t] = a[t]", "s[t] = 0 + a[t]"), -0.0, m=-0.0
    )
    assert not np.signbit(expected).any()


@pytest.mark.parametrize(
    "body",
    [
        "y[t] += 0.0f;",
        "y[t] += a[t];",
        "y[t] += t > 9 ? a[t] : 0.0f;",
        "if (t > 9) y[t] += b[t];",
        "atomicAdd(y + t, 0.0f);",
        "y[t] = t % 2 ? fmaxf(a[t], 0.0f) : fminf(fabsf(b[t]), a[t]);",
        "s[t] = a[t]; __syncthreads(); y[t] = s[t] + (t > 0 ? s[t - 1] : b[t]);",
    ],
)
def test_arithmetic_on_zeros_is_done_as_written(body):
    same_as_simulator("float32", body, -0.0, b=0.0, y=-0.0)


@pytest.mark.parametrize(("test", "first"), [(">", "b[t]"), (">=", "0.0f"), ("<", "0.0f"), ("<=", "b[t]")])
def test_a_comparison_keeps_the_zero_that_the_loop_would(test, first):
    loser = -1 if ">" in test else 1
    a, b = np.random.default_rng(3).choice([0.0, -0.0, np.nan, *[loser] * 20], (2, N * N))
    body = f"total = {first};" + row(f"if (x {test} total) total = x;")
    same_as_simulator("float32", body, a, b)
    assert "while" not in operations(launch_of("float32", body), arguments("float32", a))


@pytest.mark.parametrize(("function", "loser"), [("fmaxf", -0.0), ("fminf", 0.0)])
def test_a_reduction_puts_minus_zero_below_zero(function, loser):
    a = np.random.default_rng(3).choice([-loser, np.nan, *[loser] * 62], N * N)
    body = "total = m;" + row(f"total = {function}(total, x);")
    same_as_simulator("float32", body, a, m=loser)
    same_as_simulator("float32", body + "y[t] = expf(1 / total) > 1;", a, m=loser)


@pytest.mark.parametrize("type", ["float32", "float64"])
@pytest.mark.parametrize(
    "body",
    [
        "y[t] = fma(a[t], b[t], y[t]);",
        "y[t] = fma(a[t], b[t], m) + 0 * (a[t] * b[t]);",
        "for (int i = t; i < 64; i += 4) if (t < 4) y[i] = fma(a[i], b[i], y[i]);",
    ],
)
def test_an_fma_outside_a_sum_rounds_once(body, type):
    near = 1 + np.finfo(type).eps
    expected = same_as_simulator(type, body, near, near, m=1 - 2 * near, y=1 - 2 * near)
    assert expected[0] == np.finfo(type).eps ** 2


@pytest.mark.parametrize(
    "body",
    [
        row("total = fmaf(x, b[k], total);"),
        row("total += m * b[k] * x;"),
        "for (int k = 0; k < 64; ++k) y[t] = fmaf(a[t * 64 + k], b[k], y[t]);",
        "for (int k = 0; k < 64; k += 2) { total = fmaf(a[t * 64 + k], b[k], total); "
        "total = fmaf(a[t * 64 + k + 1], b[k + 1], total); } y[t] = total;",
        "T r[2] = {0, 0}; for (int k = 0; k < 64; ++k) for (int j = 0; j < 2; ++j) "
        "r[j] = fmaf(a[t * 64 + k], b[2 * k + j], r[j]); y[t] = r[0] - r[1];",
    ],
)
def test_a_sum_of_products_is_still_a_matrix_product(body):
    a, b = np.random.default_rng(4).integers(-3, 4, (2, N * N))
    same_as_simulator("float32", body, a, b, m=3)
    assert "dot_general" in operations(launch_of("float32", body), arguments("float32", a))


def test_an_infinity_outside_a_guard_stays_out_of_a_product():
    b = np.where(np.arange(N) % 3, 2, np.inf)
    assert (same_as_simulator("float32", row("if (b[k] < 9) total += x * b[k];"), 1, b) == 84).all()


MATH = (
    "rsqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "erf erfc erfinv tgamma lgamma"
)


@pytest.mark.parametrize("type", ["float32", "float64"])
def test_math_functions_are_within_a_few_ulps(type):
    names, rng = MATH.split(), np.random.default_rng(5)
    spans = [rng.uniform(-end, end, 200) for end in (1, 9, 30, 89, 700)]
    x = np.concatenate([*spans, 1 - np.logspace(-15, -1, 24)]).astype(type)
    body = "".join(
        f"y[{n * x.size} + t] = {name}{'f' * (type == 'float32')}(a[t]);" for n, name in enumerate(names)
    )
    launch = launch_of(type, body).replace(block=x.size)
    args = [np.zeros(len(names) * x.size, type), x, x, x[0]]
    expected = launch.simulate(*args).values[0].reshape(len(names), -1)
    launch(*args)
    for name, got, wanted in zip(names, args[0].reshape(expected.shape), expected, strict=True):
        np.testing.assert_array_equal(np.isnan(got), np.isnan(wanted), err_msg=name)
        normal = np.isfinite(wanted) & (abs(wanted) > 1e6 * np.finfo(type).tiny)
        scale = np.maximum(abs(wanted), 8 if (name, type) == ("lgamma", "float64") else 0)[normal]
        ulps = abs(got[normal] - wanted[normal]) / np.spacing(scale)
        assert ulps.max() <= (8 if type == "float32" else 16), name


@pytest.mark.parametrize("type", ["float32", "float64"])
def test_gamma_of_a_whole_number_is_its_factorial(type):
    launch, args = launch_of(type, "y[t] = tgamma(a[t]);"), arguments(type, range(1, 14))
    with enable_x64(type == "float64"):
        assert launch.as_jax("y")(*args)[:13].tolist() == [math.factorial(n) for n in range(13)]


@pytest.mark.parametrize(
    "source",
    [
        "__global__ void k(float* y, float* x) { *y = __fadd_rn(__fmul_rn(x[0], x[0]), x[1]); }",
        "__global__ void k(float* y, float* x) { *y = __fmul_rn(x[0], x[0]) + x[1]; }",
        "__global__ void k(float* y, float* x) { *y = __fsub_rn(x[0] * x[0], -x[1]); }",
        "def k(y, x):\n    y[0] = cuda.libdevice.fadd_rn(cuda.libdevice.fmul_rn(x[0], x[0]), x[1])",
    ],
)
def test_operations_that_name_their_rounding_are_not_fused(source):
    a, y = np.float32(1 + 2**-12), np.ones(1, np.float32)
    kl.compile(source).launch(1, 1, backend="xla")(y, np.array([a, -(a * a)]))
    assert y[0] == 0


def test_a_nan_that_was_widened_converts_as_a_double():
    y = np.zeros(1, np.int32)
    kernel = kl.compile("__global__ void k(int* y, float* x) { *y = (int)(double)*x; }")
    kernel.launch(1, 1, backend="xla")(y, np.full(1, np.nan, np.float32))
    assert y[0] == -(2**31)


def test_each_tap_of_a_padded_convolution_is_a_matrix_product_that_keeps_an_infinity_in_its_place():
    launch = kl.compile("""__global__ void k(float* y, const float* x, const float* w) {
        int i = blockIdx.x * blockDim.x + threadIdx.x, c = i / 256, row = i / 16 % 16, column = i % 16;
        float s = 0;
        for (int k = 0; k < 16; k++)
            for (int a = -1; a < 2; a++)
                for (int b = -1; b < 2; b++) {
                    int u = row + a, v = column + b;
                    if (u >= 0 && u < 16 && v >= 0 && v < 16)
                        s += x[k * 256 + u * 16 + v] * w[((c * 16 + k) * 3 + a + 1) * 3 + b + 1];
                }
        y[i] = s;
    }""")[16, 256]
    y, x, w = np.zeros(4096, np.float32), np.ones(4096, np.float32), np.ones(2304, np.float32)
    w[0] = np.inf
    assert launch.code("stablehlo", y, x, w).count("dot_general") == 9
    np.testing.assert_array_equal(launch.as_jax("y")(y, x, w), launch.replay(y, x, w)[0])
    slope = jax.grad(lambda w: launch.as_jax("y")(y, x, w).sum())(w)
    assert slope[:9].tolist() == [225, 240, 225, 240, 256, 240, 225, 240, 225]
