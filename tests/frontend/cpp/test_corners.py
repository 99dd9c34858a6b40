"""The corners of C++, each judged by g++ or by NVRTC on a GPU."""

import functools
import shutil
import sys

import numpy as np
import pytest

from tests.frontend.cpp import judges

# One from each file for every push: XLA and NVRTC take a second or so a kernel.
SOME = [corner for corner in judges.CORNERS if corner[1] in {
    "compound_assignment_computes_wide", "switch_falls_through", "reinterpreting_memory", "swapping_buffers",
    "structs_in_memory", "lambda_captures", "bfloat16", "tiles",
}]  # fmt: skip


@functools.cache
def simulated(file, name):
    return judges.launch(file, name).replay(*judges.arguments(file))[:2]


@pytest.fixture(scope="module")
def host_library(tmp_path_factory):
    if not shutil.which("g++") or sys.platform != "linux":
        pytest.skip("needs g++ on Linux")
    folder = tmp_path_factory.mktemp("corners")
    return functools.cache(lambda file: judges.compile_for_host(file, folder))


@pytest.mark.parametrize(("file", "name"), judges.HOST_CORNERS)
def test_the_simulator_agrees_with_the_host_compiler(file, name, host_library):
    judges.assert_agree(simulated(file, name), judges.on_host(host_library(file), file, name))


@pytest.mark.parametrize(("file", "name"), judges.recorded_corners())
def test_the_simulator_agrees_with_what_a_gpu_computed(file, name):
    with np.load(judges.RECORDING) as recorded:
        judges.assert_agree(simulated(file, name), (recorded[f"{name}.ints"], recorded[f"{name}.reals"]))


@pytest.mark.parametrize(("file", "name"), judges.CORNERS)
def test_the_checker_raises_no_false_alarm(file, name):
    report = judges.launch(file, name).check(*judges.arguments(file))
    stores_infinities = name in ("nan_and_infinity", "exponents_and_fractions")
    wanted = {"non-finite"} if stores_infinities else set()
    assert report.ok and {finding.kind for finding in report.warnings} == wanted, report


@pytest.mark.parametrize(("file", "name"), SOME)
def test_a_back_end_agrees_with_the_simulator(file, name, each_backend):
    judges.assert_agree(judges.on_backend(file, name, each_backend), simulated(file, name))


@pytest.mark.gpu
@pytest.mark.parametrize(("file", "name"), judges.CORNERS)
def test_the_simulator_agrees_with_this_gpu(file, name):
    judges.assert_agree(simulated(file, name), judges.on_backend(file, name, "cuda"))
