"""Emitted kernels against the simulator, where C++ would mean something else than Python."""

from textwrap import dedent

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.backends import Job
from tests.differential.kernels import generate
from tests.differential.routes import Trial
from tests.gpu.host.driver import ON_BOTH

pytestmark = [ON_BOTH, pytest.mark.usefixtures("any_gpu")]


def agreed_text(source, *args, block=8):
    launch = kl.compile(dedent(source)).launch(1, block, backend="cuda")
    expected = launch.replay(*args)
    launch(*args)
    for got, wanted in zip(args, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
    return launch.code("cuda", *args)


def test_a_short_loop_hands_over_when_its_numbers_outgrow_32_bits():
    source = """
        def k(peak, trips, start):
            i = cuda.grid(1)
            v, top, count = start[i], 0, 0
            while v != 1 and count < 700:
                v = 3 * v + 1 if v & 1 else v // 2
                if v % 1000 == 999:
                    break
                top = max(top, v)
                count += 1
            peak[i], trips[i] = top, count
    """
    peak, start = np.zeros(8, "i8"), np.array([1, 27, 159487, 2**29 - 1, 2**29, 2**31 - 1, -5, 0], "i4")
    assert "in 32 bits" in agreed_text(source, peak, np.zeros(8, "i8"), start)
    assert peak.max() > 2**32


def test_a_loop_whose_threads_meet_is_not_split():
    source = """
        def k(y, start):
            v = start[cuda.grid(1)]
            for _ in range(9):
                v = (3 * v + 1 if v & 1 else v >> 1) + 2
                cuda.syncthreads()
            y[cuda.grid(1)] = v
    """
    assert "in 32 bits" not in agreed_text(source, np.zeros(8, "i8"), 7 ** np.arange(4, 12, dtype="i4"))


def test_thread_indices_are_signed_as_in_python():
    source = """
        def k(y):
            t = cuda.threadIdx.x
            y[t, 0] = (cuda.threadIdx.x - 3) // 2
            y[t, 1] = cuda.threadIdx.x - cuda.blockDim.x < -4
            y[t, 2] = (cuda.threadIdx.x - 3) % 5
            y[t, 3] = cuda.threadIdx.x * 1_000_000_000
            y[t, 4] = (cuda.threadIdx.x - 5) >> 1
    """
    agreed_text(source, np.zeros((8, 5)))


def test_variables_may_swap_and_may_be_named_like_anything_in_cpp():
    source = """
        def min(new, float, threadIdx, λ):
            double, expf, blockDim = 1, 2, cuda.blockDim.x
            for int in range(threadIdx):
                double, expf, blockDim = expf, blockDim, double + expf
            new[cuda.threadIdx.x] = double + 10 * expf + 100 * blockDim + λ + math.exp(float[0])
    """
    agreed_text(source, np.zeros(8), np.zeros(1, "f4"), 5, 0.5)


def test_memory_that_is_written_under_one_type_is_read_under_another():
    source = """
        def k(y, x, i):
            x[0] = 1.0
            x.view(int32)[i] = 0x40000000
            y[0] = x[0]
    """
    agreed_text(source, np.zeros(1, "f4"), np.zeros(2, "f4"), 0, block=1)


@pytest.mark.parametrize("seed", range(20))
def test_a_generated_kernel_of_either_language(seed, monkeypatch):
    monkeypatch.setattr(Job, "as_written", None)  # C++ goes through the emitter too, as under an ndrange.
    assert not Trial(generate(seed)).attempt("cuda")
