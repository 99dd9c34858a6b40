"""What is compiled and when, and how workers share a launch."""

import json
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.analysis.facts import Facts
from kraise_lab.backends.cpu import code
from kraise_lab.backends.cpu.crowding import is_crowded
from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.cpu.preparing import plan_for
from tests.backends.cpu.running import compilations

STRIDED = {
    "python": """
def k(y, x, n, step):
    for i in range(cuda.grid(1), n, cuda.gridsize(1)):
        y[i] = x[i] * step + 31
""",
    "cuda": """__global__ void k(int* y, const int* x, int n, int step) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] = x[i] * step + 31;
}""",
}

PROGRAM = """
import dataclasses, json, sys, numpy as np, kraise_lab as kl
from kraise_lab.analysis.facts import Facts
from kraise_lab.backends.cpu import code
from kraise_lab.backends.cpu.crowding import is_crowded
from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.cpu.preparing import plan_for
kl.cache.configure("cache")
if sys.argv[1:]:
    host = code.this_host()
    features = ",".join(host.features.split(",")[1:]) or "-crc"
    code.this_host = lambda: dataclasses.replace(host, features=features)
kl.compile("def k(y): y[cuda.grid(1)] = 7").launch(1, 2, backend="cpu")(y := np.zeros(2))
counts = kl.cache.counts
print(json.dumps([y.sum(), counts.hits, counts.misses, "jax" in sys.modules]))
"""


@pytest.mark.parametrize("language", STRIDED)
def test_a_new_grid_shape_or_integer_compiles_nothing(language):
    kernel, counts = kl.compile(STRIDED[language]), [compilations()]
    for grid, size, n, step in [(4, 256, 256, 2), (5, 256, 256, 2), (1, 77, 77, 2), (900, 70_001, 3, -9)]:
        y, x = np.zeros(size, np.int32), np.arange(size, dtype=np.int32)
        kernel.launch(grid, 64, check=False)(y, x, n, step)
        assert (y[:n] == x[:n] * step + 31).all() and not y[n:].any()
        counts.append(compilations())
    assert np.diff(counts).tolist() == [1, 0, 0, 0]


def test_a_new_range_and_new_rows_compile_nothing():
    kernel, counts = kl.compile("def k(y):\n    j, i = cuda.grid(2)\n    y[i, j] = 1000 * i + j"), []
    for rows, columns in [(30, 40), (31, 50), (100, 19)]:
        kernel.launch(ndrange=(columns, rows), block=(16, 4))(y := np.zeros((rows, columns)))
        np.testing.assert_array_equal(y, 1000 * np.arange(rows)[:, None] + np.arange(columns))
        counts.append(compilations())
    assert len(set(counts)) == 1


def test_the_disk_serves_a_second_process_with_the_same_features_and_no_launch_needs_jax(tmp_path):
    def run(*words):
        command = [sys.executable, "-c", PROGRAM, *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    cold, warm = [14, 0, 1, False], [14, 1, 0, False]
    assert [run(), run(), run("with other features")] == [cold, warm, cold]


def test_a_short_launch_copies_no_array(cores):
    launch = kl.compile("def k(y, x): y[cuda.grid(1)] += x[cuda.grid(1)]").launch(
        ndrange=1 << 21, check=False
    )
    y, x = np.ones((2, 1 << 21), np.float32)
    launch(y, x)
    tracemalloc.start()
    try:
        launch(y, x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (y == 3).all() and peak < (y.nbytes + x.nbytes) / 10


def test_float_sums_by_atomics_repeat_from_run_to_run(cores):
    source = """
def k(total, bins, top, x):
    i = cuda.grid(1)
    cuda.atomic.add(total, 0, x[i])
    cuda.atomic.sub(bins, i % 7, x[i])
    cuda.atomic.max(top, 0, x[i] - 100)
"""
    x = np.random.default_rng(0).standard_normal(7 << 18, np.float32)
    launch, results = kl.compile(source).launch(ndrange=x.size, check=False), set()
    for _ in range(6):
        total, bins, top = np.full(1, 500, "f4"), np.full(7, 500, "f4"), np.full(1, -200, "f4")
        launch(total, bins, top, x)
        results.add(total.tobytes() + bins.tobytes())
    assert len(results) == 1
    np.testing.assert_allclose(total, 500 + x.sum(dtype="f8"), atol=0.5)
    np.testing.assert_allclose(bins, 500 - x.reshape(-1, 7).sum(0, "f8"), atol=0.5)
    assert top[0] == x.max() - 100


def test_no_update_is_lost_in_a_table_too_large_to_copy(cores):
    kernel = kl.compile("def k(bins, at): cuda.atomic.add(bins, at[cuda.grid(1)], 1)")
    at = np.random.default_rng(0).integers(0, 100, 1 << 21, np.int32)
    kernel.launch(ndrange=at.size, check=False)(bins := np.zeros(1 << 21, np.float32), at)
    np.testing.assert_array_equal(bins, np.bincount(at, minlength=bins.size))


def test_large_launches_from_several_threads(cores):
    launch = kl.compile(STRIDED["python"]).launch(4096, 256, check=False)

    def work(step):
        y, x = np.zeros(1 << 21, np.int32), np.ones(1 << 21, np.int32)
        launch(y, x, y.size, step)
        return (y == step + 31).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(12)))


