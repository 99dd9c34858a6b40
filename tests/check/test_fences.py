"""The order that fences and atomics give: flags, tickets and locks."""

import numpy as np
import pytest

from tests.check.marked import ORDERS, assert_marked, marked_if, variant, zeros

FLAG = """
__global__ void k(int* out, $qualifier int* data, int* flag) {
    int me = blockIdx.x * blockDim.x + threadIdx.x;
    if (me == $writer) {
        data[0] = 42;  // <- race
        $release;
        atomicExch$scope(flag, 1);
    }
    if (me == 0) {
        while (atomicAdd$scope(flag, 0) == 0) {}
        $acquire;
        out[0] = data[0];
    }
}"""
FENCE, BLOCK_FENCE = "__threadfence()", "__threadfence_block()"


def flag(**changes):
    parts = {"qualifier": "", "writer": "70", "release": FENCE, "acquire": FENCE, "scope": ""}
    return variant(FLAG, **{**parts, **changes})


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({}, None),
        ({"writer": "1"}, None),
        ({"acquire": "", "qualifier": "volatile"}, None),
        ({"writer": "1", "release": BLOCK_FENCE, "acquire": BLOCK_FENCE, "scope": "_block"}, None),
        ({"release": ""}, "only with a fence"),
        ({"release": "", "acquire": "", "qualifier": "volatile"}, "only with a fence"),
        ({"acquire": ""}, "no fence since"),
        ({"release": BLOCK_FENCE}, "block scope"),
        ({"acquire": BLOCK_FENCE}, "block scope"),
        ({"scope": "_block"}, "block scope"),
    ],
)
def test_a_flag_needs_a_fence_on_each_side_that_covers_both(changes, reason):
    report = assert_marked(marked_if(reason, flag(**changes)), (3, 32), zeros(1), zeros(1), zeros(1))
    assert reason is None or any(reason in finding.witness.reason for finding in report.errors)


def test_a_write_after_the_fence_is_not_published():
    source = flag(release=f"{FENCE}; data[0] = 43; // <- race\n").replace("42;  // <- race", "42;")
    assert_marked(source, (3, 32), zeros(1), zeros(1), zeros(1))


@pytest.mark.parametrize(("fence", "faulty"), [(FENCE, False), ("", True)])
def test_a_volatile_flag_counts_as_atomic_after_a_fence(fence, faulty):
    source = f"""
    __global__ void k(int* chain, volatile int* ready) {{
        int b = blockIdx.x;
        if (threadIdx.x) return;
        if (b + 1 < gridDim.x) while (!ready[b + 1]) {{}}  // <- race
        {fence};
        chain[b] = chain[b + 1] + chain[gridDim.x - 1] + 1;
        {fence};
        ready[b] = 1;
    }}"""
    assert_marked(marked_if(faulty, source), (5, 32), zeros(6), zeros(5))


LAST_BLOCK = """
__global__ void k(int* total, $qualifier int* parts, unsigned* count) {
    __shared__ bool last;
    int t = threadIdx.x, n = gridDim.x * blockDim.x;
    parts[blockIdx.x * blockDim.x + t] = t;  // <- race
    $before
    if (t == 0) {
        $release
        last = atomicInc(count, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (!last) return;
    $acquire
    for (int i = t; i < n; i += blockDim.x) atomicAdd(total, parts[i]);
    __syncthreads();
    if (t == 0) { parts[0] = -1; *count = 0; }
}"""


@pytest.mark.parametrize(
    ("before", "release", "acquire", "faulty"),
    [
        ("__syncthreads();", "__threadfence();", "__threadfence();", False),
        ("__threadfence(); __syncthreads();", "", "__threadfence();", False),
        ("__threadfence(); __syncthreads();", "", "", False),
        ("__threadfence();", "", "__threadfence();", True),
        ("__syncwarp();", "__threadfence();", "__threadfence();", True),
        ("__syncthreads();", "", "__threadfence();", True),
    ],
)
def test_the_last_block_sees_what_barriers_and_fences_passed_on(before, release, acquire, faulty):
    qualifier = "" if acquire else "volatile"
    source = variant(LAST_BLOCK, before=before, release=release, acquire=acquire, qualifier=qualifier)
    assert_marked(marked_if(faulty, source), (5, 48), zeros(1), zeros(240), zeros(1, dtype=np.uint32))


