"""A launch that was not wholly checked stays inside its arrays, and says if it tried to leave them."""

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import backends, cuda
from kraise_lab.runtime import verdicts
from kraise_lab.versions.of_jax import enable_x64
from tests.samples import workload

pytestmark = pytest.mark.filterwarnings("ignore:.*unwritten-output:kraise_lab.KernelWarning")

SCATTER = {
    "python": "def k(y, at):\n    i = cuda.grid(1)\n    y[at[i]] = 1\n",
    "cuda": "__global__ void k(float* y, const int* at) {\n int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    " y[at[i]] = 1; }",
}
GATHER = "def k(y, x, at):\n    i = cuda.grid(1)\n    y[i] = x[at[i]]\n"
ROWS = "def k(y, at):\n    t = cuda.threadIdx.x\n    "
FLAT = "__global__ void k(float* y, const long long* at) {\n int t = threadIdx.x;\n "

# Each has four threads, an array of four rows of four, and its faulty access on the last line.
STRAYS = {
    "a store past its row": ROWS + "y[t, at[t]] = -1",
    "a load past its row": ROWS + "y[t, 0] = y[t, at[t]] + 100",
    "an atomic": ROWS + "cuda.atomic.add(y, (t, at[t]), 100)",
    "an atomic whose result is used": ROWS + "y[t, 0] = 100 + cuda.atomic.exch(y, (t, at[t]), -1)",
    "a slice of a length from data": ROWS + "row = y[t, : at[0] + 2]\n    row[at[t]] = -1",
    "shared memory": ROWS + "s = cuda.shared.array((4, 4), float32)\n    for j in range(4): s[t, j] = j + 1\n"
    "    y[t, 0] = s[t, at[t]]",
    "dynamic shared memory": ROWS + "s = cuda.shared.array(0, float32)\n    s[t] = t + 1\n"
    "    cuda.syncthreads()\n    y[t, 0] = s[at[t]]",
    "local memory": ROWS + "a = cuda.local.array(4, float32)\n    for j in range(4): a[j] = j + 1\n"
    "    a[at[t]] = 9; y[t, 0] = a[0] + a[3]",
    "a constant table": ROWS + "y[t, 0] = (5, 6, 7, 8)[at[t]]",
    "a loop": ROWS + "for j in range(20):\n        y[t, at[t] + j // 19] += 1",
    "a pointer": FLAT + "y[4 * at[t] + t] = -1; }",
    "a float4": FLAT + "if (t == 2) ((float4*)y)[at[t]] = make_float4(1, 1, 1, 1); }",
    "a pointer's atomic": FLAT + "atomicAdd(y + 4 * at[t] + t, 100.f); }",
    "a local array": FLAT + "float a[4] = {1, 2, 3, 4};\n y[t] = a[at[t]]; }",
    "a member of a struct": "struct Row { float head[2], tail[2]; }; "
    + FLAT
    + "((Row*)y)[t].head[at[t] - 1 - (at[t] == 4)] = -1; }",
    "one of two arrays": FLAT + "float a[4] = {1, 2, 3, 4}, b[2] = {5, 6};\n y[t] = (t ? a : b)[at[t]]; }",
}


def rows():
    return np.arange(1, 17, dtype=np.float32).reshape(4, 4)


def at(bad):
    return np.array([1, 1, bad, 1])


def launch_of(source, *sizes, **settings):
    return kl.compile(source).launch(*sizes, **settings)


