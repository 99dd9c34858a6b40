"""LLVM's failures stay in its own process, and its work is done once."""

import sys

import pytest

from kraise_lab import cache
from kraise_lab.backends.cuda.llvm import compiler, find_target
from kraise_lab.errors import BackendError
from kraise_lab.ir import Listing

NVIDIA = find_target("ptx")


def module(instruction):
    text = f"""target triple = "{NVIDIA.triple}"
define ptx_kernel void @k(ptr %out, double %x) {{
  %y = {instruction}
  store double %y, ptr %out
  ret void
}}
declare double @llvm.sin.f64(double)"""
    return Listing(tuple((row, number) for number, row in enumerate(text.split("\n"), 1)))


def test_an_abort_in_llvm_is_an_error_here():
    with pytest.raises(BackendError, match=f"could not compile this kernel for {NVIDIA.arch}: LLVM ERROR"):
        compiler.assembly(module("call double @llvm.sin.f64(double %x)"), NVIDIA)
    assert "mul.rn.f64" in str(compiler.assembly(module("fmul double %x, %x"), NVIDIA))


def test_a_malformed_module_is_an_error_without_a_traceback():
    with pytest.raises(BackendError, match="undefined value") as caught:
        compiler.assembly(module("fmul double %x, %missing"), NVIDIA)
    assert "Traceback" not in str(caught.value)


def test_a_compile_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr("kraise_lab.backends.llvm.compiler.MAX_SECONDS", 0.001)
    with pytest.raises(BackendError, match="did not finish"):
        compiler.assembly(module("fadd double %x, 1.0"), NVIDIA)


def test_a_worker_that_cannot_start_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(BackendError, match="could not be started"):
        compiler.assembly(module("fadd double %x, 2.0"), NVIDIA)


def test_the_same_module_and_target_come_from_the_disk():
    source = module("fdiv double 3.0, %x")
    first, hits = compiler.assembly(source, NVIDIA), cache.counts.hits
    assert compiler.assembly(source, NVIDIA) == first
    assert cache.counts.hits == hits + 1
    assert ".target sm_75" in str(compiler.assembly(source, find_target("ptx", "T4")))


def test_instructions_keep_their_source_lines_and_no_debug_directives():
    lines = compiler.assembly(module("fmul double %x, %x"), NVIDIA).lines
    assert [line for text, line in lines if text.split()[:1] in (["mul.rn.f64"], ["ret;"])] == [3, 5]
    assert not [text for text, _ in lines if ".loc" in text or ".file" in text]
