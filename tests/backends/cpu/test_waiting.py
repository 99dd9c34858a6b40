"""Threads that wait for each other, with many more blocks than cores."""

import numpy as np
import pytest

import kraise_lab as kl

pytestmark = pytest.mark.timeout(method="thread")  # A signal cannot stop machine code in the main thread.

BLOCKS = 37

LOCKED = {
    "python": """
def k(total, lock):
    while cuda.atomic.cas(lock, 0, 0, 1) != 0:
        pass
    cuda.threadfence()
    total[0] += cuda.grid(1)
    cuda.threadfence()
    cuda.atomic.exch(lock, 0, 0)
""",
    "cuda": """__global__ void k(int* total, int* lock) {
    for (bool done = false; !done;)
        if (atomicCAS(lock, 0, 1) == 0) {
            __threadfence();
            *total += blockIdx.x * blockDim.x + threadIdx.x;
            __threadfence();
            atomicExch(lock, 0);
            done = true;
        }
}""",
}

# Each of a line of warps or blocks waits for its neighbour's sum, and passes on its own.
RELAY = """__global__ void k(int* sums, int* ready, int step) {{
    int me = {me}, from = me - step;
    if ({leads}) {{
        int before = 0;
        if (from >= 0 && from < {count}) {{
            while (atomicAdd(&ready[from], 0) == 0) {{}}
            __threadfence();
            before = sums[from];
        }}
        sums[me] = before + me;
        __threadfence();
        atomicExch(&ready[me], 1);
    }}
    __syncthreads();
    atomicAdd(&ready[{count}], sums[me]);
}}"""
RELAYS = {
    "warps": (RELAY.format(me="threadIdx.x / 32", leads="threadIdx.x % 32 == 3", count=8), 1, 256, 8),
    "blocks": (
        RELAY.format(me="blockIdx.x", leads="threadIdx.x == 3", count="gridDim.x"),
        BLOCKS,
        32,
        BLOCKS,
    ),
}

ROTATE = """
def k(a, b, rounds):
    own = cuda.shared.array(48, int64)
    i, t, grid = cuda.grid(1), cuda.threadIdx.x, cuda.cg.this_grid()
    own[47 - t] = i
    kept = a[i]
    for _ in range(rounds):
        b[i] = a[(i + 100) % a.size]
        grid.sync()
        a[i] = b[i] + 1
        grid.sync()
    b[i] = own[t] + kept
"""


def ints(size):
    return np.zeros(size, np.int32)


@pytest.mark.parametrize("language", LOCKED)
def test_every_thread_takes_a_lock_in_turn(language, cores):
    kl.compile(LOCKED[language]).launch(BLOCKS, 40, check=False)(total := ints(1), lock := ints(1))
    assert (total[0], lock[0]) == (sum(range(BLOCKS * 40)), 0)


@pytest.mark.parametrize("between", RELAYS)
def test_a_flag_passes_to_a_later_and_to_an_earlier_neighbour(between, cores):
    source, grid, block, count = RELAYS[between]
    launch = kl.compile(source).launch(grid, block, check=False)
    for step in (1, -1):
        launch(sums := ints(count), ready := ints(count + 1), step)
        assert sums.tolist() == np.arange(count)[::step].cumsum()[::step].tolist()
        assert ready[-1] == 32 * sums.sum()


def test_a_volatile_flag_in_shared_memory_comes_from_the_last_warp(cores):
    source = """__global__ void k(int* y) {
        __shared__ volatile int flag, data;
        if (threadIdx.x == 0) flag = 0;
        __syncthreads();
        if (threadIdx.x == 95) { data = blockIdx.x + 1; __threadfence_block(); flag = 1; }
        while (!flag) {}
        __threadfence_block();
        y[blockIdx.x * 96 + threadIdx.x] = data;
    }"""
    kl.compile(source).launch(BLOCKS, 96, check=False)(y := ints((BLOCKS, 96)))
    assert (np.arange(1, BLOCKS + 1) == y.T).all()


def test_every_block_waits_for_all_the_others(cores):
    source = """__global__ void k(int* y, int* arrived) {
        if (threadIdx.x == 0) {
            atomicAdd(arrived, 1);
            while (atomicAdd(arrived, 0) < gridDim.x) {}
        }
        __syncthreads();
        y[blockIdx.x * blockDim.x + threadIdx.x] = atomicAdd(arrived, 0);
    }"""
    kl.compile(source).launch(300, 16, check=False)(y := ints(300 * 16), ints(1))
    assert (y == 300).all()


@pytest.mark.parametrize("blocks", [1, BLOCKS, 1000])
def test_a_grid_sync_keeps_registers_and_shared_memory(blocks, cores):
    places = np.arange(blocks * 48)
    a, b = 3 * places, np.zeros_like(places)
    kl.compile(ROTATE).launch(blocks, 48, check=False)(a, b, 50)
    np.testing.assert_array_equal(a, np.roll(3 * places, -100 * 50) + 50)
    np.testing.assert_array_equal(b, places.reshape(-1, 48)[:, ::-1].ravel() + 3 * places)


def test_tickets_are_given_once_each(cores):
    size = 1 << 21
    kernel = kl.compile("def k(y, n): y[cuda.atomic.add(n, 0, 1)] = cuda.grid(1)")
    kernel.launch(ndrange=size, check=False)(y := ints(size), n := ints(1))
    assert n[0] == size and (np.sort(y) == np.arange(size)).all()


def test_a_stray_is_found_at_its_line_though_the_scheduler_drops_a_dead_load():
    launch = kl.compile("""__global__ void k(int* y, int* x, int* top, int* where) {
        int t = threadIdx.x, slot = t % 1;
        float v = 2;
        for (int trip = 0; trip < t % 2 + 1; trip++) {
            int seen = atomicAdd(top + slot, 0);
            while (seen < t) { int found = atomicCAS(top + slot, seen, t); seen = found == seen ? t : found; }
            y[t] = v < 0 ? x[t + trip] : trip;
        }
        v = x[where[t]]; y[t] += v;
    }""").launch(grid=1, block=8, backend="cpu")
    y, x, top, where = (
        np.zeros(8, np.int32),
        np.full(9, 10, np.int32),
        np.zeros(1, np.int32),
        np.zeros(8, np.int32),
    )
    launch(y, x, top, where)
    assert (y.tolist(), top[0]) == ([10, 11] * 4, 7)
    where[3] = 99
    with pytest.raises(kl.KernelError, match=r"<kernel>:9"):
        launch(y, x, top, where)