@pytest.mark.parametrize(("absent", "faulty"), [(-1, False), (3, True)])
def test_one_reader_that_never_signals_is_found_among_many(absent, faulty):
    source = """
    __global__ void k(int* out, int* data, int* count, int absent, int expected) {
        int b = blockIdx.x;
        out[b] = data[0];  // <- race
        __threadfence();
        if (b != absent && atomicAdd(count, 1) == expected - 1) {
            __threadfence();
            data[0] = 1;
        }
    }"""
    assert_marked(marked_if(faulty, source), (8, 1), zeros(8), zeros(1), zeros(1), absent, 8 - faulty)


LOCK = """
def k(totals, locks):
    i, tries = cuda.grid(1), 0
    slot = i % 3
    while cuda.atomic.cas(locks, $lock, 0, 1) != 0:
        tries += 1
    $acquire
    totals[slot] += i  # <- race
    $release
    cuda.atomic.exch(locks, $lock, 0)
"""


@pytest.mark.parametrize(
    ("lock", "acquire", "release", "faulty"),
    [
        ("slot", "cuda.threadfence()", "cuda.threadfence()", False),
        ("i % 2", "cuda.threadfence()", "cuda.threadfence()", True),
        ("slot", "pass", "cuda.threadfence()", True),
        ("slot", "cuda.threadfence()", "pass", True),
        ("slot", "cuda.threadfence_block()", "cuda.threadfence_block()", True),
    ],
)
def test_a_lock_protects_what_is_always_touched_under_it(lock, acquire, release, faulty):
    source = marked_if(faulty, variant(LOCK, lock=lock, acquire=acquire, release=release))
    assert_marked(source, (2, 20), zeros(3), zeros(3), also=["same-value-race"] * faulty, orders=ORDERS[:3])


def test_a_lock_taken_inside_a_retry_loop_by_one_thread_of_each_block():
    source = """
    __global__ void k(int* sums, int* lock) {
        for (int round = 0; round < 2; ++round) {
            if (threadIdx.x == 0) {
                while (atomicExch(lock, 1)) {}
                __threadfence();
            }
            __syncthreads();
            sums[threadIdx.x] += 1;
            __syncthreads();
            if (threadIdx.x == 0) {
                __threadfence();
                atomicExch(lock, 0);
            }
        }
    }"""
    assert_marked(source, (4, 40), zeros(40), zeros(1))


def test_a_home_made_grid_barrier_can_be_used_again():
    source = """
    __device__ void meet(int* count, int goal) {
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(count, 1);
            while (atomicAdd(count, 0) < goal) {}
            __threadfence();
        }
        __syncthreads();
    }
    __global__ void k(int* a, int* count) {
        int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
        for (int step = 0; step < 3; ++step) {
            int value = a[(i + 40) % n] + a[0];
            meet(count, (2 * step + 1) * gridDim.x);
            a[i] = value;
            meet(count, (2 * step + 2) * gridDim.x);
        }
    }"""
    assert_marked(source, (4, 32), zeros(128), zeros(1))


def test_an_atomic_whose_result_is_ignored_observes_nothing():
    source = flag(writer="0").replace(
        "me == 0) {\n        while (atomicAdd(flag, 0) == 0) {}", "me == 40) {\natomicAdd(flag, 0);"
    )
    assert_marked(source, (2, 32), zeros(1), zeros(1), zeros(1))


def test_a_poll_is_not_ordered_by_the_signal_that_it_happens_to_see():
    source = """
    __global__ void k(int* flag) {
        if (blockIdx.x == 0) {
            *flag = 0;  // <- race
            __threadfence();
            atomicExch(flag, 1);
        } else {
            while (!atomicAdd(flag, 0)) {}
        }
    }"""
    assert_marked(source, (2, 1), zeros(1))


def test_a_volatile_store_that_only_some_threads_make_after_a_fence():
    source = """
    __global__ void k(volatile int* flag) {
        if (threadIdx.x == 3) __threadfence();
        *flag = 7;  // <- same-value-race
    }"""
    assert_marked(source, (1, 8), zeros(1))
