"""Device code on any machine: the kernel IR as LLVM IR, PTX and GCN, through llvmlite."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Literal, TypeAlias

from kraise_lab.backends.cuda.llvm.amdgpu import AMD_GPUS, WAVE_SIZES, Amdgpu
from kraise_lab.backends.cuda.llvm.compiler import assembly, find_libdevice
from kraise_lab.backends.cuda.llvm.emit import emit
from kraise_lab.backends.cuda.llvm.nvptx import PTX_VERSIONS, Nvptx
from kraise_lab.backends.cuda.llvm.target import Target
from kraise_lab.errors import BackendError, LaunchError
from kraise_lab.hardware.gpus import DEFAULT_GPU, find_gpu
from kraise_lab.ir import Listing, Program
from kraise_lab.versions import of_llvm

Stage: TypeAlias = Literal["llvm", "ptx", "gcn"]

DEFAULT_AMD_ARCH = "gfx942"

_LIBRARY_FUNCTION = re.compile(r"declare .*@((?:__nv|__ocml|__ockl)_\w+)\(")


def find_target(stage: Stage, arch: str | None = None) -> Target:
    """Only listed architectures pass: LLVM warns of an unknown one, and then makes code for another.

    PTX also runs on newer GPUs, so for one that LLVM does not know, it is for the nearest that it does.
    """
    name = _wanted(stage, arch)
    if name in PTX_VERSIONS and stage != "gcn":
        return Nvptx(_nearest(name, PTX_VERSIONS) if stage == "ptx" else name)
    if name in WAVE_SIZES and stage != "ptx":
        if stage == "gcn" and arch is not None and (needs := of_llvm.lacks(name)):
            raise BackendError(f"code for {name} {needs}")
        return Amdgpu(_nearest(name, WAVE_SIZES) if stage == "gcn" else name)
    choices = [*(PTX_VERSIONS if stage != "gcn" else ()), *(WAVE_SIZES if stage != "ptx" else ())]
    raise BackendError(
        f"{arch!r} is no architecture for the {stage} stage. Choose from {', '.join(choices)}."
    )


def is_exactly_for(stage: Stage, arch: str) -> bool:
    return find_target(stage, arch).arch == _wanted(stage, arch)


def _wanted(stage: Stage, arch: str | None) -> str:
    if arch is None:
        return DEFAULT_AMD_ARCH if stage == "gcn" else DEFAULT_GPU.arch
    return _architecture(str(arch))


def _nearest(name: str, oldest_first: Iterable[str]) -> str:
    """Code for an ``a`` variant runs on no other GPU."""
    older = takewhile(lambda other: other != name, oldest_first)
    return [n for n in (*(n for n in older if not re.fullmatch(r"sm_.*a", n)), name) if not of_llvm.lacks(n)][
        -1
    ]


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
    if stage == "llvm":
        return replace(module, target=target.arch)
    code, notes = _linked(module, target)
    if (wanted := _wanted(stage, arch)) != target.arch:
        notes.append(f"This is for {target.arch}: {wanted} {of_llvm.lacks(wanted)}.")
    return replace(Listing.of([*((f"// {note}", ()) for note in notes), *code.rows]), target=target.arch)


def _linked(module: Listing, target: Target) -> tuple[Listing, list[str]]:
    called = [found[1] for text, _ in module.lines if (found := _LIBRARY_FUNCTION.match(text))]
    if not called:
        return assembly(module, target), []
    if isinstance(target, Nvptx) and (libdevice := find_libdevice()):
        return assembly(module, target, libdevice), []
    return assembly(module, target), [f"Link with {target.library} for {', '.join(called)}."]
