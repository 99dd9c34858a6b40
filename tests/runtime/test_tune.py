import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import backends, cuda
from kraise_lab.ir import Geometry
from kraise_lab.runtime.tune import Trial, Tuning
from tests.gpu.host.driver import ON_BOTH

ACCUMULATE = "def accumulate(y, x):\n    i = cuda.grid(1)\n    y[i] += x[i]\n"


def notes(tuned):
    return {trial.geometry.block[0]: trial.note for trial in tuned.tuning.trials}


@ON_BOTH
@pytest.mark.parametrize("place", [np.array, cuda.to_device])
def test_every_form_is_timed_and_the_arguments_stay_as_they_were(any_gpu, place):
    y, x = place(np.ones(64, "f4")), place(np.arange(64, dtype="f4"))
    tuned = kl.compile(ACCUMULATE)[2, 32].tune(y, x)
    timed = [trial.backend for trial in tuned.tuning.trials if trial.seconds > 0]
    assert timed == [backend.name for backend in backends.present()] == ["cuda", "cpu", "xla"]
    assert tuned.backend == tuned.tuning.best.backend
    assert np.asarray(y).tolist() == [1] * 64
    for backend in timed:
        tuned.replace(backend=backend)(y, x)
    assert np.asarray(y).tolist() == list(range(1, 193, 3))


@ON_BOTH
def test_a_block_that_the_kernel_was_not_written_for_is_never_launched(any_gpu):
    kernel = kl.compile("""
def staged(y, x):
    tile = cuda.shared.array(256, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    tile[t] = x[i]
    y[i] = tile[t]
""")
    found = notes(kernel.launch(ndrange=1024).tune(np.zeros(1024, "f4"), np.ones(1024, "f4")))
    assert found[64] == found[256] == ""
    assert "out-of-bounds" in found[512]


def test_a_block_that_changes_the_result_is_ruled_out():
    kernel = kl.compile("def ranks(y):\n    y[cuda.grid(1)] = cuda.threadIdx.x\n")
    launch, y = kernel.launch(ndrange=64), np.zeros(64, "i4")
    tuned = launch.tune(y)
    assert notes(tuned) == {64: "", 32: "`y` differs: [32] is 0, not 32"}
    assert tuned.block == (64, 1, 1)


def test_each_run_starts_from_the_callers_contents(host_gpu):
    # From any other contents the assertion would fail.
    kernel = kl.compile("def once(y):\n    assert y[0] == 0\n    y[0] = 1\n")
    assert kernel[1, 1].tune(cuda.to_device(np.zeros(1))).tuning.trials[0].seconds


def test_a_faulty_kernel_is_not_tuned():
    with pytest.raises(kl.KernelError, match="out-of-bounds"):
        kl.compile(ACCUMULATE)[3, 32].tune(np.ones(64), np.ones(64))


def test_the_table_marks_the_best_and_a_tie_keeps_the_first():
    small, large = Geometry((4, 1, 1), (32, 8, 1)), Geometry((1, 1, 1), (1024, 1, 1))
    trials = Trial("cuda", small, 0.002), Trial("xla", small, 0.00199), Trial("cpu", large, None, "differs")
    assert str(Tuning(trials)).split("\n") == [
        "  form             block         ms",
        "* native          32 x 8      2.000",
        "  raised          32 x 8      1.990",
        "  compiled          1024          -  differs",
    ]
