"""Kernels that depend on the order of threads, on odd memory, or on run-time values."""

import _thread
import threading

import jax
import numpy as np
import pytest

import kraise_lab as kl
from tests.raising.helpers import assert_agrees_with_simulator, assert_close, copies, operations

PRELUDE = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n"


def cuda_launch(body, grid=3, block=40, **settings):
    source = f"""{PRELUDE}__global__ void k(int* y, int* z, const int* x, float* f) {{
        int t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t;
        {body}
    }}"""
    return kl.compile(source).launch(grid=grid, block=block, backend="xla", **settings)


def arguments(size=128):
    rng = np.random.default_rng(0)
    return [
        np.zeros(size, np.int32),
        np.zeros(size, np.int32),
        rng.integers(0, 20, size, np.int32),
        rng.random(size, np.float32),
    ]


DETERMINATE = {
    "a flag from a later block": """
        if (t == 0 && b == 2) { y[0] = 7; __threadfence(); atomicExch(z, 1); }
        if (t == 0 && b == 0) { while (!atomicAdd(z, 0)) {} __threadfence(); y[1] = y[0] + 1; }""",
    "a chain through all blocks": """
        if (t == 0) {
            while (atomicAdd(z, 0) != 2 - b) {}
            __threadfence(); y[b] = y[b + 1] * 3 + x[b]; __threadfence(); atomicAdd(z, 1);
        }""",
    "a ticket lock": """
        int ticket = atomicAdd(z, 1);
        while (*(volatile int*)(z + 1) != ticket) {}
        __threadfence(); y[x[i]] += t; __threadfence(); atomicAdd(z + 1, 1);""",
    "compare and swap": """
        int seen = 0, before;
        do { before = seen; seen = atomicCAS(y + t % 2, before, before + x[i]); } while (seen != before);""",
    "a grid sync in a loop": """
        y[i] = x[i];
        for (int step = 0; step < x[0] % 3 + 2; ++step) {
            cg::this_grid().sync(); int v = y[(i + 41) % 120]; cg::this_grid().sync(); y[i] += v;
        }""",
    "grid syncs in different branches": """
        y[i] = x[i];
        if (b == 1) { cg::this_grid().sync(); z[i] = y[119 - i]; }
        else { y[i] += 5; cg::this_grid().sync(); }""",
    "syncwarp from both arms": """
        __shared__ int s[40];
        if (t & 1) { s[t] = x[i]; __syncwarp(); y[i] = s[t ^ 1]; }
        else { s[t] = -x[i]; __syncwarp(); z[i] = s[t ^ 1]; }""",
    "shuffles from both arms": """
        if (t < 32) { if (t & 1) y[i] = __shfl_xor_sync(~0u, x[i], 1); else z[i] = __shfl_xor_sync(~0u, -x[i], 1); }""",
    "votes and matches": """
        unsigned all = t < 32 ? ~0u : 0xffu, odd = __ballot_sync(all, x[i] & 1);
        if (x[i] & 1) y[i] = __match_any_sync(odd, x[i]) ^ __reduce_max_sync(odd, x[i]);
        z[i] = __syncthreads_count(x[i] > 9) + 100 * __all_sync(all, x[i] < 19) + 1000 * __any_sync(all, !x[i]);""",
    "bitwise and wrapping atomics": """
        atomicOr(y + x[i], 1 << t % 31); atomicXor(z + x[i] % 3, i); atomicInc((unsigned*)z + 5, 16u);""",
    "bytes of a word": """
        __shared__ int s[40];
        s[t] = x[i] * 0x01020304; __syncthreads();
        y[i] = ((unsigned char*)s)[159 - 3 * t] + ((short*)s)[t];
        ((unsigned char*)z)[4 * i + t % 4] = x[i];""",
    "a choice of pointers": "int* p = x[i] & 1 ? y : z; p[i] = 1; (p == y ? z : y)[i] = 2;",
    "a sorted local array": """
        float a[6];
        for (int k = 0; k < 6; ++k) { int j = k; for (; j && a[j - 1] > x[i + k]; --j) a[j] = a[j - 1]; a[j] = x[i + k]; }
        f[i] = a[2] + 100 * a[5];""",
    "a bitonic network": """
        __shared__ int s[32];
        if (t < 32) s[t] = x[i];
        for (int k = 2; k <= 32; k *= 2) for (int j = k / 2; j; j /= 2) {
            __syncthreads();
            int o = t ^ j;
            if (t < 32 && o > t && (s[t] > s[o]) == !(t & k)) { int v = s[t]; s[t] = s[o]; s[o] = v; }
        }
        __syncthreads();
        if (t < 32) y[i] = s[t];""",
    "one sum stored by every thread": "int v = y[b]; __syncthreads(); y[b] = v + 3;",
    "rounding by a large constant": "y[i] = 16 * ((f[i] * 9 + 12582912.f) - 12582912.f);",
    "a cancelling update": "f[i] = 1e8f; __syncthreads(); f[i] = (f[i] - 1e8f * (x[i] >= 0)) + x[i];",
    "a narrow wrap under an or": "y[i] = (unsigned short)(x[i + 1] - x[i]) | (unsigned char)x[i + 4];",
    "an empty sum with an infinite factor": """
        float v = 0, inverse = 1.f / (x[b] % 2);
        for (int k = 0; k < 20; ++k) if (k < x[b] % 2) v += f[20 * b + k] * f[t + 40 * (k % 2)] * inverse;
        y[i] = isnan(v);""",
    "a sum of small differences": """
        float v = 0;
        for (int k = 0; k < 128; ++k) v += (x[k] + 4194304.f) * (b + 1) + -4194304.f * (b + 1);
        y[i] = v;""",
    "a median by compare and exchange": """
        float v[9];
        for (int k = 0; k < 9; ++k) v[k] = x[i + k];
        for (int a = 0; a < 9; ++a) for (int c = 0; c < 8 - a; ++c)
            if (v[c] > v[c + 1]) { float w = v[c]; v[c] = v[c + 1]; v[c + 1] = w; }
        y[i] = v[4];""",
    "overflows that algebra would remove": """
        float v = 9.f * x[i], u = 1e19f * x[i];
        y[i] = isinf(logf(expf(v))) + 2 * isinf(sqrtf(u * u)) + 4 * isnan(expf(v) / expf(v + 1));""",
    "exact quotients": "y[i] = (int)((float)(7 * x[i] * i) / 7.f); z[i] = (int)log2f((float)(1 << x[i]));",
}


