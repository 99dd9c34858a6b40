"""The rewritings of loops keep the simulator's results, whether or not they would be chosen here."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.analysis.trips import Trips
from kraise_lab.backends.cpu import code, costs, preparing
from kraise_lab.ir import Space, ops

ROWS, COLUMNS = 70, 150
HEAD = (
    "__global__ void k(int* y, const int* x, int rows, int columns) {\n"
    " int i = blockIdx.x * blockDim.x + threadIdx.x, s = 0;\n if (i >= rows) return;\n"
)
WINDOWS = {
    "python": """
def k(y, x, shift):
    j, i = cuda.grid(2)
    for p in range(3):
        for q in range(3):
            y[i, j] += x[i + p, j + q + shift]
""",
    "cuda": """__global__ void k(int* y, const int* x, int shift) {
        int j = threadIdx.x, i = threadIdx.y;
        for (int p = 0; p < 3; p++)
            for (int q = 0; q < 3; q++) y[i * 64 + j] += x[(i + p) * 66 + j + q + shift];
    }""",
}
BODIES = {
    "a limit and a load that never change": """for (int j = i % 5; j < x[i] - 8; j++)
            s = 3 * s + x[j] * x[j < 0 ? 0 : 7] + x[i + 1] * x[x[2 * i] + j];
        y[i] = s;""",
    "a break that hands its counter out": """int j;
        for (j = 0; j < columns; j++) { if (x[i * columns + j] == 3) break; s += x[j]; }
        y[i] = 1000 * s + j;""",
    "a return, a break and a continue": """for (int j = columns - 1; j >= 0; j -= 2) {
            int v = x[i * columns + j];
            if (v == 0) continue;
            if (v == 19) { y[i] = -j; return; }
            if (v == 18) break;
            s += v * x[j];
        }
        y[i] = s;""",
    "a counter that the test itself uses": """for (int j = 0; atomicAdd(y + i, j), j < 9; j++)
            if (x[i + j] > 15) break;""",
    "a triangle": "for (int j = i + 1; j < rows; j++) s = 3 * s + x[j * columns + 1]; y[i] = s;",
    "a triangle that some skip": "for (int j = i - 5; j <= 40; j++) if (j >= 0) s += j * x[j]; y[i] = s;",
    "a row past what is remembered": """for (int c = 0; c < 3; c++)
            for (int j = 0; j < columns; j++) if ((i + j + c) % 3) s += x[i * columns + j] * x[c + j];
        y[i] = s;""",
    "another row on each outer trip": """for (int r = 0; r < 2; r++) for (int c = 0; c < 3; c++)
            for (int j = 0; j < 5; j++) s += (c + 1) * x[i * columns + 7 * r + j];
        y[i] = s;""",
    "a number that one arm assigns": """int base; bool on = x[i] & 1;
        if (on) { base = 2 * rows; for (int j = 0; j < x[i]; j++) s += x[x[x[j] + i]]; }
        if (on) y[i] = base + s;""",
    "a local array and a sparse loop": """int seen[4] = {};
        for (int j = 0; j < x[i]; j++) seen[x[x[j] * i] & 3] += j;
        y[i] = seen[0] - seen[1] + 5 * seen[3];""",
    "a search that reads an element on two lines": """int at = x[i] * 7;
        while (x[at] != 3) {
            if (x[at] == 5) break;
            s += x[at];
            at += 1 + i % 3;
        }
        if (s & 1) s += x[at];
        y[i] = 100 * s + x[at];""",
    "a probe for an empty slot": """for (int h = i % 5; atomicCAS(y + h, 0, 7); h = (h + 1) % rows) {}""",
    "a queue of work": """while ((s = atomicAdd(y, 1)) < rows - 1) y[s + 1] = x[s];""",
    "a swap that retries": """int old = atomicAdd(y, 0), expected;
        do { expected = old; old = atomicCAS(y, expected, max(expected, x[i] * i)); }
        while (old != expected);""",
}


def launch_and_arguments(name, block):
    source = HEAD + BODIES[name] + "\n}"
    x = np.random.default_rng(0).integers(0, 20, ROWS * COLUMNS, np.int32)
    launch = kl.compile(source).launch(-(-ROWS // block), block, check=False)
    return launch, [np.zeros(ROWS, np.int32), x, ROWS, COLUMNS]


def plan_of(name):
    launch, args = launch_and_arguments(name, 64)
    binding, geometry, items = launch._bind(tuple(args))
    return code.code_for(binding.job(geometry), binding.values(items)).plan


@pytest.mark.parametrize(("block", "lanes_on"), [(64, 1000), (24, 0.001)], ids=["together", "lane by lane"])
@pytest.mark.parametrize("name", BODIES)
def test_a_rewritten_loop_gives_the_simulators_result(name, block, lanes_on, monkeypatch):
    monkeypatch.setattr(costs, "_LANES_ON", lanes_on)
    monkeypatch.setattr(preparing, "_better", lambda plan, changed: changed)
    launch, args = launch_and_arguments(name, block)
    expected = launch.simulate(*args).values[0]
    launch(*args)
    assert expected.any()
    np.testing.assert_array_equal(args[0], expected)


@pytest.mark.parametrize("name", ["a break that hands its counter out", "a triangle"])
def test_what_every_thread_reads_alike_is_read_once(name):
    plan = plan_of(name)
    last = [op for op in plan.operations if isinstance(op, ops.Load)][-1]
    assert plan.variation.of(last.result).is_uniform


def test_a_row_that_is_read_again_is_remembered():
    assert any(
        buffer.space is Space.LOCAL for buffer in plan_of("a row past what is remembered").program.buffers
    )


@pytest.mark.parametrize("name", ["a swap that retries", "a probe for an empty slot"])
def test_a_loop_that_waits_for_nobody_needs_no_scheduler(name):
    assert plan_of(name).scheduler is None


@pytest.mark.parametrize("channels", [3, 4, 7])
def test_rows_that_are_longer_than_their_indices_suggest(channels):
    source = (
        "def k(y, x):\n    i, j = cuda.grid(2)\n    for c in range(3):\n        y[i, j, c] = 255 - x[i, j, c]"
    )
    x = np.random.default_rng(0).integers(0, 256, (32, 48, channels), np.uint8)
    kl.compile(source).launch((2, 3), (16, 16), check=False)(y := np.zeros_like(x), x)
    np.testing.assert_array_equal(y, (255 - x) * (np.arange(channels) < 3))


@pytest.mark.parametrize(
    ("loop", "most"),
    [
        ("int j = 0; j < 10; j += 3", 4),
        ("int j = 9; j >= 0; j--", 10),
        ("int j = 64; j > 0; j /= 2", 8),
        ("int j = 1; j < 64; j *= 2", 7),
        ("int j = 0; j < 64; j *= 2", np.inf),
        ("int j = 64; j >= 0; j >>= 1", np.inf),
        ("unsigned j = 9; j >= 0; j--", np.inf),
        ("unsigned char j = 0; j < 300; j++", np.inf),
        ("int j = 0; j < 10; j += y[0]", np.inf),
        ("int s = y[0] & 255, j = s; j < min(s + 8, y[1]); j += 2", 4),
        ("int s = y[0] & 255, j = s; j <= s + 8; j += 2", 5),
        ("int s = y[0], j = s; j <= s + 8; j += 2", np.inf),
        ("int j = 0; j != 7; j += 2", np.inf),
    ],
)
def test_only_a_loop_that_must_end_has_a_bound(loop, most):
    launch = kl.compile(f"__global__ void k(int* y) {{ for ({loop}) y[0] = j; }}")[1, 1]
    program = launch.bind(np.zeros(1, np.int32)).program
    (op,) = (op for op in program.body.walk() if isinstance(op, ops.Loop))
    assert Trips(program, Ranges(program, {})).most(op) == most


@pytest.mark.parametrize("language", WINDOWS)
@pytest.mark.parametrize("shift", [0, 1, -1, 2**31 - 3])
def test_bounds_that_are_tested_before_a_short_loop(language, shift):
    memory = np.full((7, 66), 1000, np.int32)
    x = memory[1:6]
    x[:] = np.arange(x.size).reshape(x.shape)
    kl.compile(WINDOWS[language]).launch(1, (64, 3), check=False)(y := np.zeros((3, 64), np.int32), x, shift)
    i, j, p, q = np.ix_(range(3), range(64), range(3), range(3))
    if language == "python":
        columns = j + q + shift
        read = x[i + p, columns % 66] * (columns < 66)
    else:
        places = (i + p) * 66 + j + q + shift
        read = x.ravel()[places % x.size] * ((places >= 0) & (places < x.size))
    np.testing.assert_array_equal(y, read.sum((2, 3)))


def test_a_stray_in_either_copy_of_a_loop_is_reported_once():
    source = """
