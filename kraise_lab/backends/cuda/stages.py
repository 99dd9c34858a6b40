"""Device code for people to read. None of it needs a GPU."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from kraise_lab.backends.interface import Tool
from kraise_lab.backends.job import Job
from kraise_lab.backends.listings import Stage
from kraise_lab.errors import BackendError
from kraise_lab.gpu import nvrtc
from kraise_lab.ir import Listing


def _cpp(job: Job, values: Sequence[Any], arch: str | None) -> Listing:
    from kraise_lab.backends.cuda import nvrtc_listings

    return _completed(nvrtc_listings.cpp(job, values), job)


def _from_llvm(
    stage: Literal["llvm", "ptx", "gcn"], job: Job, values: Sequence[Any], arch: str | None
) -> Listing:
    from kraise_lab.backends.cuda import llvm

    return _completed(llvm.listing(job.program, stage, arch, ndrange=job.geometry.ndrange is not None), job)


def _ptx(job: Job, values: Sequence[Any], arch: str | None) -> Listing:
    from kraise_lab.backends.cuda import compiling, nvrtc_listings

    if target := compiling.architecture(arch):
        return _completed(nvrtc_listings.ptx(job, values, target), job)
    return _from_llvm("ptx", job, values, arch)


def _suits(stage: Literal["llvm", "ptx", "gcn"], gpu: str) -> bool:
    from kraise_lab.backends.cuda import compiling, llvm

    with contextlib.suppress(BackendError):
        return bool((stage == "ptx" and compiling.architecture(gpu)) or llvm.is_exactly_for(stage, gpu))
    return False


def _completed(listing: Listing, job: Job) -> Listing:
    from kraise_lab.analysis.contributions import with_merged_lines

    return with_merged_lines(listing, job.program) if job.compiled else listing


def _llvm_version() -> str:
    from importlib import metadata

    return f"llvmlite {metadata.version('llvmlite')}; makes LLVM IR, PTX and GCN"


def _nvrtc_version() -> str:
    return "CUDA {}.{}; gives NVIDIA's PTX and exact register counts".format(*nvrtc.version())


def _nvrtc_missing() -> str | None:
    if nvrtc.available():
        return None
    return "NVIDIA does not make it for macOS" if sys.platform == "darwin" else nvrtc.INSTALL_HINT


DEVICE_CODE = (
    Stage("cuda", "CUDA C++", "What NVRTC compiles", _cpp, "cuda"),
    Stage(
        "llvm", "LLVM IR", "Before optimisation", partial(_from_llvm, "llvm"), suits=partial(_suits, "llvm")
    ),
    Stage("ptx", "PTX", "NVIDIA's virtual assembly", _ptx, "assembly", suits=partial(_suits, "ptx")),
    Stage(
        "gcn", "GCN", "AMD's assembly", partial(_from_llvm, "gcn"), "assembly", suits=partial(_suits, "gcn")
    ),
)
COMPILERS = (Tool("LLVM", "gcn", _llvm_version), Tool("NVRTC", "ptx", _nvrtc_version, _nvrtc_missing))
