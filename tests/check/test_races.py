"""Races among barriers, warp syncs and atomics. Fences are in test_fences.py."""

import numpy as np
import pytest

from tests.check.marked import assert_marked, check, marked_if, variant, zeros


def test_a_reader_in_the_middle_is_not_forgotten():
    source = """
    __global__ void k(int* a, int* out) {
        int t = threadIdx.x;
        if (t == 0) out[blockIdx.x] = a[0];  // <- race
        __syncthreads();
        if (blockIdx.x == 2) out[8 + t] = a[0];
        __syncthreads();
        if (blockIdx.x == 2 && t == 0) a[0] = 1;  // <- race
    }"""
    assert_marked(source, (3, 8), zeros(1), zeros(16))


def test_a_thread_that_ends_arrives_at_later_barriers():
    source = """
    def k(out):
        s = cuda.shared.array(64, int32)
        t = cuda.threadIdx.x
        s[t] = t
        if t >= 32:
            return
        cuda.syncthreads()  # <- exit-before-barrier
        out[t] = s[t + 32]
    """
    assert_marked(source, (1, 64), zeros(32))


def test_a_barrier_in_one_block_does_not_order_another():
    source = """
    def k(out):
        s = cuda.shared.array(64, int32)
        t = cuda.threadIdx.x
        s[t] = t  # <- race
        if cuda.blockIdx.x != 1:
            cuda.syncthreads()
        out[cuda.grid(1)] = s[63 - t]  # <- race
    """
    report = assert_marked(source, (3, 64), zeros(192), also=["uninitialized-read"])
    assert report.errors[0].witness.first.site.thread.block == (1, 0, 0)


@pytest.mark.parametrize(
    ("sync", "partner", "faulty"),
    [
        ("__syncwarp()", "t ^ 31", False),
        ("__syncwarp()", "t ^ 32", True),
        ("__syncwarp(0xffffu << (t & 16))", "t ^ 15", False),
        ("__syncwarp(0xffffu << (t & 16))", "t ^ 16", True),
        ("__syncwarp(3u << (t & 30)); __syncwarp(5u << (t & 29))", "t ^ 3", False),
        ("__syncwarp(3u << (t & 30)); __syncwarp(5u << (t & 29))", "t ^ 4", True),
        ("if (t & 1) __syncwarp(); else __syncwarp()", "t ^ 1", False),
        ("__shfl_xor_sync(~0u, t, 1)", "t ^ 1", True),
    ],
)
def test_a_warp_sync_orders_the_lanes_of_its_mask(sync, partner, faulty):
    source = """
    __global__ void k(int* out) {
        __shared__ int s[64];
        int t = threadIdx.x;
        s[t] = 0;
        __syncthreads();
        s[t] = t;  // <- race
        $sync;
        out[blockIdx.x * 64 + t] = s[$partner];
    }"""
    assert_marked(marked_if(faulty, variant(source, sync=sync, partner=partner)), (2, 64), zeros(128))


@pytest.mark.parametrize("space", ["__shared__ int s[1]", "int* s = scratch"])
@pytest.mark.parametrize(("mask", "faulty"), [("0xffffffffu", False), ("0xffffefffu", True)])
def test_one_reader_outside_the_mask_is_found_among_many(space, mask, faulty):
    source = """
    __global__ void k(int* out, int* scratch) {
        $space;
        int t = threadIdx.x;
        if (t == 0) s[0] = 7;
        __syncthreads();
        out[t] = s[0];  // <- race
        if ($mask >> t & 1) __syncwarp($mask);
        if (t == 0) s[0] = 8;
    }"""
    assert_marked(marked_if(faulty, variant(source, space=space, mask=mask)), (1, 32), zeros(32), zeros(1))


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("flag[0] = 1", "same-value-race"),
        ("flag[0] = i // 95", "race"),
        ("flag[0] = 0; flag[0] = 1", "race"),
        ("flag[i % 3] = i % 3", "same-value-race"),
        ("flag[0] = 1; flag[1 + i] = flag[0]", "same-value-race"),
    ],
)
def test_racing_writes_are_a_warning_only_if_they_agree(body, kind):
    source = f"def k(flag):\n    i = cuda.grid(1)\n    {body}  # <- {kind}\n"
    assert_marked(source, (3, 32), zeros(97), also=["unwritten-output"])


def test_a_value_that_its_own_thread_replaced_still_races():
    source = """
    def k(flag):
        if cuda.threadIdx.x == 0:
            flag[0] = 0  # <- race
            flag[0] = 1
        if cuda.threadIdx.x == 5:
            flag[0] = 1
    """
    assert_marked(source, (1, 32), zeros(1), also=["same-value-race"])


@pytest.mark.parametrize(
    ("first", "second", "faulty"),
    [
        ("atomicAdd(a, 1)", "atomicMax(a, 3)", False),
        ("atomicAdd_block(a + blockIdx.x, 1)", "atomicAdd(a + blockIdx.x, 1)", False),
        ("atomicAdd_block(a, 1)", "", True),
        ("atomicAdd(a, 1)", "if (blockIdx.x == 1) atomicAdd_block(a, 1)", True),
        ("atomicAdd(a + 1, 1)", "atomicAdd((unsigned long long*)a, 1ull)", True),
        ("atomicAdd(a, 1)", "a[2 + blockIdx.x * 32 + threadIdx.x] = a[0]", True),
    ],
)
def test_atomics_exclude_each_other_on_one_element_within_their_scope(first, second, faulty):
    source = f"__global__ void k(int* a) {{\n{first};  // <- race\n{second};\n}}"
    assert_marked(marked_if(faulty, source), (2, 32), zeros(66 if "threadIdx" in second else 2))


