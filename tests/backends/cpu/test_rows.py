"""Accesses that are strided, or that wrap round the rows of a tile, are moved as whole vectors."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.backends.cpu import code, preparing
from kraise_lab.ir import ops

TILE = """__global__ void k(int* y, const int* x, int skip) {{
    __shared__ int tile[9][{width}];
    for ({type} i = threadIdx.y * blockDim.x + threadIdx.x; i < 9 * {width}; i += blockDim.x * blockDim.y) {{
        int r = {row};
        atomicAdd(y + 999, 1);
        int c = {column};
        tile[r][c] = x[r * 50 + c + skip];
    }}
    __syncthreads();
    for (int i = threadIdx.x; i < 9 * {width}; i += blockDim.x)
        if (threadIdx.y == 0) y[i] = tile[8 - {row}][{column}];
}}"""


@pytest.mark.parametrize(
    ("block", "type", "width", "row", "column"),
    [
        ((20, 3), "int", 22, "i / 22", "i % 22"),
        ((16, 4), "unsigned", 9, "i / 9", "i % 9"),
        ((64, 1), "long long", 8, "(i >> 3)", "(i & 7)"),
    ],
)
def test_a_flat_loop_over_a_tile(block, type, width, row, column, monkeypatch):
    monkeypatch.setattr(preparing, "_better", lambda plan, changed: changed)
    source = TILE.format(type=type, width=width, row=row, column=column)
    launch, memory = kl.compile(source).launch(1, block, check=False), np.arange(1, 601, dtype=np.int32)
    x = memory[100:550]
    for skip in (0, -3, 45):
        launch(y := np.zeros(1000, np.int32), x, skip)
        expected = np.pad(x, 50)[50 + skip :][:450].reshape(9, 50)[::-1, :width]
        np.testing.assert_array_equal(y[: 9 * width], expected.ravel())
        assert y[999] == 9 * width
    binding, geometry, items = launch._bind((y, x, 0))
    plan = code.code_for(binding.job(geometry), binding.values(items)).plan
    first = next(op for op in plan.operations if isinstance(op, ops.Store))
    assert plan.variation.elements_apart(first) == 1


@pytest.mark.parametrize("step", [2, -2])
def test_strided_shared_memory_that_ends_inside_a_vector(step):
    source = f"""__global__ void k(int* y, int first, int count) {{
        extern __shared__ int s[];
        int t = threadIdx.x;
        if (t < 20) s[t] = 100 + t;
        __syncthreads();
        if (t >= 3 && t < count) s[first + {step} * t] += t;
        __syncthreads();
        if (t < 20) y[t] = s[t];
    }}"""
    launch = kl.compile(source).launch(1, 32, shared_bytes=80, check=False)
    for start, count in ((0, 13), (1, 13), (0, 14), (-1, 13)):
        first = (start if step > 0 else 19 - start) - 3 * step
        launch(y := np.zeros(20, np.int32), first, count)
        expected = 100 + np.arange(20)
        for t in range(3, count):
            if 0 <= first + step * t < 20:
                expected[first + step * t] += t
        np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("order", [1, -1])
def test_strided_rows_that_end_inside_a_vector(order):
    source = """
def k(y, x, count):
    j, i = cuda.grid(2)
    if j < count:
        y[i, 2 * j + 1] = x[i, 2 * j] + 1
"""
    launch = kl.compile(source).launch(1, (16, 6), check=False)
    x = np.arange(180.0).reshape(6, 30)[::order, :21]
    for count in (10, 11, 12):
        memory = np.zeros((6, 30))
        launch(memory[::order, :24], x, count)
        expected = np.zeros((6, 30))
        expected[:, 1 : 2 * count : 2] = np.pad(x, ((0, 0), (0, 9)))[:, : 2 * count : 2] + 1
        np.testing.assert_array_equal(memory[::order], expected)


@pytest.mark.parametrize(("type", "dtype", "step"), [("int", np.int32, 5), ("short", np.int16, 8)])
def test_a_stride_of_several_elements(type, dtype, step):
    source = f"""__global__ void k({type}* y, const {type}* x) {{
        int i = threadIdx.x;
        if (i % 3) y[{step} * i + 1] = x[{step} * i + 2] + x[{step} * (95 - i)];
    }}"""
    x, i = np.arange(96 * step, dtype=dtype), np.flatnonzero(np.arange(96) % 3)
    kl.compile(source).launch(1, 96, check=False)(y := np.full_like(x, -1), x * 3 % 101)
    expected, x = np.full_like(x, -1), x * 3 % 101
    expected[step * i + 1] = x[step * i + 2] + x[step * (95 - i)]
    np.testing.assert_array_equal(y, expected)
