"""Every operation and intrinsic of the IR, emitted as C++ and run."""

import numpy as np
import pytest

from kraise_lab.backends import Job
from kraise_lab.backends.cuda import launching
from kraise_lab.ir import Type
from tests.backends.cuda.llvm import programs
from tests.gpu.host.driver import ON_BOTH, HostDriver

pytestmark = [ON_BOTH, pytest.mark.usefixtures("any_gpu")]


def run(trial):
    printed = launching.prepare(Job(trial.program, trial.geometry), trial.args)(trial.args, 0)
    trial.assert_right()
    return printed


@pytest.mark.parametrize("type", programs.TYPES, ids=str)
def test_every_intrinsic_matches_its_definition(type, any_gpu, monkeypatch):
    if type.is_integer and isinstance(any_gpu, HostDriver):
        # Dividing by zero ends the process on a CPU.
        values = programs.edge_values(type)
        monkeypatch.setattr(programs, "edge_values", lambda _: np.where(values, values, 4))
    trial = programs.intrinsics(type)
    for check in trial.checks:
        if check.label.startswith("lgamma"):
            # CUDA gives its error no bound between -10.001 and -2.264, where it has its zeros.
            check.defined = check.defined & (trial.args[0].astype("f8") != -2.5)
    run(trial)


@pytest.mark.parametrize("type", [type for type in programs.TYPES if type is not Type.BOOL], ids=str)
def test_every_atomic_in_every_space(type):
    run(programs.atomics(type))


def test_warp_operations_and_barriers():
    run(programs.warps())


def test_addresses_refs_and_more_than_48_kb_of_dynamic_shared_memory():
    run(programs.memory())


def test_grid_sync_does_not_wait_for_threads_past_an_ndrange():
    run(programs.ragged_grid())


def test_what_a_kernel_prints_comes_back_as_text():
    assert run(programs.printing()) == programs.PRINTED