@pytest.mark.parametrize("name", DETERMINATE)
def test_agrees_with_the_simulator(name):
    assert_agrees_with_simulator(cuda_launch(DETERMINATE[name]), arguments())


@pytest.mark.parametrize("slot", ["z", "z + x[i] % 2"])
def test_returned_values_of_atomics_take_a_legal_order(slot):
    y, z, x, f = arguments()
    cuda_launch(f"y[i] = x[i] > 4 ? atomicAdd({slot}, 2) : -1;")(y, z, x, f)
    for counter, total in enumerate(z[:2]):
        chosen = (x[:120] > 4) & ((x[:120] % 2 if "x" in slot else 0) == counter)
        assert sorted(y[:120][chosen]) == list(range(0, total, 2))


def test_extremes_pass_over_nan_as_the_kernel_does():
    body = """
        float top = -INFINITY, compared = f[i], some = NAN;
        for (int k = 0; k < 600; ++k) { top = fmaxf(top, f[i + k]); some = fminf(some, f[i + k]); }
        for (int k = 0; k < 600; ++k) if (f[i + k] > compared) compared = f[i + k];
        y[i] = __float_as_int(top); z[i] = isnan(compared) + 2 * isnan(some);"""
    args = arguments(1024)
    args[3][::7] = args[3][60:700] = np.nan
    assert_agrees_with_simulator(cuda_launch(body), args)


def test_a_skipped_term_does_not_meet_an_infinite_weight():
    args = arguments()
    args[3][:3] = np.inf, 1, 2
    body = "float v = 0; for (int k = 0; k < 3; ++k) if (i + k > 0) v += f[k] * (x[i + k - 1] + 1); y[i] = isfinite(v);"
    assert_agrees_with_simulator(cuda_launch(body), args)


SHIFT = "def shift(y, x):\n    i = cuda.grid(1)\n    v = x[i]\n    cuda.syncthreads()\n    y[i] = v + 1\n"


@pytest.mark.parametrize(
    "views",
    [lambda a: (a[1:9], a[:8]), lambda a: (a[:16:2], a[7::-1]), lambda a: (a.view(np.uint8)[3:11], a[:8])],
)
def test_aliased_arguments(views):
    launch = kl.compile("from numba import cuda\n@cuda.jit\n" + SHIFT).launch(grid=1, block=8, backend="xla")
    ours, theirs = np.arange(16, dtype=np.int32), np.arange(16, dtype=np.int32)
    launch(*views(ours))
    y, x = views(theirs)
    y[:] = x.copy() + 1
    np.testing.assert_array_equal(ours, theirs)


def test_an_unchecked_access_out_of_bounds_touches_no_other_memory():
    y, z, x, f = (array[64:192] for array in arguments(256))
    cuda_launch("y[i * x[i] - 500] = x[i * i]; z[i + 100] = x[i - 90];", check=False)(y, z, x, f)
    assert not any(array.base[:64].any() or array.base[192:].any() for array in (y, z))


def test_a_failed_assertion_names_its_line_and_changes_nothing():
    args = arguments()
    before = copies(args)
    with pytest.raises(kl.BackendError, match=r"assert\(x\[i\] < 19\)"):
        cuda_launch("y[i] = 1; assert(x[i] < 19);", check=False)(*args)
    assert_close(args, before)


