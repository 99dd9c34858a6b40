"""Device code on any machine: the kernel IR as LLVM IR, PTX and GCN, through llvmlite."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal, TypeAlias

from kraise_lab.errors import BackendError, LaunchError
from kraise_lab.ir import Listing, Program
from kraise_lab.native.gpus import DEFAULT_GPU, find_gpu
from kraise_lab.native.llvm.amdgpu import WAVE_SIZES, Amdgpu
from kraise_lab.native.llvm.compiler import assembly, find_libdevice
from kraise_lab.native.llvm.emit import emit
from kraise_lab.native.llvm.nvptx import PTX_VERSIONS, Nvptx
from kraise_lab.native.llvm.target import Target

Stage: TypeAlias = Literal["llvm", "ptx", "gcn"]

DEFAULT_AMD_ARCH = "gfx942"


def find_target(stage: Stage, arch: str | None = None) -> Target:
    """Only listed architectures pass: LLVM warns of an unknown one, and then makes code for another."""
    if arch is None:
        return Amdgpu(DEFAULT_AMD_ARCH) if stage == "gcn" else Nvptx(DEFAULT_GPU.arch)
    name = str(arch).strip().lower().replace("compute_", "sm_")
    with suppress(LaunchError):
        name = find_gpu(name).arch
    if name in PTX_VERSIONS and stage != "gcn":
        return Nvptx(name)
    if name in WAVE_SIZES and stage != "ptx":
        return Amdgpu(name)
    choices = [*(PTX_VERSIONS if stage != "gcn" else ()), *(WAVE_SIZES if stage != "ptx" else ())]
    raise BackendError(
        f"{arch!r} is no architecture for the {stage} stage. Choose from {', '.join(choices)}."
    )


def listing(program: Program, stage: Stage, arch: str | None = None, *, ndrange: bool = False) -> Listing:
    """With ``ndrange``, the kernel takes the range as parameters, and threads past it run nothing."""
    target = find_target(stage, arch)
    module = emit(program, target, ndrange).listing
    if stage == "llvm":
        return module
    calls_libdevice = any(text.startswith("declare") and "@__nv_" in text for text, _ in module.lines)
    return assembly(module, target, find_libdevice() if calls_libdevice else None)
