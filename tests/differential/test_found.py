"""Kernels that once gave a wrong answer on XLA, or never finished compiling."""

import numpy as np
import pytest

import kraise_lab as kl
from tests.raising.helpers import assert_agrees_with_simulator, run_general


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def assert_right(source, grid, block, *args):
    assert_agrees_with_simulator(kl.compile(source)[grid, block], args)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_narrowed_difference_stays_narrow_under_an_or(dtype):
    """Seed 590. Before JAX 0.12, XLA's CPU compiler dropped the narrowing."""
    source = f"""
    from kraise_lab import cuda, {dtype}

    @cuda.jit
    def mix(y, x):
        t = cuda.grid(1)
        y[t] = {dtype}(x[t + 1] - x[t]) | x[t + 4]
    """
    assert_right(source, 1, 16, np.zeros(16, np.int32), np.arange(20, 0, -1, dtype=dtype))


def test_the_least_short_is_its_own_negative(each_backend):
    """Seed 55. The GPU gave -10921 here, as if negating -32768 had not wrapped."""
    source = """
    __global__ void third(short* y) {
        short v = (short)-(unsigned)y[0];
        v /= -3;
        y[0] = ++v;
    }"""
    launch, y = kl.compile(source).launch(grid=1, block=1), np.array([-32768], np.int16)
    assert launch.replay(y)[0][0] == 10923
    launch(y)
    assert y[0] == 10923


def test_an_infinite_factor_of_an_empty_product_does_not_reach_the_result():
    source = """
    __global__ void mean_product(float* c, const float* a, const float* b, const int* lengths) {
        int z = blockIdx.x, i = threadIdx.y, j = threadIdx.x;
        float weight = 1.0f / lengths[z], total = 0;
        for (int k = 0; k < 20; ++k)
            if (k < lengths[z]) total += a[(z * 8 + i) * 20 + k] * b[(z * 20 + k) * 8 + j] * weight;
        c[(z * 8 + i) * 8 + j] = total;
    }"""
    lengths = np.array([4, 0, 20], np.int32)
    assert_right(source, 3, (8, 8), normal(3, 8, 8), normal(3, 8, 20), normal(3, 20, 8), lengths)


@pytest.mark.parametrize("array", ["x", "y"])
def test_adding_and_subtracting_a_large_constant_rounds(array):
    source = f"""
    __global__ void nearest(float* y, const float* x) {{
        y[threadIdx.x] = ({array}[threadIdx.x] + 12582912.0f) - 12582912.0f;
    }}"""
    assert_right(source, 1, 32, 9 * normal(32), 7 * normal(32))


def test_an_update_in_place_keeps_its_brackets():
    source = """
    __global__ void replace(float* y, const float* before, const float* after) {
        int t = threadIdx.x;
        y[t] = (y[t] - before[t]) + after[t];
    }"""
    large = np.full(32, 1e8, np.float32)
    assert_right(source, 1, 32, large.copy(), large, normal(32))


def test_more_equal_terms_than_a_half_can_count():
    source = """
    from kraise_lab import cuda

    @cuda.jit
    def repeat(y, x):
        cuda.atomic.add(y, 0, x[0])
    """
    assert_right(source, 300, 256, np.ones(1, np.float16), np.zeros(1, np.float16))


def test_a_bitonic_sort_compiles():
    """XLA fused its 36 steps into one expression, of exponential size."""
    source = """
    __global__ void bitonic(float* y) {
        __shared__ float s[256];
        int t = threadIdx.x;
        s[t] = y[t];
        __syncthreads();
        for (int size = 2; size <= 256; size *= 2)
            for (int step = size / 2; step > 0; step /= 2) {
                int other = t ^ step;
                if (other > t && ((t & size) == 0) == (s[t] > s[other])) {
                    float own = s[t];
                    s[t] = s[other];
                    s[other] = own;
                }
                __syncthreads();
            }
        y[t] = s[t];
    }"""
    y = normal(256)
    kl.compile(source).launch(grid=1, block=256, backend="xla")(y)
    np.testing.assert_array_equal(y, np.sort(normal(256)))


def test_a_bubble_sort_of_a_local_array_raises():
    """Each swap doubled the choices that the raiser tried to decide."""
    source = """
    from kraise_lab import cuda, float32

    @cuda.jit
    def median(y, x):
        i, j = cuda.grid(2)
        v = cuda.local.array(9, float32)
        for a in range(9):
            v[a] = x[i + a // 3, j + a % 3]
        for a in range(9):
            for b in range(8 - a):
                if v[b] > v[b + 1]:
                    v[b], v[b + 1] = v[b + 1], v[b]
        y[i, j] = v[4]
    """
    y, x = np.zeros((8, 8), np.float32), normal(10, 10)
    kl.compile(source).launch(grid=1, block=(8, 8), backend="xla")(y, x)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3))
    np.testing.assert_array_equal(y, np.median(windows, axis=(2, 3)))


def test_an_fma_gives_the_rounding_error_of_its_own_product():
    """XLA fused the addend's product into the arithmetic that stands for an fma of doubles."""
    source = "__global__ void k(double* y, const double* a) { y[threadIdx.x] = fma(*a, *a, -(*a * *a)); }"
    y = np.zeros(3)
    run_general(kl.compile(source)[1, 3], [y, np.array([0.1])])
    assert y.tolist() == [-8.326672684688674e-19] * 3