@pytest.mark.parametrize("grid", [1, 2000])
def test_an_endless_loop_stops_on_an_interrupt(grid):
    launch = cuda_launch(
        "int v = x[i % 128]; while (v != -1) v = (v + 2) & 255; if (!b) y[i] = v;", grid, check=False
    )
    args = arguments()
    launch.precompile(*args)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        launch(*args)
    assert not args[0].any()
    cuda_launch("y[i] = 1;")(*args)
    assert args[0][:120].all()


@pytest.mark.parametrize(
    ("trip", "copies_made"),
    [("v /= 2;", 4), ("v = x[v] % v;", 1), ("v /= 2; z[119 - i] += v;", 1)],
    ids=["arithmetic", "gather", "store"],
)
def test_only_cheap_trips_are_run_several_to_a_test(trip, copies_made):
    launch = cuda_launch(f"int v = x[i]; float u = 1; while (v > 0) {{ {trip} u = sinf(u); }} f[i] = u;")
    assert operations(launch, arguments()).count("sine") == copies_made
    assert_agrees_with_simulator(launch, arguments())


ALL_PAIRS = {
    "sum": "float v = 0; for (int k = 0; k < 100000; ++k) v += expf(-fabsf(f[k] - f[i])); y[i] = v;",
    "scatter": "for (int k = 0; k < 100000; ++k) atomicAdd(y + (int)fabsf(f[k] - f[i]), 1);",
    "prefix": "float v = 0, u = 0; for (int k = 0; k < 100000; ++k) { v += f[k] * f[i]; u += sinf(v); } y[i] = u;",
    "window": "float v = 0; for (int k = 0; k < 100000; ++k) v += f[k] * f[(i + k) % 100000]; y[i] = v;",
}


@pytest.mark.parametrize("name", ALL_PAIRS)
def test_memory_does_not_grow_with_threads_times_trips(name):
    function = cuda_launch(ALL_PAIRS[name], 1000, 100, check=False).as_jax("y")
    compiled = jax.jit(function).lower(*arguments(100_000)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 100e6


def test_sums_in_chunks_are_right():
    body = """
        float near = 0, top = 0;
        for (int k = 0; k < 2501; ++k) { near += fabsf(f[k] - f[i]); top = fmaxf(top, f[k] * f[i]); }
        for (int k = 0; k < 301; ++k) near += f[k] * f[i + k];
        y[i] = near * 16; z[i] = top * 4096;"""
    launch, args = cuda_launch(body, 20, 100, check=False), arguments(2600)
    assert operations(launch, args).count("while") >= 2
    y, z, _, f = args
    launch(*args)
    near = np.abs(f[:2000, None] - f[:2501]).sum(axis=1) + np.correlate(f, f[:301])[:2000]
    np.testing.assert_allclose(y[:2000], near * 16, atol=1.1)
    np.testing.assert_allclose(z[:2000], f[:2501].max() * f[:2000] * 4096, atol=1.1)


@pytest.mark.parametrize(
    "setting", [jax.disable_jit, lambda: jax.debug_nans(True), lambda: jax.transfer_guard("disallow")]
)
def test_the_users_jax_settings_do_not_change_a_launch(setting):
    args = arguments()
    with setting():
        cuda_launch("f[i] = logf(-1.f - f[i]);")(*args)
    assert np.isnan(args[3][:120]).all()


def test_a_long_sorting_network_compiles():
    body = """
        __shared__ float s[128];
        s[t] = f[t];
        for (int k = 2; k <= 128; k *= 2) for (int j = k / 2; j; j /= 2) {
            __syncthreads();
            int o = t ^ j;
            if (o > t && (s[t] > s[o]) == !(t & k)) { float v = s[t]; s[t] = s[o]; s[o] = v; }
        }
        __syncthreads();
        f[t] = s[t];"""
    args = arguments()
    expected = np.sort(args[3])
    cuda_launch(body, 1, 128)(*args)
    np.testing.assert_array_equal(args[3], expected)


SORTS = {
    "selection": """int m = a;
        for (int c = a + 1; c < 12; ++c) if (s[c] < s[m]) m = c;
        int v = s[a]; s[a] = s[m]; s[m] = v;""",
    "bubble": """for (int c = 0; c < 11 - a; ++c)
        if (s[c] > s[c + 1]) { int v = s[c]; s[c] = s[c + 1]; s[c + 1] = v; }""",
}


@pytest.mark.parametrize("name", SORTS)
def test_a_short_sort_in_registers_stays_a_loop(name):
    body = f"""
        int s[12];
        for (int k = 0; k < 12; ++k) s[k] = x[12 * i + k];
        for (int a = 0; a < 12; ++a) {{ {SORTS[name]} }}
        for (int k = 0; k < 12; ++k) y[12 * i + k] = s[k];"""
    launch, args = cuda_launch(body, 1, 8), arguments(96)
    assert "for step < 12" in launch.code("tensor", *args)
    launch(*args)
    np.testing.assert_array_equal(args[0].reshape(8, 12), np.sort(args[2].reshape(8, 12)))
