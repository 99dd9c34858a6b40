"""Interrupts, forks and pickles leave a process that can go on launching."""

import copy
import os
import pickle
import signal
import subprocess
import sys
import threading
from textwrap import dedent

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda
from kraise_lab.interrupts import safely_interrupted
from tests.runtime.kernels import copy_2d, scale

START = """
import signal, sys, numpy as np, kraise_lab as kl
signal.signal(signal.SIGINT, signal.default_int_handler)
y = np.zeros(1)
launch = kl.compile("def k(y): y[0] += 1").launch(1, 1, backend="xla")
"""


def output_of(script):
    command = [sys.executable, "-c", START + dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def usual_interrupts():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_an_interrupt_while_jax_is_imported_waits_for_the_import():
    assert output_of("""
        class Interrupter:
            def find_spec(self, name, *_):
                if name in ("jaxlib.xla_client", "jax._src.core"):
                    signal.raise_signal(signal.SIGINT)

        sys.meta_path.insert(0, Interrupter())
        try:
            launch(y)
        except KeyboardInterrupt:
            print("jax.numpy" in sys.modules, y[0])
        launch(y)
        print(y[0])
    """).split() == ["True", "0.0", "1.0"]


def test_an_interrupt_that_a_finaliser_swallows_is_not_lost(usual_interrupts, monkeypatch):
    class Interrupting:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)
    with pytest.raises(KeyboardInterrupt):
        safely_interrupted(lambda: bool(Interrupting()))()


def test_an_interrupt_stops_a_vast_reduction(usual_interrupts, each_backend):
    source = """
    def k(y, x):
        i = cuda.grid(1)
        total = float32(0)
        for j in range(x.size):
            total += math.sin(x[i] - x[j])
        y[i] = total
    """
    y, x = np.zeros(1 << 21, np.float32), np.ones(1 << 21, np.float32)
    launch = kl.compile(source).launch(ndrange=y.size, check=False)
    launch.precompile(y, x)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        launch(y, x)  # It would take hours, and the process could not end before it did.
    scale.launch(1, 4)(y[:4], x[:4])
    assert y.sum() == 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_launches_on_xla_until_its_parent_has_and_then_says_to_use_spawn():
    assert output_of("""
        import multiprocessing

        def work(_):
            launch(y)
            return y[0]

        def verdict(_):
            return launch.check(y).ok

        for _ in range(2):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                try:
                    print(pool.map_async(work, [0]).get(100)[0])
                except kl.BackendError as error:
                    print("spawn" in str(error), pool.map_async(verdict, [0]).get(100)[0])
            launch(y)
    """).split() == ["1.0", "True", "True"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_compiles_and_launches_on_the_cpu_after_its_parent_has():
    assert output_of("""
        import multiprocessing

        def total(step):
            x = np.zeros(1 << 22, np.int8)  # Enough for several workers.
            source = f"def k(x): x[cuda.grid(1)] += {step}"
            kl.compile(source).launch(ndrange=x.size, backend="cpu", check=False)(x)
            return x.mean()

        print(total(1))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map_async(total, [1, 2]).get(100))
        print(total(3))
    """).split() == ["1.0", "1.0", "2.0", "3.0"]


def again(thing):
    return pickle.loads(pickle.dumps(thing))


def local_kernel(shift):
    table = np.array([10, 20], np.int32)

    @cuda.jit(device=True)
    def shifted(v):
        return v + shift

    @cuda.jit("void(int64[:])", check="warn")
    def k(y):
        y[cuda.grid(1)] = kl.block_reduce(shifted(table[cuda.grid(1)]), lambda a, b: a + b)

    return k


TEXT = """
import numba
from numba import float32
N = 1
x = open
def twice(v): return float32(2 * v)
def k(y): y[numba.cuda.threadIdx.x] = twice(N)
"""
KERNELS = {
    "local": (lambda: local_kernel(6), 42),
    "text": (lambda: kl.compile(TEXT, defines={"N": 21}), 42),
    "C++": (
        lambda: kl.compile(
            "template <int A> __global__ void k(long long* y) { y[threadIdx.x] = A * N; }",
            "k<2>",
            defines={"N": 21},
        ),
        42,
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_and_its_launch_pickle_and_the_copies_run(name, each_backend):
    make, answer = KERNELS[name]
    launch = make().launch(1, 2)
    launch(np.zeros(2, np.int64))
    for other in (again(launch), again(again(launch.kernel)).launch(1, 2)):
        other(y := np.zeros(2, np.int64))
        assert (y[0], repr(other)) == (answer, repr(launch))
    assert copy.deepcopy(launch).kernel is launch.kernel


def test_a_copy_runs_in_another_process_with_its_variables_and_annotations(tmp_path):
    counter = kl.compile("__device__ int n; __global__ void k(double* y) { y[0] = n; }")
    counter.symbols["n"] = 7
    (tmp_path / "kernels").write_bytes(pickle.dumps((counter, local_kernel(6), copy_2d)))
    assert output_of(f"""
        import pickle
        counter, local, copy_2d = pickle.load(open({str(tmp_path / "kernels")!r}, "rb"))
        print(counter[1, 1].replay(y)[0][0], local[1, 2].replay(np.zeros(2, np.int64))[0][0])
        print(copy_2d[1, 1].bind(np.zeros((1, 1)), np.zeros((1, 1))).program.params[1].const)
    """).split() == ["7.0", "42", "True"]


def test_what_cannot_be_pickled_is_named():
    lock = threading.Lock()

    @cuda.jit
    def k(y):
        y[0] = lock.count

    with pytest.raises(pickle.PicklingError, match=r"k cannot be pickled.*lock"):
        pickle.dumps(k)


def test_errors_and_warnings_pickle_with_their_findings():
    with pytest.raises(kl.KernelError) as caught:
        kl.compile("def k(y): y[0] += 1")[1, 2](np.zeros(1))
    error = again(caught.value)
    assert (str(error), error.ran, error.report.errors[0].kind) == (str(caught.value), False, "race")
    assert again(kl.KernelWarning("k", error.report.errors[0])).finding.kind == "race"
