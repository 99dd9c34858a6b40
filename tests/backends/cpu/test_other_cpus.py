"""The code for CPUs with narrower vectors, no masks, no gathers and no fused multiply-add."""

import re

import pytest

from kraise_lab.backends.cpu import code
from kraise_lab.backends.cpu.host import Host, this_host
from kraise_lab.ir import Type
from tests.backends.cpu import arithmetic, test_safety
from tests.backends.cpu.running import (
    assert_case_is_right,
    assert_workload_is_right,
    compilations,
    run,
    workload_launch,
)
from tests.backends.cuda.llvm import programs

OLDER = {
    "AVX2": ("x86-64-v3", ["avx", "avx2", "fma", "bmi", "bmi2", "f16c"], "ymm", "zmm"),
    "SSE4.2": ("x86-64-v2", ["sse4.2", "popcnt"], "xmm", "[yz]mm"),
}
"""LLVM's name, the features, the widest registers, and those that it lacks."""
ARM = {
    "Linux": Host("aarch64-unknown-linux-gnu", "generic", "+neon"),
    "macOS": Host("arm64-apple-darwin", "apple-m1", ""),
}
WORKLOADS = ["blur", "collatz", "histogram", "softmax", "spmv_thread", "transpose"]


@pytest.fixture(params=OLDER)
def older(request, monkeypatch):
    name, features, *registers = OLDER[request.param]
    if not all(map(this_host().has, features)):
        pytest.skip(f"this CPU cannot run code for {request.param}")
    host = Host(this_host().triple, name, ",".join(f"+{feature}" for feature in features))
    monkeypatch.setattr(code, "this_host", lambda: host)
    return registers


def test_its_assembly_has_its_own_vectors_and_no_wider(older):
    launch, args = workload_launch("saxpy", "PYTHON")
    text, (widest, lacking) = launch.code("cpu", *args), older
    assert re.search(rf"(add|mul)\w*ps\s.*{widest}", text) and not re.search(lacking, text)


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload(older, name):
    assert_workload_is_right(name, "CUDA")


def test_a_lock(older):
    assert_case_is_right("spin_lock_total")


def test_every_kind_of_access(older):
    before = compilations()
    run(trial := programs.memory())
    trial.assert_right()
    assert compilations() > before


def test_the_ends_of_an_array(older):
    test_safety.test_a_vector_that_hangs_over_either_end_touches_only_what_is_inside(cores=None)


def test_functions_that_count_on_a_fused_multiply_add(older):
    for type in (Type.F32, Type.F64):
        arithmetic.assert_functions_are_accurate(["exp", "log", "sin", "pow"], type)


def test_halves(older):
    arithmetic.assert_halves_compute_exactly(Type.F16)


@pytest.mark.parametrize(("system", "names"), [("Linux", WORKLOADS), ("macOS", ["softmax"])])
def test_code_for_arm_compiles_to_vectors(system, names, monkeypatch):
    monkeypatch.setattr(code, "this_host", lambda: ARM[system])
    for name in names:
        launch, args = workload_launch(name, "CUDA")
        assert re.search(r"\.(4s|2d)\b", launch.code("cpu", *args)), name