@pytest.mark.parametrize("language", SCATTER)
def test_one_bad_index_in_a_launch_that_is_only_sampled(language, each_backend):
    n, bad = 1 << 20, 700_001
    y, places = np.zeros(n, np.float32), np.arange(n, dtype=np.int32)
    places[bad] = n
    with pytest.raises(kl.KernelError) as caught:
        launch_of(SCATTER[language], n // 256, 256)(y, places)
    (finding,) = caught.value.report.errors
    thread = finding.witness.site.thread
    assert (caught.value.ran, finding.kind, finding.lines) == (True, "out-of-bounds", (3,))
    assert (thread.block[0], thread.rank) == divmod(bad, 256)
    assert (finding.witness.index, finding.witness.extent) == (n, n)
    assert np.flatnonzero(y == 0).tolist() == [bad]


@pytest.mark.parametrize("name", STRAYS)
def test_a_stray_access_touches_nothing_and_is_reported_at_its_line(name, each_backend):
    launch = launch_of(STRAYS[name], 1, 4, shared_bytes=16)
    launch(rows(), at(1))
    for bad in (4, -5, 2**32 + 1, -(2**33)):
        y, expected = rows(), launch.replay(rows(), at(bad))[0]
        with pytest.raises(kl.KernelError) as caught:
            launch(y, at(bad))
        found, checked = caught.value.report.errors[0], launch.check(rows(), at(bad)).errors[0]
        assert caught.value.ran and found.lines == (STRAYS[name].count("\n") + 1,)
        assert (found.witness.site.thread, found.witness.index, found.witness.extent) == (
            checked.witness.site.thread,
            checked.witness.index,
            checked.witness.extent,
        )
        assert y.tolist() == expected.tolist()


def test_a_store_does_not_spill_into_an_argument_that_overlaps(each_backend):
    source = "__global__ void k(float* y, float* z, const int* at) { y[at[0]] = 1; z[0] = 2; }"
    memory = np.zeros(8, np.float32)
    launch_of(source, 1, 1, check=False)(memory[:4], memory[2:], np.array([6], np.int32))
    assert memory.tolist() == [0, 0, 2, 0, 0, 0, 0, 0]


def test_a_null_pointer_behind_a_test_of_data(each_backend):
    launch = launch_of("__global__ void k(int* y, int* p) { if (y[0]) y[1] = *p; }", 1, 1)
    launch(np.zeros(2, np.int32), None)
    with pytest.raises(kl.KernelError, match="null pointer"):
        launch(np.ones(2, np.int32), None)


def test_a_list_that_overflows_at_a_later_step(each_backend):
    source = (
        "def k(cells, count):\n    i = cuda.grid(1)\n    cells[i % 2, cuda.atomic.add(count, i % 2, 1)] = 1"
    )
    launch, cells, count = launch_of(source, 1, 4), np.zeros((3, 5), np.int32), np.zeros(2, np.int32)
    launch(cells, count)
    launch(cells, count)
    with pytest.raises(kl.KernelError, match="index 5 on axis 1"):
        launch(cells, count)
    assert (cells.sum(1).tolist(), count.tolist()) == ([5, 5, 0], [6, 6])


def test_a_time_step_between_two_powers_of_two(monkeypatch, each_backend):
    monkeypatch.setattr(verdicts, "CHECKING_SECONDS", 0)
    launch, history = launch_of("def k(history, step): history[step] = step", 1, 1), np.zeros(50)
    for step in range(50):
        launch(history, step)
    with pytest.raises(kl.KernelError, match="index 50") as caught:
        launch(history, 50)
    assert caught.value.ran and history.tolist() == list(range(50))


def test_a_constant_that_changed(each_backend):
    launch = launch_of(
        "__constant__ int shift; __global__ void k(int* y) { y[threadIdx.x + shift] = 1; }", 1, 4
    )
    launch(np.zeros(4, np.int32))
    launch.kernel.symbols["shift"] = 1
    with pytest.raises(kl.KernelError, match="element 4 of `y`"):
        launch(y := np.zeros(4, np.int32))
    assert y.tolist() == [0, 1, 1, 1]


def test_warn_warns_and_false_says_nothing(recwarn, each_backend):
    for check, warnings in (("warn", 1), (False, 0)):
        launch, y = launch_of(GATHER, 1, 4, check=check), np.zeros(4)
        launch(y, np.arange(4.0), at(1))
        recwarn.clear()
        launch(y, np.arange(4.0), at(4))
        assert y.tolist() == [1, 1, 0, 1]
        assert [(w.message.finding.kind, w.filename) for w in recwarn] == [
            ("out-of-bounds", __file__)
        ] * warnings


def test_a_kernel_that_prints_is_guarded_too(capsys, each_backend):
    launch = launch_of(SCATTER["python"] + "    print(i)", 1, 4)
    launch(np.zeros(4), np.arange(4))
    with pytest.raises(kl.KernelError, match="index 4"):
        launch(np.zeros(4), np.arange(1, 5))
    assert capsys.readouterr().out.split() == list("01230123")


def test_a_staged_or_fresh_array_gets_its_results_before_the_error(each_backend):
    launch, y = launch_of(SCATTER["python"], 1, 4), np.zeros(4, ">f4")
    launch(y.copy(), np.arange(4))
    with pytest.raises(kl.KernelError):
        launch(y, np.arange(1, 5))
    assert y.tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("x64", [False, True])
def test_as_jax_raises_eagerly_and_under_every_transformation(x64, each_backend):
    function, y, x = launch_of(GATHER, 1, 4).as_jax("y"), np.zeros(4, "f4"), np.arange(4, dtype="f4")
    with enable_x64(x64):
        function(y, x, at(1))
        with pytest.raises(kl.KernelError, match="index 4") as caught:
            function(y, x, at(4))
        assert caught.value.ran
        slope = jax.jit(jax.grad(lambda x, places: function(y, x, places).sum()))
        batched = jax.jit(jax.vmap(function, (None, None, 0)))
        assert slope(x, at(2)).tolist() == [0, 3, 1, 0]
        assert batched(y, x, np.stack([at(0), at(3)])).tolist() == [[1, 1, 0, 1], [1, 1, 3, 1]]
        for call in (lambda: slope(x, at(4)), lambda: batched(y, x, np.stack([at(0), at(4)]))):
            with pytest.raises(Exception, match=r"(?s)KernelError.*\[out-of-bounds\].*reads `x`"):
                jax.block_until_ready(call())


def test_a_stray_read_has_no_derivative(each_backend):
    function, y = launch_of(GATHER, 1, 4, check=False).as_jax("y"), np.zeros(4, "f4")
    assert jax.jit(jax.grad(lambda x: function(y, x, at(4)).sum()))(y).tolist() == [0, 3, 0, 0]


def test_under_jit_warn_warns_and_false_reads_zero(each_backend):
    args = np.zeros(4, "f4"), np.arange(4, dtype="f4"), at(4)
    assert jax.jit(launch_of(GATHER, 1, 4, check=False).as_jax("y"))(*args).tolist() == [1, 1, 0, 1]
    with pytest.warns(kl.KernelWarning, match="out-of-bounds"):
        assert jax.jit(launch_of(GATHER, 1, 4, check="warn").as_jax("y"))(*args).tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize("language", ["PYTHON", "CUDA"])
@pytest.mark.parametrize("name", ["saxpy", "matmul_tiled", "blur", "softmax", "block_scan", "transpose"])
def test_a_regular_kernel_gets_no_guards(name, language):
    sample = workload(name)
    settings, args = sample.problem(sample.SIZES["test"])
    bound = kl.compile(getattr(sample, language), sample.KERNEL).launch(**settings).bind(*args)
    job, static = backends.Job(bound.program, bound.geometry), frozenset(range(len(args)))
    assert backends.TABLE["xla"].doubts(job, bound.values, static) == {}


def test_what_a_check_cleared_for_any_input_gets_no_guards(monkeypatch):
    monkeypatch.setattr(backends.TABLE["xla"], "doubts", lambda *_: pytest.fail("it was looked at again"))
    source = "def k(y): y[cuda.popc(cuda.threadIdx.x * 3 + 1) * 4 + cuda.threadIdx.x] = 1"
    launch_of(source, 1, 4, backend="xla")(y := np.zeros(16))
    assert y.sum() == 4


@pytest.mark.gpu
def test_arrays_on_a_gpu_are_guarded(each_backend):
    launch, y = launch_of(SCATTER["python"], 1, 4), cuda.to_device(np.zeros(4))
    launch(cuda.to_device(np.zeros(4)), cuda.to_device(np.arange(4)))
    with pytest.raises(kl.KernelError, match="index 4"):
        launch(y, cuda.to_device(np.arange(1, 5)))
    assert y.copy_to_host().tolist() == [0, 1, 1, 1]


def test_guards_work_under_shard_map(each_backend):
    function, mesh = (
        launch_of(GATHER, 1, 4).as_jax("y"),
        jax.make_mesh((1,), ("n",), (jax.sharding.AxisType.Auto,)),
    )
    split = jax.shard_map(
        function, mesh=mesh, in_specs=(jax.P("n"), jax.P(), jax.P("n")), out_specs=jax.P("n")
    )
    y, x = np.zeros(4, "f4"), np.arange(4, dtype="f4")
    assert jax.jit(jax.grad(lambda x: split(y, x, at(2)).sum()))(x).tolist() == [0, 3, 1, 0]
    with pytest.raises(Exception, match="out of bounds"):
        jax.block_until_ready(jax.jit(split)(y, x, at(4)))


@pytest.mark.parametrize(
    "source",
    [
        "def k(y, x):\n    i = 0\n    while x[i] != 7: i += 1\n    y[0] = i",
        "def k(y, x):\n    i = 0\n    while True:\n        if x[i] > 6: break\n        i += 1\n    y[0] = i",
        "__global__ void k(long long* y, long long* x) { int i = 0; while (x[i] - 7 && *x) i++; *y = i; }",
        "__global__ void k(long long* y, long long* x) { auto p = x; while (*p != 7) p++; *y = p - x; }",
    ],
)
def test_a_search_that_runs_off_the_end_stops(source, each_backend):
    launch, y = launch_of(source, 1, 1), np.zeros(1, np.int64)
    launch(y, at(7))
    assert y[0] == 2
    with pytest.raises(kl.KernelError, match=r"(index|element) 4"):
        launch(y, at(1))


def test_a_search_with_a_count_runs_to_it(each_backend):
    source = "def k(y, x):\n    for i in range(40):\n        if x[i] == 7: break\n        y[0] += 1"
    launch_of(source, 1, 1, check=False)(y := np.zeros(1), at(1))
    assert y[0] == 40


def test_a_guarded_kernel_can_be_exported():
    gather = kl.compile("def k(y, x, at):\n    i = cuda.grid(1)\n    y[i] = x[at[i]]")[1, 2].as_jax("y")
    y, x = np.zeros(2, np.float32), np.array([5, 6, 7], np.float32)
    exported = jax.export.export(jax.jit(gather))(y, x, np.zeros(2, np.int32))
    restored = jax.export.deserialize(exported.serialize())
    assert restored.call(y, x, np.array([2, 9], np.int32)).tolist() == [7, 0]