@pytest.mark.parametrize(("guess", "kind"), [("a[0]", "stale-read"), ("a[1]", "race")])
def test_a_first_guess_for_a_compare_and_swap_may_be_stale(guess, kind):
    source = f"""
    __global__ void k(int* a) {{
        atomicAdd(a + 1, 1);
        int old = {guess}, assumed;  // <- {kind}
        do {{
            assumed = old;
            old = atomicCAS(a, assumed, assumed + 1);
        }} while (old != assumed);
    }}"""
    assert assert_marked(source, (2, 8), zeros(2)).ok == (kind == "stale-read")


SHIFT = """
def k(y, x):
    i = cuda.grid(1)
    y[i] = x[i]  # <- race
"""


@pytest.mark.parametrize(
    ("y", "x", "faulty"),
    [
        (np.s_[:64], np.s_[:64], False),
        (np.s_[:64], np.s_[1:65], True),
        (np.s_[::2], np.s_[1::2], False),
        (np.s_[:64], np.s_[63::-1], True),
    ],
)
def test_arguments_that_overlap_alias(y, x, faulty):
    memory = np.arange(128, dtype=np.float32)
    report = assert_marked(marked_if(faulty, SHIFT), (2, 32), memory[y], memory[x])
    assert ("`x` and `y` share memory" in str(report) or "`y` and `x` share memory" in str(report)) == faulty


def test_views_of_different_types_race_on_the_bytes_that_they_share():
    memory = np.arange(64, dtype=np.int32)
    witness = assert_marked(SHIFT, (1, 64), memory, memory.view(np.uint8)).errors[0].witness
    indices = {touch.element.array: touch.element.index[0] for touch in (witness.first, witness.second)}
    assert indices["x"] // 4 == indices["y"]


def test_neighbouring_bytes_do_not_race():
    source = """
    __global__ void k(int* out) {
        __shared__ int words[8];
        ((unsigned char*)words)[threadIdx.x] = threadIdx.x;
        __syncthreads();
        out[threadIdx.x] = words[threadIdx.x / 4];
    }"""
    assert_marked(source, (1, 32), zeros(32))


@pytest.mark.parametrize(("sync", "faulty"), [("grid.sync()", False), ("cuda.syncthreads()", True)])
def test_a_grid_sync_orders_all_blocks(sync, faulty):
    source = f"""
    def k(a):
        grid, i = cuda.cg.this_grid(), cuda.grid(1)
        for _ in range(3):
            value = a[(i + 40) % a.size]  # <- race
            {sync}
            a[i] = value + 1
            {sync}
    """
    assert_marked(marked_if(faulty, source), (4, 32), np.arange(128))


def test_a_spin_on_a_plain_flag_is_a_race_and_ends():
    source = """
    def k(flag):
        if cuda.grid(1) == 64:
            flag[0] = 1  # <- race
        if cuda.grid(1) == 0:
            while flag[0] == 0:
                pass
    """
    assert_marked(source, (3, 32), zeros(1))


def test_reads_that_wait_long_for_a_write_are_still_compared():
    source = """
    def k(out):
        s = cuda.shared.array(300, int32)
        t = cuda.threadIdx.x
        for j in range(t, 300, 2):
            s[j] = j
        cuda.syncthreads()
        if t == 1:
            for j in range(300):
                out[j] = s[j]  # <- race
        for j in range(1 - t):
            s[0] = 5
    """
    assert_marked(source, (1, 2), zeros(300))


def test_a_check_that_could_not_remember_every_reader_is_partial(monkeypatch):
    source = """
    def k(a):
        t, total = cuda.threadIdx.x, 0
        for j in range(32):
            total += a[j]
        cuda.syncwarp()
        a[t] = total
    """
    assert check(source, (1, 32), zeros(32)).ok
    monkeypatch.setattr("kraise_lab.check.races.shadow._CROWD_LIMIT", 100)
    assert check(source, (1, 32), zeros(32)).scope == "partial"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("s[0] = 5; y[i] = s[0];", "same-value-race"),
        ("g[0] = 5; y[i] = g[0];", "same-value-race"),
        ("if (t == 0) { g[0] = 5; y[i] = g[0]; }", "same-value-race"),
        ("for (int j = 0; j < 4; ++j) s[j] = j * j; y[i] = s[t % 4];", "same-value-race"),
        ("s[0] = t; y[i] = s[0];", "race"),
        ("s[0] = 4; s[0] = 5; y[i] = s[0];", "race"),
        ("if (t < 9) g[0] = 5; y[i] = g[0];", "race"),
        ("g[t % 2] = 5; y[i] = g[1 - t % 2];", "race"),
        ("y[i] = g[0]; g[0] = 5;", "race"),
        ("if (i == 0) { y[0] = g[0]; g[0] = 5; y[1] = g[0]; } if (i == 1) g[0] = 5;", "race"),
        ("s[0] = 5; __syncthreads(); if (t < 2) s[0] = 6; y[i] = s[0];", "race"),
    ],
)
def test_reading_back_what_every_writer_agrees_on_is_only_a_warning(body, kind):
    source = f"""__global__ void k(int* y, int* g) {{
        __shared__ int s[4];
        int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
        {body}  // <- {kind}
    }}"""
    assert_marked(source, (2, 40), zeros(80), zeros(2), also=["same-value-race"])
