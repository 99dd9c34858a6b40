"""From LLVM IR to assembly or an object file."""

from __future__ import annotations

import base64
import contextlib
import functools
import hashlib
import importlib
import json
from collections.abc import Mapping
from pathlib import Path

import llvmlite

from kraise_lab import cache
from kraise_lab.backends.cuda.llvm.target import Target
from kraise_lab.backends.llvm.locations import located
from kraise_lab.errors import BackendError
from kraise_lab.ir import Listing
from kraise_lab.versions import of_llvm
from kraise_lab.workers import Limits, Worker, WorkerError, python_command

MAX_SECONDS = 60

_LONGEST_REASON = 1000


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
    job = {
        "module": of_llvm.respelled(module, target.triple),
        "triple": target.triple,
        "arch": target.arch,
        "features": target.features,
        "library": library,
        "object": as_object,
    }
    key = cache.key("llvm", llvmlite.__version__, json.dumps(job), _digest(library) if library else None)
    return cache.fetch(key, lambda: _run_worker(job))


@functools.cache
def _digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _run_worker(job: Mapping[str, object]) -> bytes:
    """A fresh process each time, so that LLVM's memory is given back."""
    with contextlib.closing(Worker(python_command(f"{__package__}.worker", light=True))) as worker:
        try:
            reply = worker.ask(job, Limits(MAX_SECONDS))
        except WorkerError as error:
            late = f"it did not finish in {MAX_SECONDS} seconds"
            reply = {"failure": late if error.cause == "time" else error.said or f"it {error}"}
    if "failure" in reply:
        reason = reply["failure"].strip()[:_LONGEST_REASON]
        raise BackendError(f"LLVM could not compile this kernel for {job['arch']}: {reason}")
    return base64.b64decode(reply["output"])
