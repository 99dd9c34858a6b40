"""What LLVM prints is code that the vendors' tools accept."""

import re

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.backends.cuda import llvm
from kraise_lab.backends.cuda.llvm import compiler
from kraise_lab.backends.cuda.llvm.amdgpu import AMD_GPUS
from kraise_lab.errors import BackendError
from kraise_lab.hardware.gpus import GPUS
from kraise_lab.ir import Space, Type
from kraise_lab.versions import of_llvm
from tests.backends.cuda.llvm import programs
from tests.backends.cuda.llvm.assembling import assemble_gcn, assemble_ptx, libdevice, libdevice_as_ptx

ELF = b"\x7fELF"
EM_AMDGPU = 224

# The 16-bit floats are the types that targets lack instructions for. The GPU's tests take every type.
TRIALS = {
    **programs.OPERATIONS,
    "intrinsics_i64": lambda: programs.intrinsics(Type.I64),
    "intrinsics_bf16": lambda: programs.intrinsics(Type.BF16),
    "intrinsics_f64": lambda: programs.intrinsics(Type.F64),
    "atomics_f16": lambda: programs.atomics(Type.F16),
    "atomics_u64": lambda: programs.atomics(Type.U64),
}


def code(trial, stage, arch=None):
    return llvm.listing(trial.program, stage, arch, ndrange=trial.geometry.ndrange is not None)


def sine():
    b, x = programs.Kernel(), np.linspace(0, 1, programs.THREADS, dtype="f4")
    b.expect("sine", b.apply("sin", b.each(x)), np.sin(x), ulps=8)
    return b.trial()


@pytest.mark.parametrize("name", TRIALS)
def test_ptx_assembles(name):
    libdevice()
    # Turing is the oldest that CUDA 13 assembles for, so LLVM has the most to expand there.
    assert assemble_ptx("sm_75", code(TRIALS[name](), "ptx", "sm_75")).startswith(ELF)


@pytest.mark.parametrize("arch", ["sm_90", "sm_120"])
def test_newer_gpus_reduce_a_warp_in_one_instruction(arch):
    ptx = str(code(programs.warps(moved=()), "ptx", arch))
    assert "redux.sync.min.u32" in ptx
    assert assemble_ptx(arch, ptx).startswith(ELF)


@pytest.mark.parametrize("name", [*programs.OPERATIONS, "intrinsics_bf16", "atomics_f16"])
def test_gcn_encodes_to_an_object_file(name):
    trial, target = TRIALS[name](), llvm.find_target("gcn")
    image = compiler.object_file(llvm.emit(trial.program, target).listing, target)
    assert (image[:4], int.from_bytes(image[18:20], "little")) == (ELF, EM_AMDGPU)


@pytest.mark.parametrize("arch", [None, "gfx1201"])
@pytest.mark.parametrize("name", programs.OPERATIONS)
def test_the_text_of_gcn_assembles(name, arch):
    text = code(TRIALS[name](), "gcn", arch)
    assert assemble_gcn(text.target, text).startswith(ELF)


def test_without_libdevice_ptx_names_what_to_link_and_then_links(monkeypatch):
    monkeypatch.setattr(llvm, "find_libdevice", lambda: None)
    ptx = str(code(sine(), "ptx"))
    assert ptx.startswith("// Link with NVIDIA's libdevice for __nv_sinf.\n")
    assert assemble_ptx("sm_90", ptx, libdevice_as_ptx(libdevice(), ptx, "sm_90")).startswith(ELF)


def test_tables_that_do_not_fit_constant_memory_go_to_global_memory():
    b, data = programs.Kernel(), np.arange(10_000, dtype="i4")
    for table in data, -data:
        buffer = b.buffer("table", Space.CONSTANT, table.dtype, table.shape, table)
        b.expect("entry", b.load(b.address(buffer), Type.I32)[0], 0)
    ptx = str(code(b.trial(), "ptx"))
    assert re.findall(r"^\.(\w+) .*table", ptx, re.MULTILINE) == ["const", "global"]
    assert assemble_ptx("sm_90", ptx).startswith(ELF)


