"""From LLVM IR to assembly or an object file."""

from __future__ import annotations

import contextlib
import functools
import importlib

from kraise_lab.backends.cuda.llvm.target import Target
from kraise_lab.backends.llvm.compiler import Request, compiled, new_worker
from kraise_lab.backends.llvm.locations import located
from kraise_lab.errors import BackendError
from kraise_lab.ir import Listing
from kraise_lab.versions import of_llvm


@functools.cache
def find_libdevice() -> str | None:
    """NVIDIA's maths library, which comes with the CUDA extras and with the toolkit."""
    try:
        return str(importlib.import_module("cuda.pathfinder").find_bitcode_lib("device"))
    except (ImportError, AttributeError, RuntimeError):
        return None


def assembly(module: Listing, target: Target, library: str | None = None) -> Listing:
    """``library`` is bitcode to link in. Raises BackendError if LLVM fails, however it does."""
    return located(module, lambda text: _compile(text, target, library, False).decode(errors="replace"))


def object_file(module: Listing, target: Target) -> bytes:
    """A relocatable ELF file. LLVM can assemble for AMD only."""
    return _compile(str(module), target, None, as_object=True)


def _compile(module: str, target: Target, library: str | None, as_object: bool) -> bytes:
    if reason := of_llvm.cannot_compile(module, target.triple):
        raise BackendError(f"code for {target.arch} with {reason}")
    text = of_llvm.respelled(module, target.triple)
    # A fresh process each time, so that LLVM's memory is given back.
    with contextlib.closing(new_worker()) as worker:
        return compiled(
            Request(text, target.triple, target.arch, target.features, as_object, library), worker
        )