def test_a_thread_that_outlives_the_main_one_can_launch():
    program = """
import threading, numpy as np, kraise_lab as kl
source = "def k(y):\\n    while y[cuda.grid(1)] < 3:\\n        y[cuda.grid(1)] += 1"
launch, y = kl.compile(source).launch(100, 64, backend="cpu", check=False), np.zeros(6400)
launch(y.copy())
threading.Thread(target=lambda: (threading.main_thread().join(), launch(y), print(y.sum()))).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "19200.0\n", done.stderr


@pytest.mark.parametrize(
    "block", [(96, 1, 1), (32, 3, 2), (96, 2, 1), (16, 3, 1), (16, 3, 3), (48, 3, 1), (5, 7, 2)]
)
def test_warps_follow_the_ranks_in_any_block(block):
    source = """__global__ void k(unsigned* y) {
        int rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
        y[rank] = __reduce_add_sync(__activemask(), rank); }"""
    y = np.zeros(np.prod(block), np.uint32)
    kl.compile(source).launch(1, block, check=False)(y)
    ranks = np.arange(y.size)
    np.testing.assert_array_equal(y, np.bincount(ranks // 32, ranks)[ranks // 32])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_forked_child_starts_threads_of_its_own():
    program = """
import os, numpy as np, kraise_lab as kl
source = "def k(y):\\n    while y[cuda.grid(1)] < 3:\\n        y[cuda.grid(1)] += 1"
launch, y = kl.compile(source).launch(100, 64, backend="cpu", check=False), np.zeros(6400)
launch(y.copy())
if child := os.fork():
    os.waitpid(child, 0)
launch(y)
os.write(1, b"%d " % y.sum())
child or os._exit(0)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=100)
    assert done.stdout == "19200 19200 ", done.stderr


@pytest.mark.parametrize(
    ("source", "compiles"),
    [
        ("def k(y): y[cuda.grid(1)] = cuda.grid(1) + 1", 1),
        ("__global__ void k(int* y) { int i = threadIdx.x + blockDim.x * blockIdx.x; y[i] = i + 1; }", 1),
        ("def k(y): y[cuda.grid(1)] = cuda.blockIdx.x * cuda.blockDim.x + 1 + cuda.threadIdx.x", 2),
    ],
)
def test_short_ranges_share_their_code(source, compiles):
    kernel, before = kl.compile(source), compilations()
    for size in (5, 1, 20, 50, 3000):
        kernel.launch(ndrange=size, check=False)(y := np.zeros(size, np.int32))
        np.testing.assert_array_equal(y, np.arange(size) + 1)
    assert compilations() - before == compiles


def test_a_kernel_that_asks_about_its_block_sees_the_narrow_one():
    kernel = kl.compile(
        "def k(y):\n    j, i = cuda.grid(2)\n    y[i, j] = cuda.blockDim.x + cuda.threadIdx.y"
    )
    for columns, side in [(3, 4), (7, 8)]:
        kernel.launch(ndrange=(columns, 2))(y := np.zeros((2, columns)))
        assert ([side, side + 1] == y.T).all()


def test_a_stray_in_a_narrow_range_names_its_own_thread():
    kernel = kl.compile("def k(y, at):\n    j, i = cuda.grid(2)\n    y[at[i, j]] = 1")
    launch, at = kernel.launch(ndrange=(3, 200)), np.arange(600).reshape(200, 3)
    launch(np.zeros(600), at)
    at[150, 2] = 600
    with pytest.raises(kl.KernelError) as caught:
        launch(np.zeros(600), at)
    expected = launch.check(np.zeros(600), at).errors[0].witness.site.thread
    assert caught.value.ran and caught.value.report.errors[0].witness.site.thread == expected


def test_code_that_was_begun_during_a_check_counts_only_if_it_is_used(monkeypatch):
    monkeypatch.setattr(code, "cores", lambda: 2)
    monkeypatch.setattr(code, "_WORK_OF_A_LONG_CHECK", 1)
    before = compilations()
    with pytest.raises(kl.KernelError, match="race"):
        kl.compile("def k(y): y[0] = cuda.grid(1) + 4711").launch(1, 8)(np.zeros(8))
    kl.compile("def k(y): y[cuda.grid(1)] = 4712").launch(1, 8)(y := np.zeros(8))
    assert (y == 4712).all() and compilations() == before + 1


TURNS = {
    "tickets": ("for (int i = atomicAdd(y, 1); i < n; i = atomicAdd(y, 1)) x[i] += 1;", True),
    "tickets for long work": ("for (int i; (i = atomicAdd(y, 1)) < n;) while (x[i] % 9) x[i]++;", False),
    "a sum": ("int a, old = *y; do { a = old; old = atomicCAS(y, a, a + x[t]); } while (a != old);", True),
    "a maximum": ("for (int old = *y; old < x[t];) old = atomicCAS(y, old, x[t]);", False),
}


@pytest.mark.parametrize("name", TURNS)
def test_threads_that_only_take_turns_at_one_element_stay_on_one_core(name):
    body, expected = TURNS[name]
    source = f"__global__ void k(int* y, int* x, int n) {{ int t = threadIdx.x; {body} }}"
    bound = kl.compile(source).launch(4, 64).bind(np.zeros(1, np.int32), np.ones(64, np.int32), 64)
    facts = Facts.of(bound.program, bound.geometry, bound.values)
    assert is_crowded(plan_for(bound.program, facts, Host("x86_64", "", "+avx2"))) == expected
