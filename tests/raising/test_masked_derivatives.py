"""An active lane has JAX's derivative, NaN included, and an inactive lane has none."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

import kraise_lab as kl
from kraise_lab.backends import raised
from kraise_lab.errors import Source, Span
from kraise_lab.ir import Address, ArrayParam, Builder, Geometry, Space, Subscript, Type
from kraise_lab.ir.bessel import BESSEL
from kraise_lab.ir.directed import DIRECTED
from kraise_lab.ir.intrinsics import INTRINSICS, evaluate
from kraise_lab.versions.of_jax import enable_x64

N = 8
ON = np.array([1, 0, 1, 1, 0, 1, 1, 0], np.int32)
ROWS = np.flatnonzero(ON)


def function_of(body):
    """Of ``x``, which has a row for each thread, and of the weights ``w``."""
    source = (
        "__global__ void k(float* y, const float* x, const float* w, const int* on) {\n"
        f"int t = threadIdx.x; const float* row = x + 16 * t; __shared__ float s[{N}]; float v = 0;\n{body}\n}}"
    )
    kernel = kl.compile(source).launch(1, N).as_jax("y", max_trips=3 if "while" in body else None)
    return lambda x, w, on=ON: kernel(jnp.zeros(N), x, w, on)


def recurrence(x, w):
    return jax.lax.scan(lambda v, k: (jnp.sin(v) * w[k] + x[:, k], None), jnp.zeros(len(x)), jnp.arange(16))[
        0
    ]


GUARDED = {
    "dot product": ("if (on[t]) { for (int k = 0; k < 16; ++k) v += row[k] * w[k]; y[t] = v; }", jnp.dot),
    "guard inside": ("for (int k = 0; k < 16; ++k) if (on[t]) v += row[k] * w[k]; y[t] = v;", jnp.dot),
    "early return": (
        "if (!on[t]) return; for (int k = 0; k < 16; ++k) v = fmaf(row[k], w[k], v); y[t] = tanhf(v);",
        lambda x, w: jnp.tanh(x @ w),
    ),
    "convolution": (
        "if (on[t]) for (int j = 0; j < 12; ++j) { v = 0; for (int k = 0; k < 5; ++k) v += row[j + k] * w[k]; "
        "y[t] += v * v; }",
        lambda x, w: (sum(x[:, k : k + 12] * w[k] for k in range(5)) ** 2).sum(1),
    ),
    "through shared memory": (
        "if (on[t]) s[t] = sinf(row[0] * w[0]); __syncthreads(); if (on[t]) y[t] = s[t] * s[0];",
        lambda x, w: jnp.sin(x[:, 0] * w[0]) * jnp.sin(x[0, 0] * w[0]),
    ),
    "recurrence": (
        "if (on[t]) { for (int k = 0; k < 16; ++k) v = sinf(v) * w[k] + row[k]; y[t] = v; }",
        recurrence,
    ),
    "while": (
        "if (on[t]) { v = row[0]; int k = 0; while (k++ < 2 * on[t]) v *= w[0] * row[1]; y[t] = v; }",
        lambda x, w: x[:, 0] * (w[0] * x[:, 1]) ** 2,
    ),
    "largest": (
        "if (on[t]) { v = -1; for (int k = 0; k < 16; ++k) { float p = row[k] * w[k]; if (p > v) v = p; } "
        "y[t] = v; }",
        lambda x, w: (x * w).max(1),
    ),
    "factor from the index": (
        "if (on[t]) y[t] = w[0] * (1.0f / (t - 1)) + row[0];",
        lambda x, w: w[0] / (ROWS - 1) + x[:, 0],
    ),
}


def inputs():
    x, w = np.random.default_rng(0).uniform(0.2, 1, (2, N, 16)).astype(np.float32)
    x[ON == 0] = np.array([[np.nan], [np.inf], [-np.inf]])
    return x, w[0]


def assert_same(ours, theirs):
    for got, wanted in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


def gradients(function, *args):
    return jax.jit(jax.grad(lambda x, w: function(x, w).sum(), (0, 1)))(*args)


@pytest.mark.parametrize("name", GUARDED)
def test_a_row_that_is_switched_off_adds_nothing(name):
    body, reference = GUARDED[name]
    ours = gradients(function_of(body), *inputs())
    assert all(np.isfinite(part).all() for part in ours)
    assert_same(ours, gradients(lambda x, w: reference(x[ROWS], w), *inputs()))


@pytest.mark.parametrize(
    "transform",
    [
        jax.hessian,
        lambda f: jax.jacrev(jax.grad(f)),
        lambda f: lambda w: jax.vmap(jax.grad(f))(jnp.stack([w, -w])),
        lambda f: jax.grad(lambda w: jax.vmap(f)(jnp.stack([w, -w])).sum()),
    ],
)
def test_nor_to_higher_or_batched_derivatives_of_a_product(transform):
    (x, w), ours = inputs(), function_of(GUARDED["early return"][0])
    assert_same(
        *[
            jax.jit(transform(f))(w)
            for f in (lambda w: ours(x, w).sum(), lambda w: jnp.tanh(x[ROWS] @ w).sum())
        ]
    )


def test_an_infinity_in_an_active_row_shows_beside_a_nan_in_an_inactive_one():
    x, w = inputs()
    x[0, :4], x[2, 3] = (np.inf, -np.inf, np.nan, np.inf), -np.inf
    ours = gradients(function_of(GUARDED["dot product"][0]), x, w)
    assert_same(ours, gradients(lambda x, w: x[ROWS] @ w, x, w))


def test_a_masked_matrix_product_leaves_out_single_pairs():
    source = """__global__ void k(float* y, const float* q, const float* keys) {
        int i = threadIdx.y, j = threadIdx.x; if (j > i) return;
        float v = 0; for (int k = 0; k < 16; ++k) v += q[16 * i + k] * keys[16 * j + k]; y[8 * i + j] = v; }"""
    scores, keys = kl.compile(source).launch(1, (N, N)).as_jax("y"), np.ones((N, 16), np.float32)
    keys[5] = np.nan
    gradient = jax.grad(lambda q: scores(jnp.zeros((N, N)), q, keys).sum())(jnp.ones((N, 16)))
    np.testing.assert_array_equal(gradient[:, 0], [1, 2, 3, 4, 5, *[np.nan] * 3])


SINGULAR = {
    "plain": "y[t] = expf(logf(row[0]));",
    "length": "y[t] = sqrtf(row[0] * row[0] + row[1] * row[1]);",
    "guarded": "if (on[t]) y[t] = expf(logf(row[0]));",
    "guard on the value": "v = logf(row[0]); if (v < 9 * on[t] && on[t]) y[t] = expf(v);",
    "sum": "if (on[t]) for (int k = 0; k < 16; ++k) y[t] += expf(logf(row[k]));",
    "kept in shared memory": "if (on[t]) s[t] = logf(row[0]); __syncthreads(); if (on[t]) y[t] = expf(s[t]) + expf(s[0]);",
    "in a loop": "if (on[t]) { for (int k = 0; k < 16; ++k) v = v / 3 + expf(logf(row[k])); y[t] = v; }",
    "carried": "float u = 0; if (on[t]) { for (int k = 0; k < 16; ++k) { v = v / 3 + expf(u); "
    "u = u / 3 + logf(row[k]); } y[t] = v; }",
    "before a loop": "if (on[t]) { v = logf(row[0]); for (int k = 0; k < 16; ++k) v = v / 3 - 1; y[t] = expf(v); }",
    "scattered": "if (on[t]) atomicAdd(y + on[t], expf(logf(row[0])));",
}


@pytest.mark.parametrize("name", SINGULAR)
def test_zero_times_infinity_is_nan_in_an_active_lane(name):
    active = ON if "on[t]" in SINGULAR[name] else 1 + 0 * ON
    gradient = gradients(function_of(SINGULAR[name]), jnp.zeros((N, 16)), jnp.ones(16))[0]
    np.testing.assert_array_equal(gradient[:, 0], np.where(active, np.nan, 0))


def test_a_row_that_the_loss_ignores_is_still_active():
    x, w = inputs()
    ours = function_of(GUARDED["dot product"][0].replace("on[t]", "true"))
    assert np.isnan(gradients(lambda x, w: ours(x, w)[ROWS], x, w)[1]).all()


@pytest.mark.parametrize("name", ["dot product", "recurrence", "largest"])
def test_a_replicated_weight_has_its_gradient_under_shard_map(name):
    function, (x, w) = function_of(GUARDED[name][0]), inputs()
    mesh, rows = jax.make_mesh((1,), ("rows",), (jax.sharding.AxisType.Auto,)), jax.P("rows")
    sharded = jax.shard_map(function, mesh=mesh, in_specs=(rows, jax.P(), rows), out_specs=rows)
    assert_same(gradients(lambda x, w: sharded(x, w, ON), x, w), gradients(function, x, w))


def test_every_intrinsic_has_the_slope_of_its_values():
    type = Type.F32
    names = [
        name
        for name, entry in INTRINSICS.items()
        if type in entry.accepts
        and not entry.predicate
        and name not in ("select", "cast", "bitcast", "logb")
        and entry not in (*BESSEL, *DIRECTED)
    ]
    points = np.array([[0.3125, -0.6875, 1.625, -2.375], [0.875, 1.125, 3, 2], [1.5, -1, 0.25, 2]])
    program = applying_each(names, type)

    def results(operands):
        arrays = [*operands, *[jnp.zeros(4, type.dtype)] * len(names)]
        return jnp.stack(list(raised.apply(program, Geometry((4, 1, 1), (1, 1, 1)), arrays, ()).values()))

    with np.errstate(all="ignore"):
        jacobian = jax.jit(jax.jacfwd(results))(points.astype(type.dtype))
        reverse = jax.jit(jax.grad(lambda p: results(p).sum()))(points.astype(type.dtype))
        np.testing.assert_allclose(reverse[2], 1)
        for name, slopes in zip(names, np.asarray(jacobian, np.float64), strict=True):
            arity = INTRINSICS[name].arity
            for position in range(1 if name in ("ldexp", "nextafter") else arity):
                step = 1e-6 * np.eye(3)[position][:, None]
                up, down = (evaluate(name, list(points + s)[:arity], Type.F64) for s in (step, -step))
                known = np.isfinite(up - down) & ((points[0] > 0) | (name != "pow"))
                np.testing.assert_allclose(
                    slopes[:, position].diagonal()[known],
                    ((up - down) / 2e-6)[known],
                    rtol=1e-4,
                    atol=1e-5,
                    err_msg=name,
                )


def test_the_slope_through_a_bessel_function_and_directed_rounding():
    body = "y[i] = cuda.libdevice.dmul_rd(cuda.libdevice.j0(x[i]), 3)"
    launch = kl.compile(f"def k(y, x):\n    i = cuda.grid(1)\n    {body}\n")[1, 4]
    x, function = np.array([0.5, -2, 11, 30]), launch.as_jax("y")
    with enable_x64(True):
        slopes = jax.jit(jax.grad(lambda x: function(jnp.zeros(4), x).sum()))(x)
    np.testing.assert_allclose(slopes, -3 * scipy.special.j1(x), rtol=1e-12)


def applying_each(names, type):
    """A kernel of three operands, and then an array for the result of each intrinsic."""
    b = Builder("intrinsics", Span(Source("test", ""), 1))
    buffers = [b.buffer(f"a{n}", Space.GLOBAL, type.dtype, (None,)) for n in range(3 + len(names))]
    at = (Subscript(b.cast(b.coordinate("block", 0), Type.I64), None, b.constant(1, Type.I64)),)
    places = [Address(b.reference(buffer), b.constant(0, Type.I64), type.size, at) for buffer in buffers]
    operands = [b.load(place, type)[0] for place in places[:3]]
    for name, place in zip(names, places[3:], strict=True):
        b.store(place, [b.apply(name, *operands[: INTRINSICS[name].arity])])
    return b.finish([ArrayParam(buffer.name, buffer) for buffer in buffers])


@pytest.mark.parametrize(
    ("source", "slope"),
    [
        ("import math\ndef k(y, x):\n    y[0] = math.gamma(x[0])\n", 0.93473452),
        ("__global__ void k(float* y, const float* x) { *y = tgammaf(*x); }", 0.93473452),
        ("__global__ void k(float* y, const float* x) { *y = nextafterf(*x, 2 * *x); }", 1),
    ],
)
def test_functions_whose_code_jax_cannot_differentiate(source, slope):
    function = kl.compile(source)[1, 1].as_jax("y")
    assert jax.grad(lambda x: function(x, x)[0])(jnp.array([2.5]))[0] == pytest.approx(slope, rel=1e-4)
