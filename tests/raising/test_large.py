"""The forms that only a large launch takes, on small ones: that they are taken, and their values."""

import jax
import numpy as np
import pytest

from kraise_lab import raising
from kraise_lab.backends.raised.problems import problem_for
from kraise_lab.raising import printer
from tests.differential.sizes import as_if_large
from tests.raising.helpers import GENERAL, assert_agrees_with_simulator, operations
from tests.raising.test_carried import assert_same_bits, launch_of
from tests.raising.test_samples import workload_launch


@pytest.fixture(autouse=True)
def large():
    with as_if_large():
        yield


def numbers(*shape, high=9, dtype=np.float32):
    return np.random.default_rng(0).integers(0, high, shape).astype(dtype)


def schedule_of(launch, args):
    bound = launch.bind(*args)
    function = raising.raise_kernel(problem_for(bound.program, bound.geometry, bound.values, ()))
    return str(printer.listing(raising.scheduled(function)))


LOOPS = {
    "variables": "int v = x[i], n = 0; while (v > 1) { v = v % 2 ? 3 * v + 1 : v / 2; n++; } y[i] = n;",
    "shared count": "int v = x[i], k; for (k = 0; k < 20; k++) { v = v * 7 % 61 + k; if (v % 9 < 1) break; }"
    "y[i] = 100 * k + v;",
    "atomics": "for (int v = x[i]; v > 1; v = v % 2 ? 3 * v + 1 : v / 2) atomicAdd(y + v % 96, 1);",
    "stack": "int s[20], top = 1, n = 0; s[0] = x[i];"
    "while (top) { int v = s[--top]; n += v; if (v > 3) { s[top++] = v / 2; s[top++] = v / 3; } } y[i] = n;",
    "few enter": "if (i % 7 == 3) { int v = x[i]; while (v > 2) v = v * 2 / 3; y[i] = v; }",
}


@pytest.mark.parametrize("body", LOOPS.values(), ids=LOOPS)
def test_the_last_threads_of_a_loop_finish_by_themselves(body):
    launch = launch_of("int* y, int* x", body, grid=3)
    args = [np.zeros(96, np.int32), numbers(96, high=40, dtype=np.int32)]
    assert any("last few threads" in rule.name for rule in launch.raised(*args).rules)
    assert_same_bits(launch, args)
    assert_same_bits(launch, [args[0], np.full(96, 27, np.int32)])


def test_a_tangent_follows_a_thread_into_the_second_loop():
    launch = launch_of("float* y, float* x", "float v = x[i]; while (v < 100) v *= 2; y[i] = v;", grid=2)
    x = numbers(64, high=99) + 1
    y, slope = jax.jvp(lambda x: launch.as_jax("y")(x * 0, x), [x], [np.ones_like(x)])
    np.testing.assert_array_equal(y, x * 2 ** np.ceil(np.log2(100 / x)))
    np.testing.assert_array_equal(slope, np.asarray(y) / x)


BORDERS = {
    "clamped": "min(max({}, 0), 23)",
    "wrapped": "({} + 24) % 24",
    "mirrored": "23 - abs(23 - abs({}))",
}


def stencil(*borders):
    def at(border, down, across):
        return f"x[24 * ({border.format(f'row + {down}')}) + {border.format(f'column + {across}')}]"

    shifts = [(-1, 0), (0, 2), (1, -1), (-1, 1), (0, 0)]
    taps = [f"{n + 1} * {at(borders[n % len(borders)], *shift)}" for n, shift in enumerate(shifts)]
    return launch_of(
        "float* y, float* x", f"int row = blockIdx.x, column = t; y[i] = {' + '.join(taps)};", 24, 24
    )


@pytest.mark.parametrize("border", BORDERS.values(), ids=BORDERS)
def test_neighbours_across_a_border_share_one_apron(border):
    launch, args = stencil(border), [np.zeros(576, np.float32), numbers(576)]
    assert schedule_of(launch, args).count("x[") == 1
    assert_same_bits(launch, args)
    slope = jax.grad(lambda x: (launch.as_jax("y")(args[0], x) * args[1]).sum())(args[1])
    assert slope @ args[1] == launch.replay(*args)[0] @ args[1]


def test_neighbours_that_cross_a_border_in_different_ways_do_not():
    launch, args = stencil(BORDERS["clamped"], BORDERS["wrapped"]), [np.zeros(576, np.float32), numbers(576)]
    assert "apron" not in schedule_of(launch, args)
    assert_same_bits(launch, args)


TWO_STENCILS = """__shared__ float first[34];
    for (int k = t; k < 34; k += 32) {{
        int at = 32 * blockIdx.x + k;
        first[k] = sqrtf(x[at] * x[at] + x[at + 2] * x[at + 2]) + {};
    }}
    __syncthreads();
    y[i] = first[t] - first[t + 1] * first[t + 2];"""


@pytest.mark.parametrize(("term", "is_one_array"), [("at", True), ("k", False), ("blockIdx.x", False)])
def test_tiles_are_one_array_if_their_halos_agree(term, is_one_array):
    launch, args = launch_of("float* y, float* x", TWO_STENCILS.format(term), 3), [numbers(96), numbers(100)]
    assert ("# i < 98" in launch.code("tensor", *args)) == is_one_array
    assert_agrees_with_simulator(launch, args)


def test_each_trip_of_a_short_loop_stores_its_own_stretch_of_the_rows():
    launch, args = workload_launch("later.bignum_add", "CUDA")
    assert any("each case" in rule.name for rule in launch.raised(*args).rules)
    assert_agrees_with_simulator(launch, args)