def test_gcn_names_what_to_link():
    assert str(code(sine(), "gcn")).startswith("// Link with ROCm's device libraries for __ocml_sin_f32.\n")


@pytest.mark.parametrize("name", ["größe", "reduce<float, 128>", "vprintf", "__nv_sinf", "_", "sinf", "v0"])
def test_any_name_makes_a_legal_symbol(name):
    b = programs.Kernel(name)
    tile = b.buffer(name, Space.SHARED, np.dtype("f4"), (programs.THREADS,))
    b.store(b.address(tile), [b.cast(b.t, Type.F32)], volatile=True)
    b.expect("sine", b.apply("sin", b.load(b.address(tile), Type.F32)[0]), 0)
    trial = b.trial()
    libdevice()
    symbol = llvm.emit(trial.program, llvm.find_target("ptx")).name
    assert f".text.{symbol}\0".encode() in assemble_ptx("sm_90", code(trial, "ptx"))


@pytest.mark.parametrize(
    ("stage", "spelling", "arch"),
    [
        ("ptx", None, "sm_90"),
        ("gcn", None, "gfx942"),
        ("llvm", "GFX90A", "gfx90a"),
        ("ptx", "compute_90a", "sm_90a"),
        ("gcn", "AMD Instinct MI300X", "gfx942"),
        *(("ptx", name, gpu.arch) for name, gpu in GPUS.items()),
        *(("gcn", name, arch) for name, arch in AMD_GPUS.items()),
    ],
)
def test_a_target_is_an_architecture_or_a_gpu(stage, spelling, arch):
    if of_llvm.lacks(arch):
        pytest.skip(f"{arch} {of_llvm.lacks(arch)}")
    assert llvm.find_target(stage, spelling).arch == arch


@pytest.mark.parametrize(
    ("major", "stage", "wanted", "arch"),
    [
        (15, "ptx", None, "sm_86"),
        (15, "ptx", "L4", "sm_86"),
        (15, "ptx", "T4", "sm_75"),
        (15, "llvm", "H100", "sm_90"),
        (15, "gcn", None, "gfx90a"),
        (20, "ptx", "sm_110a", "sm_100"),
        (20, "ptx", "sm_121", "sm_120"),
    ],
)
def test_an_older_llvm_compiles_for_the_nearest_gpu_that_it_knows(major, stage, wanted, arch, monkeypatch):
    monkeypatch.setattr(of_llvm, "LLVM", major)
    assert llvm.find_target(stage, wanted).arch == arch


def test_an_older_llvm_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(of_llvm, "LLVM", 15)
    monkeypatch.setattr(llvm, "assembly", lambda module, *_: module)
    assert "// This is for sm_86: sm_90 needs llvmlite 0.45 or later" in str(code(sine(), "ptx", "H100"))
    assert not llvm.is_exactly_for("ptx", "H100")
    with pytest.raises(BackendError, match=r"code for gfx942 needs llvmlite 0\.45 or later"):
        llvm.find_target("gcn", "MI300X")


@pytest.mark.parametrize(
    ("stage", "arch", "choice"),
    [
        ("ptx", "gfx942", "sm_70"),
        ("gcn", "sm_90", "gfx900"),
        ("ptx", "sm_20", "sm_70"),
        ("gcn", "gfx942,+wavefrontsize32", "gfx900"),
        ("llvm", "", "sm_70"),
        ("llvm", 90, "sm_70"),
    ],
)
def test_an_unknown_target_never_reaches_llvm(stage, arch, choice):
    with pytest.raises(BackendError, match=f"{re.escape(repr(arch))} is no architecture.*from {choice}"):
        code(sine(), stage, arch)


def test_one_kernel_may_fuse_both_kinds_of_half():
    source = "def k(h, b): h[0], b[0] = cuda.fp16.hfma(h[0], h[1], h[2]), cuda.bf16.hfma(b[0], b[1], b[2])"
    assert "v_fma_f16" in kl.compile(source)[1, 1].code("gcn", ((3,), np.float16), ((3,), kl.bfloat16))
