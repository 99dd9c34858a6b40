"""The PTX that LLVM makes, run on a real GPU."""

import ctypes

import numpy as np
import pytest

from kraise_lab.backends.cuda import llvm
from kraise_lab.ir import Type, ops
from tests.backends.cuda.llvm import programs
from tests.backends.cuda.llvm.assembling import assemble_ptx, libdevice, libdevice_as_ptx
from tests.backends.cuda.llvm.launching import Arguments
from tests.backends.cuda.llvm.samples import lowered_case, lowered_workload
from tests.gpu.device import Driver
from tests.samples import BASIC_WORKLOADS, CORRECT_CASES

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def driver():
    return Driver()


def ptx_of(trial, arch):
    return str(llvm.listing(trial.program, "ptx", arch, ndrange=trial.geometry.ndrange is not None))


def own_arch(driver):
    return "sm_{}{}".format(*driver.capability)


def launch(driver, trial, image=None):
    program, geometry = trial.program, trial.geometry
    if image is None:
        libdevice()
        image = ptx_of(trial, own_arch(driver)).encode()
    arguments = Arguments(program, geometry, trial.args)
    with driver.loaded(image, llvm.emit(program, llvm.find_target("ptx")).name) as kernel:
        addresses = [int(driver.cuMemAlloc(memory.size + 4)) for memory in arguments.memories]
        for address, memory in zip(addresses, arguments.memories, strict=True):
            driver.cuMemcpyHtoD(address, memory.ctypes.data, memory.size)
        values = [np.array(value) for value in arguments.values(addresses)]
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        settings = (kernel, *geometry.grid, *geometry.block, geometry.shared_bytes, 0, pointers.ctypes.data)
        if any(isinstance(op, ops.GridSync) for op in program.body.walk()):
            driver.cuLaunchCooperativeKernel(*settings)
        else:
            driver.cuLaunchKernel(*settings, 0)
        driver.cuCtxSynchronize()
        for address, memory in zip(addresses, arguments.memories, strict=True):
            driver.cuMemcpyDtoH(memory.ctypes.data, address, memory.size)
            driver.cuMemFree(address)
    arguments.write_back()


def run(driver, trial, image=None):
    launch(driver, trial, image)
    trial.assert_right()


@pytest.mark.parametrize("name", CORRECT_CASES)
def test_every_correct_case_gives_what_is_expected(driver, name):
    run(driver, lowered_case(name))


@pytest.mark.parametrize("language", ["python", "cuda"])
@pytest.mark.parametrize("name", BASIC_WORKLOADS)
def test_every_workload_gives_its_tensor_form(driver, name, language):
    run(driver, lowered_workload(name, language))


@pytest.mark.parametrize("type", programs.TYPES, ids=str)
def test_every_intrinsic_matches_its_definition(driver, type):
    run(driver, programs.intrinsics(type))


@pytest.mark.parametrize("type", programs.TYPES[1:], ids=str)
def test_every_atomic_in_every_space(driver, type):
    run(driver, programs.atomics(type))


@pytest.mark.parametrize("name", ["warps", "memory", "ragged_grid"])
def test_every_other_operation(driver, name):
    run(driver, programs.OPERATIONS[name]())


def test_what_stands_in_for_instructions_that_older_gpus_lack(driver):
    libdevice()
    for trial in programs.warps(), programs.intrinsics(Type.BF16), programs.atomics(Type.BF16):
        run(driver, trial, ptx_of(trial, "sm_75").encode())


def test_the_ptx_of_the_base_install_runs_once_it_is_linked(driver, monkeypatch):
    monkeypatch.setattr(llvm, "find_libdevice", lambda: None)
    trial, arch = programs.intrinsics(Type.F32), own_arch(driver)
    ptx = ptx_of(trial, arch)
    run(driver, trial, assemble_ptx(arch, ptx, libdevice_as_ptx(libdevice(), ptx, arch)))


def test_printing(driver, capfd):
    run(driver, programs.printing())
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == programs.PRINTED
