"""Device code on any machine: the kernel IR as LLVM IR, PTX and GCN, through llvmlite."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import Literal, TypeAlias

from kraise_lab.backends.cuda.llvm.amdgpu import AMD_GPUS, WAVE_SIZES, Amdgpu
from kraise_lab.backends.cuda.llvm.compiler import assembly, find_libdevice
from kraise_lab.backends.cuda.llvm.emit import emit
from kraise_lab.backends.cuda.llvm.nvptx import PTX_VERSIONS, Nvptx
from kraise_lab.backends.cuda.llvm.target import Target
from kraise_lab.errors import BackendError, LaunchError
from kraise_lab.hardware.gpus import DEFAULT_GPU, find_gpu
from kraise_lab.ir import Listing, Program

Stage: TypeAlias = Literal["llvm", "ptx", "gcn"]

DEFAULT_AMD_ARCH = "gfx942"

_LIBRARY_FUNCTION = re.compile(r"declare .*@((?:__nv|__ocml|__ockl)_\w+)\(")


def find_target(stage: Stage, arch: str | None = None) -> Target:
    """Only listed architectures pass: LLVM warns of an unknown one, and then makes code for another."""
    if arch is None:
        return Amdgpu(DEFAULT_AMD_ARCH) if stage == "gcn" else Nvptx(DEFAULT_GPU.arch)
    name = _architecture(str(arch))
    if name in PTX_VERSIONS and stage != "gcn":
        return Nvptx(name)
    if name in WAVE_SIZES and stage != "ptx":
        return Amdgpu(name)
    choices = [*(PTX_VERSIONS if stage != "gcn" else ()), *(WAVE_SIZES if stage != "ptx" else ())]
    raise BackendError(
        f"{arch!r} is no architecture for the {stage} stage. Choose from {', '.join(choices)}."
    )


def _architecture(spelling: str) -> str:
    """Takes a GPU's name too."""
    with suppress(LaunchError):
        return find_gpu(spelling).arch
    name = spelling.replace(" ", "").lower()
    for gpu, arch in AMD_GPUS.items():
        if gpu.replace(" ", "").lower() in name:
            return arch
    return name.replace("compute_", "sm_")


def listing(program: Program, stage: Stage, arch: str | None = None, *, ndrange: bool = False) -> Listing:
    """With ``ndrange``, the kernel takes the range as parameters, and threads past it run nothing."""
    target = find_target(stage, arch)
    module = emit(program, target, ndrange).listing
    return replace(module if stage == "llvm" else _linked(module, target), target=target.arch)


def _linked(module: Listing, target: Target) -> Listing:
    called = [found[1] for text, _ in module.lines if (found := _LIBRARY_FUNCTION.match(text))]
    if not called:
        return assembly(module, target)
    if isinstance(target, Nvptx) and (libdevice := find_libdevice()):
        return assembly(module, target, libdevice)
    note = f"// Link with {target.library} for {', '.join(called)}."
    return Listing.of([(note, ()), *assembly(module, target).rows])
