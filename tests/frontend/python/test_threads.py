import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.frontend.python import library
from kraise_lab.language import device
from tests.frontend.python.harness import error_kinds, evaluate, outcome, run

LANE = np.arange(32)
FULL = 2**32 - 1


def test_every_name_of_the_language_has_a_meaning():
    assert [name for name in device.__all__ if not library.knows(getattr(device, name).name)] == []


def test_coordinates():
    text = """
from numba.cuda import threadIdx, grid
def k(out):
    x, y, z = grid(3)
    size = cuda.gridsize(3)
    index = cuda.blockIdx
    threads = size[0] * size[1] * size[2]
    out[x, y, z] = threadIdx.y, index.x, cuda.laneid, threads, cuda.blockDim.z + cuda.gridDim.y
"""
    out = run(text, np.zeros((8, 9, 4, 5), int), grid=(2, 3, 1), block=(4, 3, 4))
    x, y, z = np.indices(out.shape[:3])
    expected = [y % 3, x // 4, (x % 4 + 4 * (y % 3) + 12 * z) % 32, 0 * x + 288, 0 * x + 7]
    np.testing.assert_array_equal(out, np.stack(expected, axis=-1))


def test_a_grid_stride_loop_covers_everything_under_an_ndrange():
    text = "def k(out):\n    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):\n        out[i] += 1\n"
    assert (run(text, np.zeros(100), ndrange=10, block=8) == 1).all()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("cuda.shfl_sync(0xFFFFFFFF, v, 3)", 0 * LANE + 3),
        ("cuda.shfl_sync(-1, v, src_lane=1, width=8)", LANE // 8 * 8 + 1),
        ("cuda.shfl_up_sync(-1, v, delta=2)", np.where(LANE < 2, LANE, LANE - 2)),
        ("cuda.shfl_down_sync(-1, v / 2, 2)", np.where(LANE > 29, LANE, LANE + 2) / 2),
        ("cuda.shfl_xor_sync(-1, v > 0, 1)", LANE != 1),
        ("cuda.shfl_xor_sync(-1, (v, v * 1j), 4)[1].imag", LANE ^ 4),
        ("cuda.ballot_sync(-1, v % 2)", 0 * LANE + 0xAAAAAAAA),
        ("cuda.all_sync(-1, v) + 2 * cuda.any_sync(-1, v) + 4 * cuda.eq_sync(-1, v > 40)", 0 * LANE + 6),
        ("cuda.match_any_sync(-1, int8(v // 16))", np.where(LANE < 16, 0xFFFF, 0xFFFF0000)),
        ("cuda.match_all_sync(-1, v // 32)[0] + cuda.match_all_sync(-1, v)[1]", 0 * LANE + FULL),
        ("cuda.activemask() if v < 4 else 0", np.where(LANE < 4, 15, 0)),
        ("cuda.popc(cuda.lanemask_lt()) + cuda.warpsize", LANE + 32),
        ("cuda.syncthreads_count(v > 4)", 0 * LANE + 27),
        ("cuda.syncthreads_and(v) + 2 * cuda.syncthreads_or(v)", 0 * LANE + 2),
    ],
)
def test_collectives(expression, expected):
    np.testing.assert_array_equal(evaluate(expression, v=LANE), expected)


@pytest.mark.parametrize(
    ("call", "dtype", "expected"),
    [
        ("add(x, (1, 0), 2.5)", "f4", 14.5),
        ("add(x[1], 0, 1)", "f2", 13),
        ("sub(x, (-1, 0), 5)", "u4", 7),
        ("max(x, (1, 0), 20)", "i8", 20),
        ("nanmin(x, (1, 0), math.nan)", "f8", 12),
        ("min(x, idx=(1, 0), val=-1)", "i4", -1),
        ("and_(x, (1, 0), 6)", "i4", 4),
        ("or_(x, (1, 0), 6)", "u8", 14),
        ("xor(x, (1, 0), 6)", "i4", 10),
        ("inc(x, (1, 0), 12)", "u4", 0),
        ("dec(x, (1, 0), 20)", "u8", 11),
        ("exch(x, (1, 0), 3)", "f4", 3),
        ("cas(x, (1, 0), 12, 4)", "i4", 4),
        ("cas(x, (1, 0), 11, 4)", "i4", 12),
        ("compare_and_swap(x[1], 12, 9)", "i8", 9),
    ],
)
def test_atomics_update_and_give_the_old_value(call, dtype, expected):
    text = f"def k(x):\n    x[0, 0] = cuda.atomic.{call}\n"
    assert run(text, np.array([[0], [12]], dtype)).ravel().tolist() == [12, expected]


def test_a_lock_needs_its_fences():
    text = """
def k(total, lock):
    while cuda.atomic.compare_and_swap(lock, 0, 1) != 0:
        cuda.nanosleep(10)
    cuda.threadfence()
    total[0] += 1
    cuda.threadfence()
    cuda.atomic.exch(lock, 0, 0)
"""
    args = np.zeros(1), np.zeros(1, np.int32)
    assert run(text, *args, grid=2, block=3) == 6
    assert error_kinds(text.replace("threadfence", "threadfence_block"), *args, grid=2, block=3) == {"race"}


@pytest.mark.parametrize(
    ("sync", "grid"), [("cuda.syncwarp()", 1), ("cuda.syncthreads()", 1), ("group.sync()", 2)]
)
def test_syncs_order_memory(sync, grid):
    text = f"""
def k(out, x):
    i, group = cuda.grid(1), cuda.cg.this_grid()
    x[i] = i
    {sync}
    out[i] = x[7 - i]
"""
    assert (
        outcome(text, np.zeros(8), np.zeros(8), grid=grid, block=8 // grid).values[0].tolist()
        == [*range(8)][::-1]
    )


def test_a_grid_group_may_be_made_and_left_unused():
    assert run("def k(out):\n    cuda.cg.this_grid()\n    out[0] = 1\n", np.zeros(1)) == 1


@pytest.mark.parametrize(
    ("expression", "block", "expected"),
    [
        ("cuda.shfl_xor_sync(0xFFFFFFFF, t, -1)", 32, [31, 30, 29]),
        ("cuda.shfl_down_sync(0xFFFFFFFF, t, 33)", 32, [1, 2, 3]),
        ("cuda.match_all_sync(0xFFFFFFFF, 7)[0]", 10, [1023] * 3),
    ],
)
def test_warp_operations_count_lanes_as_a_gpu_does(expression, block, expected, each_backend):
    kernel = kl.compile(f"def k(out):\n    t = cuda.threadIdx.x\n    out[t] = {expression}\n")
    out = np.zeros(block, np.int64)
    assert kernel[1, block].replay(out)[0][:3].tolist() == expected
    kernel.launch(1, block)(out)
    assert out[:3].tolist() == expected