def k(y, x, at):
    i = cuda.grid(1)
    for q in range(3):
        if i + q < x.size:
            y[i] += x[i + q] + x[at[i]]
"""
    launch, at = kl.compile(source).launch(3, 32), np.zeros(96, np.int32)
    launch(np.zeros(96), np.ones(96), at)
    at[[5, 95]] = 200, 300
    with pytest.raises(kl.KernelError) as caught:
        launch(np.zeros(96), np.ones(96), at)
    assert caught.value.ran and [finding.witness.index for finding in caught.value.report.errors] == [200]


def test_rows_that_are_stacked_along_z():
    source = """
def k(y, w):
    tile = cuda.shared.array(16, int32)
    x, row, f = cuda.threadIdx.x, cuda.threadIdx.y, cuda.threadIdx.z
    if row == 0 and x == 0:
        tile[f], tile[f + 8] = f, f + 8
    cuda.syncthreads()
    total = 0
    for q in range(4):
        total += tile[2 * x + q + row] * w[f, q]
    y[cuda.blockIdx.y, cuda.blockIdx.z, f, row, x] = total + cuda.blockIdx.y - cuda.blockIdx.z
"""
    y, w = np.zeros((2, 3, 8, 5, 5), np.int32), np.arange(32, dtype=np.int32).reshape(8, 4)
    kl.compile(source).launch((1, 2, 3), (5, 5, 8), check=False)(y, w)
    a, b, f, row, x, q = np.ix_(*map(range, (*y.shape, 4)))
    np.testing.assert_array_equal(y, ((2 * x + q + row) * w[f, q]).sum(-1) + (a - b)[..., 0])


@pytest.mark.parametrize("test", ["<", "<="])
def test_rows_of_any_length_that_start_and_end_anywhere(test, monkeypatch):
    monkeypatch.setattr(costs, "_LANES_ON", 0.001)
    source = f"""__global__ void k(int* y, const int* x, const int* starts, const int* ends) {{
        int t = threadIdx.x, s = 0, end = ends[t];
        for (int j = starts[t]; j {test} end; j++) s += x[j];
        y[t] = s; }}"""
    starts, ends = np.array([[0, 5, 9, -2, 4990, 0, 4999], [7, 5, 3, 4, 5003, 4000, 5000]], np.int32)
    x = np.arange(-50, 5050, dtype=np.int32)[50:-50]
    kl.compile(source).launch(1, 7, check=False)(y := np.zeros(7, np.int32), x, starts, ends)
    assert y.tolist() == [x[max(a, 0) : b + (test == "<=")].sum() for a, b in zip(starts, ends, strict=True)]


def test_a_load_that_is_moved_before_its_loop_strays_only_if_the_loop_runs_and_on_its_own_line():
    source = """
