"""CUDA C++ goes to NVRTC as it was written."""

import numpy as np
import pytest

import kraise_lab as kl

pytestmark = pytest.mark.gpu


def test_symbols_are_set_before_a_launch_and_read_after_it():
    kernel = kl.compile("""
        __constant__ float weights[2];
        namespace stats { __device__ int calls = 10; }
        __global__ void k(float* y) {
            y[threadIdx.x] = weights[threadIdx.x];
            atomicAdd(&stats::calls, 1);
        }""")
    y = np.zeros(2, "f4")
    for weights in [1, 2], [3, 4]:
        kernel.symbols["weights"] = weights
        kernel.launch(1, 2, backend="cuda")(y)
        assert y.tolist() == weights
    assert kernel.symbols["calls"] == 14


def test_structs_go_by_value_with_their_pointers():
    kernel = kl.compile("""
        struct Scale { char sign; double by; };
        struct Vector { int n; float* data; };
        __global__ void k(Vector v, Scale s, const float* maybe) {
            if (threadIdx.x < v.n && !maybe) v.data[threadIdx.x] *= s.sign * s.by;
        }""")
    y = np.ones(4, "f4")
    kernel.launch(1, 4, backend="cuda")((3, y), (-1, 2.5), None)
    assert y.tolist() == [-2.5, -2.5, -2.5, 1]


def test_what_the_front_end_refuses_runs_unchecked(capsys):
    kernel = kl.compile(r"""
        #include <stdio.h>
        __global__ void k(unsigned* y) {
            asm("mov.u32 %0, %%laneid;" : "=r"(y[threadIdx.x]));
            if (threadIdx.x == 3) printf("lane %u\n", y[3]);
        }
        int main() { k<<<1, 32>>>(0); }""")
    y = np.zeros(32, "u4")
    kernel.launch(1, 32, backend="cuda", check=False)(y)
    assert y.tolist() == list(range(32))
    assert capsys.readouterr().out == "lane 3\n"


def test_threads_past_an_ndrange_do_not_run():
    y = np.zeros(128, "i4")
    kernel = kl.compile("__global__ void k(int* y) { y[blockIdx.x * blockDim.x + threadIdx.x] = 1; }")
    kernel.launch(ndrange=70, block=64, backend="cuda")(y)
    assert y.sum() == 70


def test_a_grid_that_synchronises_must_fit_on_the_gpu():
    kernel = kl.compile("""
        #include <cooperative_groups.h>
        __global__ void k(int* y) {
            y[blockIdx.x] = blockIdx.x;
            cooperative_groups::this_grid().sync();
            int mirrored = y[gridDim.x - 1 - blockIdx.x];
            cooperative_groups::this_grid().sync();
            y[blockIdx.x] = mirrored;
        }""")
    y = np.zeros(100_000, "i4")
    kernel.launch(8, 1, backend="cuda")(y)
    assert y[:8].tolist() == list(range(8))[::-1]
    with pytest.raises(kl.LaunchError, match="all 100000 blocks must run at once"):
        kernel.launch(100_000, 1, backend="cuda", check=False)(y)


def test_launch_bounds_are_named_when_they_refuse_a_block():
    kernel = kl.compile("__global__ void __launch_bounds__(64) k(int* y) { y[threadIdx.x] = 1; }")
    with pytest.raises(kl.LaunchError, match=r"128 threads.*64"):
        kernel.launch(1, 128, backend="cuda")(np.zeros(128, "i4"))
