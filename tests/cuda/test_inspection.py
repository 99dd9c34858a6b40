"""Numba's ways to look at a compiled kernel."""

import io

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda, float32, float64, int64, void

WEIGHTS = np.float32([1, 2, 3])


def smooth(y, n):
    tile = cuda.shared.array(64, y.dtype)
    mine = cuda.local.array(5, np.int32)
    t = cuda.threadIdx.x
    mine[n] = t
    tile[t] = y[t] * WEIGHTS[t % 3] + mine[n]
    cuda.syncthreads()
    y[t] = tile[63 - t]


def test_each_launched_list_of_types_is_an_overload():
    kernel = cuda.jit(smooth)
    assert kernel.signatures == [] and kernel.inspect_asm() == {}
    for dtype in (np.float32, np.float64):
        kernel[1, 64](np.ones(64, dtype), 2)
    single, double = (float32[:], int64), (float64[:], int64)
    assert kernel.signatures == [single, double]
    assert kernel.get_shared_mem_per_block() == {single: 256, double: 512}
    assert kernel.get_local_mem_per_thread("void(float32[:], int64)") == 20
    assert kernel.get_const_mem_size(void(*single)) == 12
    assert kernel.get_regs_per_thread(single) == kernel[1, 64].config(np.ones(64, np.float32), 2).registers
    assert kernel.inspect_asm(double) == kernel[1, 64].code("ptx", np.ones(64), 2)
    assert "define" in kernel.inspect_llvm()[single]
    with pytest.raises(KeyError, match="has not been compiled"):
        kernel.overloads[(int64[:], int64)]


def test_a_signature_or_specialize_needs_no_launch_and_gives_bare_numbers():
    declared = cuda.jit("void(float32[:], int64)", launch_bounds=128)(smooth)
    assert declared.specialized and declared.get_max_threads_per_block() == 128
    generic = cuda.jit(smooth)
    special = generic.specialize(np.ones(64), 2)
    assert special.get_shared_mem_per_block() == 512 and not generic.specialized
    assert generic.specialize(np.ones(8), 1) is special


def test_the_blocks_of_a_grid_sync_are_those_that_fit():
    overload = cuda.jit(smooth).compile("void(float32[:], int64)")
    device = cuda.get_current_device()
    most = device.MULTIPROCESSOR_COUNT * (device.MAX_THREADS_PER_MULTIPROCESSOR // 1024)
    assert overload.max_cooperative_grid_blocks((32, 32)) == most


def test_inspect_types_puts_each_lines_operations_above_it():
    @cuda.jit("void(float32[:], float64)")
    def scale(y, a):
        i = cuda.grid(1)
        y[i] = y[i] * a

    scale.inspect_types(file := io.StringIO())
    first, last = file.getvalue().split("i = cuda.grid(1)")
    assert "scale (float32[:], float64)" in first and "f64" not in first.partition("def scale")[2]
    assert "f64" in last.partition("y[i] = y[i] * a")[0]


def test_compile_ptx():
    ptx, result = cuda.compile_ptx(smooth, (float32[:], int64), cc=(8, 0))
    assert ".target sm_80" in ptx and "bar.sync" in ptx and result == void


def test_a_kernel_in_cpp_has_overloads_too():
    kernel = kl.compile("__global__ void k(float* y) { __shared__ int s[8]; s[0] = y[0]; y[1] = s[0]; }")
    kernel[1, 1](np.ones(2, np.float32))
    assert kernel.signatures == [(float32[:],)] and ".entry" in kernel.inspect_asm(kernel.signatures[0])