def test_a_small_sum_of_integers_keeps_its_sign_under_a_wrap():
    body = "unsigned s = 0; for (int k = 0; k < 40; k++) s += x[40 * i + k] - 9; y[i] = s / 3;"
    launch = launch_of("unsigned* y, signed char* x", body)
    assert_same_bits(launch, [np.zeros(32, np.uint32), numbers(1280, dtype=np.int8)])


def test_a_bank_of_filters_over_few_channels_is_one_product_that_keeps_an_infinity_in_its_place():
    launch = launch_of(
        "float* y, float* x, float* w",
        """float s = 0;
        for (int k = 0; k < 2; k++)
            for (int a = -1; a < 2; a++)
                if (t + a >= 0 && t + a < 32) s += x[32 * k + t + a] * w[6 * blockIdx.x + 3 * k + a + 1];
        y[i] = s;""",
        grid=4,
    )
    args = [np.zeros(128, np.float32), numbers(64) + 1, numbers(24)]
    assert schedule_of(launch, args).count("sum(") == 1
    args[2][0] = np.inf
    assert_same_bits(launch, args)


INSERTIONS = {
    "test": "if (d < best[3]) { int k = 3; for (; k > 0 && best[k - 1] > d; k--) best[k] = best[k - 1];"
    "best[k] = d; }",
    "break": "if (d < best[3]) { int k = 3; for (; k > 0; k--) { if (best[k - 1] <= d) break;"
    "best[k] = best[k - 1]; } best[k] = d; }",
    "search": "for (int k = 0; k < 4; k++) if (d < best[k]) {"
    "for (int m = 3; m > k; m--) best[m] = best[m - 1]; best[k] = d; break; }",
}


@pytest.mark.parametrize("insertion", INSERTIONS.values(), ids=INSERTIONS)
def test_an_insertion_into_a_short_local_array_needs_no_inner_loop(insertion):
    launch = launch_of(
        "float* y, float* x",
        f"""float best[4] = {{99, 99, 99, 99}};
        for (int p = 0; p < 30; p++) {{ float d = x[32 * p + t]; {insertion} }}
        for (int k = 0; k < 4; k++) y[32 * k + t] = best[k];""",
    )
    y, x = np.zeros((4, 32), np.float32), numbers(30, 32, high=90)
    assert [name for name in operations(launch, [y, x]) if name in GENERAL] == ["while"]
    launch(y, x)
    np.testing.assert_array_equal(y, np.sort(x, 0)[:4])


def test_a_thread_sorts_a_short_local_array_with_no_loop():
    launch = launch_of(
        "float* y, float* x",
        """float w[6];
        for (int k = 0; k < 6; k++) w[k] = x[32 * k + t];
        for (int a = 1; a < 6; a++) {
            float v = w[a];
            int k = a - 1;
            for (; k >= 0 && w[k] > v; k--) w[k + 1] = w[k];
            w[k + 1] = v;
        }
        for (int k = 0; k < 6; k++) y[32 * k + t] = w[k];""",
    )
    y, x = np.zeros((6, 32), np.float32), numbers(6, 32)
    assert GENERAL.isdisjoint(operations(launch, [y, x]))
    launch(y, x)
    np.testing.assert_array_equal(y, np.sort(x, 0))


def test_a_fence_is_no_loop_and_passes_on_batches_and_derivatives():
    body = "float v = expf(x[i]) / (2 + sinf(x[i])) + cosf(x[i]); y[i] = v * 2; z[i] = v * v;"
    launch, x = launch_of("float* y, float* z, float* x", body), numbers(3, 32) / 4
    names = operations(launch, list(x.copy()))
    assert "while" not in names
    assert ("case" if jax.default_backend() == "cpu" else "optimization_barrier") in names

    def plain(x):
        return ((jax.numpy.exp(x) / (2 + jax.numpy.sin(x)) + jax.numpy.cos(x)) ** 2).sum()

    slopes = jax.vmap(jax.grad(lambda x: launch.as_jax("z")(x, x, x).sum()))(x)
    np.testing.assert_allclose(slopes, jax.vmap(jax.grad(plain))(x), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        "median_filter",
        "nbody",
        "gated_recurrence",
        "smith_waterman",
        "later.stereo_match",
        "later.hash_join",
        "later.harris_corners",
    ],
)
def test_a_workload_agrees_with_the_simulator(name):
    assert_agrees_with_simulator(*workload_launch(name, "CUDA"))


LONG_IF_WRITTEN_OUT = {
    "a sort": "for (int a = 1; a < 24; a++) { int v = w[a], k = a;"
    "for (; k > 0 && w[k - 1] > v; k--) w[k] = w[k - 1]; w[k] = v; }",
    "one index for all threads": "for (int k = 0; k < 12; k++) w[x[k]] += x[32 * k + t];",
    "two places far apart": "w[x[t] > 4 ? 0 : 23] += 1; w[x[t] > 5 ? 22 : 1] += w[x[t] > 6 ? 2 : 23];",
}


@pytest.mark.parametrize("body", LONG_IF_WRITTEN_OUT.values(), ids=LONG_IF_WRITTEN_OUT)
def test_an_index_from_data_does_not_multiply_the_code_by_the_length_of_a_local_array(body):
    launch = launch_of(
        "int* y, int* x",
        f"""int w[24];
        for (int k = 0; k < 24; k++) w[k] = x[32 * k + t];
        {body}
        for (int k = 0; k < 24; k++) y[32 * k + t] = w[k];""",
    )
    args = [np.zeros((24, 32), np.int32), numbers(24, 32, dtype=np.int32)]
    assert operations(launch, args).count("select") < 60
    assert_same_bits(launch, args)