def k(y, x, counts, at):
    i = cuda.grid(1)
    for j in range(counts[i]):
        y[i, j] = x[j]
        y[i, j] += x[at[i]]
"""
    launch, (counts, at) = kl.compile(source).launch(1, 8), np.full((2, 8), 3)
    launch(np.zeros((8, 3)), np.ones(4), counts, at)
    counts[2], at[2] = 0, 99
    launch(y := np.zeros((8, 3)), np.ones(4), counts, at)
    assert y.sum() == 7 * 3 * 2
    at[5] = 77
    with pytest.raises(kl.KernelError) as caught:
        launch(y, np.ones(4), counts, at)
    assert [(found.lines, found.witness.index) for found in caught.value.report.errors] == [((6,), 77)]


def test_a_lane_adds_floats_in_order(monkeypatch):
    monkeypatch.setattr(costs, "_LANES_ON", 0.001)
    source = """
def k(y, sums, x):
    i = cuda.grid(1)
    for j in range(x.shape[1]):
        sums[i] += x[i, j]
    for j in range(1, x.shape[1]):
        y[i, j] = y[i, j - 1] + x[i, j]
"""
    x = np.random.default_rng(0).standard_normal((4, 300), np.float32)
    kl.compile(source).launch(1, 4, check=False)(y := x.copy(), sums := np.zeros(4, np.float32), x)
    np.testing.assert_array_equal(y, x.cumsum(1))
    np.testing.assert_array_equal(sums, y[:, -1])
