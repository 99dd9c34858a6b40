"""From LLVM IR to assembly or an object file, with source lines carried through as debug locations."""

from __future__ import annotations

import base64
import contextlib
import functools
import hashlib
import importlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import llvmlite

from kraise_lab import cache
from kraise_lab.backends.cuda.llvm.target import Target
from kraise_lab.errors import BackendError
from kraise_lab.ir import Lines, Listing
from kraise_lab.ir.listings import Row
from kraise_lab.versions import of_llvm
from kraise_lab.workers import Limits, Worker, WorkerError, python_command

MAX_SECONDS = 60

_LONGEST_REASON = 1000

_DEBUG_INFO = """
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: DebugDirectivesOnly)
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !DIFile(filename: "kernel", directory: "")
!3 = distinct !DISubprogram(name: "kernel", file: !2, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
"""
_LOCATION = re.compile(r"\s*\.loc\s+\d+\s+(\d+)")
_DEBUG_ONLY = re.compile(r"\s*(\.file\s|\.cfi_|(\$L__|\.L)tmp\d+:|\.section\s+\.debug_macinfo)")
_END_OF_FUNCTION = re.compile(r"}|\.Lfunc_end")


@functools.cache
def find_libdevice() -> str | None:
    """NVIDIA's maths library, which comes with the CUDA extras and with the toolkit."""
    try:
        return str(importlib.import_module("cuda.pathfinder").find_bitcode_lib("device"))
    except (ImportError, AttributeError, RuntimeError):
        return None


def assembly(module: Listing, target: Target, library: str | None = None) -> Listing:
    """``library`` is bitcode to link in. Raises BackendError if LLVM fails, however it does."""
    # A location's line is a position in this list, since one instruction may belong to several lines.
    places = list(dict.fromkeys([(), *module.sources]))
    text = _compile(_with_locations(module, places), target, library, False).decode(errors="replace")
    lines: list[Row] = []
    line: Lines = ()
    for row in text.splitlines():
        if location := _LOCATION.match(row):
            line = places[int(location[1])]
        elif _END_OF_FUNCTION.match(row):
            line = ()
            lines.append((row, ()))
        elif not _DEBUG_ONLY.match(row):
            lines.append((row, line if re.match(r"\s*[a-z@{]", row) else ()))
    return Listing.of(lines)


def object_file(module: Listing, target: Target) -> bytes:
    """A relocatable ELF file. LLVM can assemble for AMD only."""
    return _compile(str(module), target, None, as_object=True)


def _with_locations(module: Listing, places: Sequence[Lines]) -> str:
    numbers = {place: number for number, place in enumerate(places)}
    rows = []
    for text, place in module.rows:
        if text.startswith("define "):
            text = text.removesuffix("{") + "!dbg !3 {"
        elif text.startswith("  "):
            text += f", !dbg !DILocation(line: {numbers[place]}, scope: !3)"
        rows.append(text)
    return "\n".join(rows) + _DEBUG_INFO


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
