"""Loops and stages that hand values on: what they raise to, and their values at the edges."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kraise_lab as kl
from tests.raising.helpers import GENERAL, assert_agrees_with_simulator, copies, operations
from tests.raising.test_samples import workload_launch

AWKWARD = np.array([np.nan, 0.0, -0.0, np.inf, -np.inf, 1, 1, -1], np.float32)


def launch_of(parameters, body, grid=1, block=32):
    source = (
        f"__global__ void k({parameters}) {{ int t = threadIdx.x, i = blockIdx.x * blockDim.x + t; {body} }}"
    )
    return kl.compile(source).launch(grid=grid, block=block, backend="xla", check=False)


def assert_same_bits(launch, args):
    expected, actual = launch.replay(*args), copies(args)
    launch(*actual)
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))


@pytest.mark.parametrize(
    ("name", "shows", "lacks"),
    [
        ("stencil_3d", "u[", ("for ", " if ")),
        ("tree_scan", "running_sum", ("for ", "temp")),
        ("attention_backward", "sum(p if", ("for ", "window")),
        ("attention_forward", " < 32:", ("while ", "keys")),
        ("kmeans_assign", "max(", ("for ",)),
        ("spmv_thread", "running_sum", ("any(",)),
        ("bfs_level", "running_sum", ("any(", "piece")),
        ("fft", "row", ("for ",)),
        ("chacha", "x_15'[", ("x'[i, j, ", "x'[i, 0")),
        ("ray_march", "while step < 96", ("i'[",)),
    ],
)
def test_what_a_workload_raises_to(name, shows, lacks):
    launch, args = workload_launch(name, "CUDA")
    program = launch.code("tensor", *args)
    assert shows in program
    assert not [text for text in lacks if text in program]


def test_a_ragged_loop_may_use_what_its_atomics_return():
    launch, args = workload_launch("bfs_level", "PYTHON")
    before, expected = args[0].copy(), launch.replay(*args)
    launch(*args)
    dist, queue, (count,) = args[:3]
    np.testing.assert_array_equal(dist, expected[0])
    assert sorted(queue[:count]) == np.flatnonzero(dist != before).tolist()


def triangular_product():
    body = "float s = 0; for (int k = blockIdx.x; k < 16; ++k) s += a[blockIdx.x * 16 + k] * b[k * 16 + t];"
    return launch_of("float* c, float* a, float* b", f"{body} c[i] = s;", 16, 16)


def test_a_triangle_is_a_matrix_product_that_ignores_what_lies_outside_it():
    c, a, b = np.random.default_rng(0).integers(-3, 4, (3, 16, 16)).astype(np.float32)
    launch = triangular_product()
    assert "dot_general" in operations(launch, [c, a, b])
    assert_same_bits(launch, [c, a, b])
    a[9, 2] = a[3, 5] = b[4, 1] = np.inf
    b[2, 7], b[5, 3], b[5, 4] = np.nan, -np.inf, np.inf
    assert_same_bits(launch, [c, a, b])


def test_nor_do_its_derivatives_see_outside_the_triangle():
    c, a, b, weights = np.random.default_rng(0).integers(1, 4, (4, 16, 16)).astype(np.float32)
    product = triangular_product().as_jax("c")
    expected = jax.vjp(lambda a, b: jnp.triu(a) @ b, a, b)[1](weights)
    a[9, 2] = np.nan
    weights[15, 0] = np.inf  # The last row uses only the last row of b.
    da, db = jax.vjp(lambda a, b: product(c, a, b), a, b)[1](weights)
    np.testing.assert_array_equal(da[:15], expected[0][:15])
    np.testing.assert_array_equal(db[:15], expected[1][:15])
    assert not da[15, :15].any()
    assert db[15, 0] == da[15, 15] == np.inf


@pytest.mark.parametrize("test", [">", ">=", "<", "<="])
def test_an_argmax_keeps_its_ties_and_its_nans(test):
    body = f"""float best = x[4 * i]; int at = -1;
        for (int k = 1; k < 4; ++k) if (x[4 * i + k] {test} best) {{ best = x[4 * i + k]; at = k; }}
        y[i] = best; where[i] = at;"""
    x = AWKWARD[np.indices([8] * 4).reshape(4, -1).T].copy()
    args = [np.zeros(len(x), np.float32), np.zeros(len(x), np.int32), x]
    launch = launch_of("float* y, int* where, float* x", body, len(x) // 32)
    assert "so one reduction" in "".join(r.meaning for s in launch.raised(*args).steps for r in s.rewrites)
    assert_same_bits(launch, args)


def ragged_rows():
    counts = np.r_[0, 0, 20_000, np.arange(28) % 4, 0]
    starts = np.r_[0, np.cumsum(counts)].astype(np.int32)
    return starts, np.random.default_rng(0).integers(-3, 4, starts[-1]).astype(np.float32)


@pytest.mark.parametrize("step", ["s += x[e];", "s = fmaxf(s, x[e]);", "if (x[e] < s) s = x[e];"])
def test_ragged_rows_span_batches_and_may_be_empty(step):
    starts, x = ragged_rows()
    x[-40:] = AWKWARD[np.random.default_rng(0).integers(0, 5, 40)]
    launch = launch_of(
        "float* y, int* p, float* x",
        f"float s = -0.f; for (int e = p[i]; e < p[i + 1]; ++e) {step} y[i] = s;",
    )
    y = np.zeros(32, np.float32)
    assert "running_sum" in launch.code("tensor", y, starts, x)
    short = np.maximum(starts - 19_990, 0), x[19_990:]
    assert_same_bits(launch, [y, *short])
    if "+=" in step:
        launch(y, starts, x)
        assert y[2] == x[:20_000].sum()


def test_a_guarded_bound_leaves_a_loop_ragged_and_is_still_reported():
    body = "int r = rows[i]; float s = 0; for (int e = p[r]; e < p[r + 1]; ++e) s += x[e]; y[i] = s;"
    launch = launch_of("float* y, int* rows, int* p, float* x", body, block=2).replace(check=True)
    y, starts, x = np.zeros(2, np.float32), np.array([0, 3, 4], np.int32), np.arange(4, dtype=np.float32)
    function, rows = jax.jit(lambda rows: launch.as_jax("y")(y, rows, starts, x)), np.array([1, 0], np.int32)
    assert "cumsum" in function.lower(rows).as_text()
    assert function(rows).tolist() == [3, 3]
    with pytest.raises(Exception, match=r"p\[r \+ 1\]"):
        function(rows + 1).block_until_ready()


def test_a_ragged_sum_has_derivatives():
    starts, x = ragged_rows()
    starts, x = np.maximum(starts - 19_990, 0), x[19_990:]
    body = "float s = 0; for (int e = p[i]; e < p[i + 1]; ++e) s += x[e] * x[e]; y[i] = s;"
    launch, y = launch_of("float* y, int* p, float* x", body), np.zeros(32, np.float32)
    assert jax.jvp(lambda x: launch.as_jax("y")(y, starts, x).sum(), [x], [x])[1] == 2 * x @ x
    bounded = launch.as_jax("y", max_trips=10)
    np.testing.assert_array_equal(jax.grad(lambda x: bounded(y, starts, x).sum())(x), 2 * x)


def test_swaps_that_expect_one_value_go_in_order():
    launch = launch_of("int* old, int* x, int* at", "old[i] = atomicCAS(&x[at[i]], 3, i / 2);")
    old, x, at = (
        np.zeros(32, np.int32),
        np.array([3, 3, 5, 3], np.int32),
        np.arange(32, dtype=np.int32) // 6 % 3,
    )
    assert "while" not in operations(launch, [old, x, at])
    expected, memory = [], x.tolist()
    for thread, place in enumerate(at):
        expected.append(memory[place])
        memory[place] = thread // 2 if memory[place] == 3 else memory[place]
    launch(old, x, at)
    assert (old.tolist(), x.tolist()) == (expected, memory)


@pytest.mark.parametrize("side", ["k % 2", "side"])
def test_a_double_buffer_leaves_one_matrix_product(side):
    body = f"""__shared__ float s[2][32]; float sum = 0; int side = 0;
        s[0][t] = a[blockIdx.x * 512 + t]; __syncthreads();
        for (int k = 0; k < 16; ++k, side ^= 1) {{
            if (k < 15) s[1 - {side}][t] = a[blockIdx.x * 512 + 32 * k + 32 + t];
            for (int j = 0; j < 32; ++j) sum += s[{side}][j] * b[(32 * k + j) * 32 + t];
            __syncthreads();
        }}
        c[i] = sum;"""
    launch, rng = launch_of("float* c, float* a, float* b", body, 3), np.random.default_rng(0)
    args = [rng.integers(-3, 4, size).astype(np.float32) for size in (96, 3 * 512, 512 * 32)]
    found = operations(launch, args)
    assert found.count("dot_general") == 1
    assert not GENERAL.intersection(found)
    assert_agrees_with_simulator(launch, args)


def test_a_break_on_an_index_leaves_a_reduction():
    body = "float s = 0; int k = 0; while (true) { if (k > t) break; s += x[k] * x[32 + t]; k += 2; } y[i] = s + k;"
    launch, args = (
        launch_of("float* y, float* x", body),
        [np.zeros(32, np.float32), np.arange(64, dtype=np.float32)],
    )
    assert "while" not in operations(launch, args)
    assert_agrees_with_simulator(launch, args)


@pytest.mark.parametrize(
    "loop",
    [
        "for (int k = t; k < 32; ++k) { s += x[k]; if (k >= 20) break; }",
        "for (int k = 0; k < t || k > t + 3; ++k) { s += x[k]; if (k > t + 3) break; }",
    ],
)
def test_a_thread_makes_the_trip_that_it_breaks_on_and_no_later_one(loop):
    launch = launch_of("float* y, float* x", f"float s = 0; {loop} y[i] = s;")
    assert_same_bits(launch, [np.zeros(32, np.float32), np.arange(64, dtype=np.float32)])


ROUNDS = {
    "cipher": "{0} += ({1} << 4 ^ {1} >> 5) + ({2} & ~{3}) + {4}u * 40503u * 40503u; {3} ^= {0} + x[{4}];",
    "stages": "s[t] = {0}; __syncthreads(); if (t < {4}) {1} += s[(t + {4}) % 32] * 3 + {2}; __syncthreads();",
}


@pytest.mark.parametrize("kind", ROUNDS)
@pytest.mark.parametrize("odd_one", [None, 30])
def test_rounds_that_are_written_out_are_rolled_up(kind, odd_one):
    names = "abcdabcd"
    rounds = [ROUNDS[kind].format(*names[-n % 4 :][:4], 7 if n == odd_one else n) for n in range(180)]
    start = "__shared__ unsigned s[32]; unsigned a = x[t], b = t, c = 5, d = x[i + 1];"
    launch = launch_of("unsigned* y, unsigned* x", "\n".join([start, *rounds, "y[i] = a + 3 * b ^ c - d;"]))
    args = [np.zeros(32, np.uint32), np.random.default_rng(0).integers(0, 1 << 32, 180, np.uint32)]
    raised = launch.raised(*args)
    assert "for step < " in str(raised)
    assert "rolled up" in raised.notes[50]
    assert_agrees_with_simulator(launch, args)


def test_a_product_keeps_its_order_and_so_does_not_overflow():
    launch = launch_of("float* y, float* x", "float p = 1; for (int k = 0; k < 70; ++k) p *= x[k]; y[i] = p;")
    assert_same_bits(launch, [np.zeros(32, np.float32), np.tile(np.array([1e30, 1e-30], np.float32), 35)])


def test_a_network_has_the_value_and_the_derivative_of_what_it_computes():
    body = """__shared__ float s[256]; int at = 256 * blockIdx.x + t; s[t] = x[at]; s[t + 128] = x[at + 128];
        for (int h = 1; h < 256; h *= 2) {
            __syncthreads();
            int low = t / h * 2 * h + t % h; float a = s[low], b = s[low + h];
            s[low] = a + b; s[low + h] = a - b;
        }
        __syncthreads(); y[at] = s[t]; y[at + 128] = s[t + 128];"""
    launch = launch_of("float* y, float* x", body, 3, 128)
    y, x, weights = np.random.default_rng(0).integers(-3, 4, (3, 3, 256)).astype(np.float32)
    assert any("network" in rule.name for rule in launch.raised(y, x).rules)
    signs = (-1.0) ** np.bitwise_count(np.arange(256)[:, None] & np.arange(256))
    result, pull_back = jax.vjp(lambda x: launch.as_jax("y")(y, x), x)
    np.testing.assert_array_equal(result, x @ signs)
    np.testing.assert_array_equal(pull_back(weights)[0], weights @ signs)
