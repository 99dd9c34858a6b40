"""Atomic loads and stores, and the orders of atomics and fences."""

import numpy as np
import pytest

import kraise_lab as kl
from tests.check.marked import assert_marked, check, marked_if, variant, zeros
from tests.gpu.host.driver import ON_BOTH

MESSAGE = """
#include <cuda/atomic>
using namespace cuda;
__global__ void k(int* out, int* data, int* flags, int order) {
    atomic_ref<int, thread_scope_$scope> flag(flags[0]), other(flags[1]);
    int me = blockIdx.x * blockDim.x + threadIdx.x;
    if (me == 40) {
        data[0] = 42;  // <- race
        $send;
    }
    if (me == 0) {
        $receive;
        out[0] = data[0];
    }
}"""
RELAXED, ACQUIRE, RELEASE = (f"memory_order_{order}" for order in ("relaxed", "acquire", "release"))
SEND, RECEIVE = f"flag.store(1, {RELAXED})", f"while (!flag.load({RELAXED}))"


def message(send=f"flag.store(1, {RELEASE})", receive=f"while (!flag.load({ACQUIRE}))", scope="device"):
    return variant(MESSAGE, send=send, receive=receive, scope=scope)


def fenced(before, after):
    return {
        "send": f"atomic_thread_fence({before}); {SEND}",
        "receive": f"{RECEIVE}; atomic_thread_fence({after})",
    }


ORDERED = [
    {},
    {"send": "flag = 1", "receive": "while (!flag)"},
    {"send": f"flag.fetch_add(1, {RELEASE})", "receive": f"while (!flag.exchange(0, {ACQUIRE}))"},
    {"send": f"flag.store(1, {RELEASE}); flag.fetch_add(1, {RELAXED})"},
    {"send": f"__threadfence(); {SEND}"},
    {"receive": f"{RECEIVE}; __threadfence()"},
    {"receive": f"for (int seen = 0; flag.compare_exchange_weak(seen, 0, {RELAXED}, {ACQUIRE});)"},
    {"receive": f"{RECEIVE}; flag.load({ACQUIRE})"},
    {"receive": f"{RECEIVE}; flag.fetch_add(0, {ACQUIRE})"},
    fenced(RELEASE, ACQUIRE),
]
UNORDERED = [
    {"send": SEND},
    {"receive": RECEIVE},
    {"scope": "block"},
    {"send": f"other.store(1, {RELEASE}); {SEND}"},
    {"send": f"other.load({ACQUIRE}); {SEND}"},
    {"receive": f"{RECEIVE}; out[1] = other.load({ACQUIRE})"},
    {"receive": f"{RECEIVE}; other.load({ACQUIRE})"},
    {"receive": f"flag.load({ACQUIRE})"},
    fenced(ACQUIRE, RELEASE),
    fenced(RELAXED, ACQUIRE),
]


@pytest.mark.parametrize("parts", ORDERED + UNORDERED, ids=str)
def test_a_message_needs_a_release_that_an_acquire_sees(parts):
    source = marked_if(parts in UNORDERED, message(**parts))
    assert_marked(source, (2, 32), zeros(2), zeros(1), zeros(2), 0)


@pytest.mark.parametrize(
    ("parts", "advice"),
    [
        ({"send": SEND}, "memory_order_release"),
        ({"receive": RECEIVE}, "use `cuda::memory_order_acquire`"),
        ({"scope": "block"}, "thread_scope_device"),
        ({"send": ""}, "awaited value"),
    ],
)
def test_the_help_speaks_of_what_the_kernel_uses(parts, advice):
    report = check(message(**parts), (2, 32), zeros(2), zeros(1), zeros(2), 0)
    assert advice in report.errors[0].hint


def test_a_barrier_under_an_atomic_load_may_diverge():
    source = """#include <cuda/atomic>
    __global__ void k(int* x) { if (cuda::atomic_ref<int>(*x)) __syncthreads(); }"""
    assert [finding.kind for finding in kl.compile(source).check().findings] == ["possible-divergence"]


@pytest.mark.parametrize(("order", "faulty"), [(0, True), (3, False), (5, False)])
def test_an_order_may_be_chosen_at_run_time(order, faulty):
    source = marked_if(faulty, message(send="flag.store(1, memory_order(order))"))
    assert_marked(source, (2, 32), zeros(2), zeros(1), zeros(2), order)


@pytest.mark.parametrize(
    ("access", "faulty"), [("y[t] = x[0]", False), ("x[0] = 1", True), ("atomicAdd(x, 1)", False)]
)
def test_an_atomic_load_is_a_read(access, faulty):
    source = f"""
    #include <cuda/atomic>
    __global__ void k(int* y, int* x) {{
        int t = threadIdx.x;
        if (t) y[t] = cuda::atomic_ref<int>(x[0]).load();  // <- race
        else {access};
    }}"""
    assert_marked(marked_if(faulty, source), (1, 8), zeros(8), zeros(1))


def test_an_array_that_is_only_loaded_may_be_read_only():
    source = "#include <cuda/atomic>\n__global__ void k(int* y, int* x) { *y = cuda::atomic_ref<int>(*x); }"
    y, x = zeros(1), np.array([5], np.int32)
    x.flags.writeable = False
    kl.compile(source)[1, 1](y, x)
    assert y[0] == 5


def test_threads_may_store_different_values_atomically_and_then_agree_on_one(each_backend):
    source = """
    #include <cuda/atomic>
    __global__ void k(int* y, int* x) {
        cuda::atomic_ref<int> last(*x);
        last.store(threadIdx.x + 1, cuda::memory_order_relaxed);
        __syncthreads();
        y[threadIdx.x] = last;
    }"""
    y, x = zeros(40), zeros(1)
    kl.compile(source).launch(1, 40)(y, x)
    assert 1 <= x[0] <= 40 and (y == x[0]).all()


@pytest.mark.parametrize("parts", [ORDERED[0], ORDERED[-1]], ids=["accesses", "fences"])
def test_a_message_arrives_when_it_runs(parts, each_backend):
    out = zeros(2)
    kl.compile(message(**parts)).launch(2, 32)(out, zeros(1), zeros(2), 0)
    assert out[0] == 42


@ON_BOTH
@pytest.mark.usefixtures("any_gpu")
def test_a_message_arrives_through_the_printed_cuda():
    out = zeros(2)
    kl.compile(message()).launch(ndrange=50, block=64, backend="cuda")(out, zeros(1), zeros(2), 0)
    assert out[0] == 42


@pytest.mark.parametrize(
    ("stage", "arch", "wanted"),
    [
        ("ir", None, ["store.release.device", "load.acquire.device"]),
        ("llvm", None, ["store atomic", "load atomic", '("device") release', '("device") acquire']),
        ("gcn", "gfx942", ["global_store_dword", "buffer_inv"]),
        ("gcn", "gfx90a", ["global_store_dword", "buffer_wbinvl1_vol"]),
    ],
)
def test_the_code_shows_loads_and_stores(stage, arch, wanted):
    text = kl.compile(message())[2, 32].code(stage, zeros(2), zeros(1), zeros(2), 0, arch=arch)
    assert all(word in text for word in wanted) and "cas" not in text.replace("cast", ""), text
