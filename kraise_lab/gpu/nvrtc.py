"""CUDA C++ to device code, through NVRTC 12 or 13. It needs no driver and no GPU."""

from __future__ import annotations

import functools
import importlib
import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from kraise_lab import cache
from kraise_lab.errors import BackendError, CompileError, Source, Span

INSTALL_HINT = 'run `pip install "kraise-lab[cu13]"`, or "kraise-lab[cu12]" for an older driver'
OLDER_HINT = 'install kraise-lab in a fresh environment, and run `pip install "kraise-lab[cu12]"` there'

_FORMAT = 1
_LOG_LINES = 12
_FLAGS = ("-std=c++17", "-default-device", "-w", "--ptxas-options=-v")
_ERROR = re.compile(r"^(.*)\((\d+)\): (?:catastrophic )?error[^:\n]*: (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Request:
    text: str
    name_expression: str
    symbols: tuple[str, ...] = ()
    """The ``__device__`` and ``__constant__`` variables that a launch sets or reads."""
    flags: tuple[str, ...] = ()
    source: Source | None = field(default=None, compare=False)
    """Set if the text is the user's own, with ``#line`` marks, so that its errors are theirs."""


@dataclass(frozen=True)
class Binary:
    image: bytes = field(repr=False)
    """A cubin, or PTX for a ``compute_`` architecture."""
    ptx: str = field(repr=False)
    entry: str
    symbols: tuple[str, ...]
    """The mangled name of each symbol of the request."""
    registers: int
    shared_bytes: int
    local_bytes: int


@functools.cache
def _library() -> Any:
    try:
        module = importlib.import_module("cuda.bindings.nvrtc")
        module.nvrtcVersion()  # The first call loads the library itself.
    except (ImportError, OSError, RuntimeError):
        return None
    return module


def available() -> bool:
    return _library() is not None


def _call(function: str, *args: Any) -> Any:
    if not available():
        raise BackendError("NVIDIA's compiler, NVRTC, is not installed", hint=INSTALL_HINT)
    status, *results = getattr(_library(), function)(*args)
    if status:
        raise BackendError(f"NVRTC failed in {function}: {status.name}")
    return results[0] if len(results) == 1 else tuple(results)


def version() -> tuple[int, int]:
    major, minor = _call("nvrtcVersion")
    return major, minor


def architectures() -> tuple[int, ...]:
    return tuple(_call("nvrtcGetSupportedArchs"))


def architecture_for(capability: tuple[int, int]) -> str:
    """A GPU that is newer than NVRTC gets PTX, which its driver finishes."""
    number = 10 * capability[0] + capability[1]
    nearest = max((known for known in architectures() if known <= number), default=None)
    if nearest is None:
        raise BackendError(
            f"CUDA {version()[0]} no longer compiles for this GPU (sm_{number})",
            hint=OLDER_HINT,
        )
    return f"sm_{number}" if nearest == number else f"compute_{nearest}"


def compile(request: Request, arch: str = "sm_90") -> Binary:
    """Served from the disk cache where it can be."""
    parts = (request.text, request.name_expression, request.symbols, request.flags)
    key = cache.key("nvrtc", _FORMAT, version(), _header_marks(), arch, parts)
    description, _, image = cache.fetch(key, lambda: _encode(_compile(request, arch))).partition(b"\n")
    fields = json.loads(description)
    return Binary(**fields | {"image": image, "symbols": tuple(fields["symbols"])})


@functools.cache
def _header_folders() -> tuple[Path, ...]:
    pathfinder = importlib.import_module("cuda.pathfinder")
    found = (pathfinder.find_nvidia_header_directory(name) for name in ("cudart", "cccl", "nvcc"))
    return tuple(dict.fromkeys(Path(folder) for folder in found if folder))


def _header_marks() -> list[str]:
    """They change when another version of NVIDIA's headers is installed."""
    marks = (folder / name for folder in _header_folders() for name in ("cuda_fp16.h", "cuda/version"))
    return [f"{path}:{path.stat().st_mtime_ns}" for path in marks if path.exists()]


def _encode(binary: Binary) -> bytes:
    return json.dumps(asdict(binary) | {"image": None}).encode() + b"\n" + binary.image


def _compile(request: Request, arch: str) -> Binary:
    flags = list(dict.fromkeys([f"-arch={arch}", *_FLAGS, *request.flags]))
    flags += [f"-I{folder}" for folder in _header_folders()]
    if version() >= (12, 9):
        flags.append("--no-cache")  # A hit in NVRTC's own cache has no log, and so no count of registers.
    program = _call("nvrtcCreateProgram", _bytes(request.text), b"kernel.cu", 0, [], [])
    try:
        expressions = [_bytes(request.name_expression), *(_bytes(f"&{name}") for name in request.symbols)]
        for expression in expressions:
            _call("nvrtcAddNameExpression", program, expression)
        (status,) = _library().nvrtcCompileProgram(program, len(flags), list(map(_bytes, flags)))
        log = _output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        if status:
            raise _failure(request, log or status.name)
        entry, *symbols = (_call("nvrtcGetLoweredName", program, item).decode() for item in expressions)
        ptx = _output(program, "PTX")
        image = _output(program, "CUBIN") if arch.startswith("sm_") else ptx
        return Binary(
            image, ptx.rstrip(b"\0").decode(errors="replace"), entry, tuple(symbols), *_usage(log, entry)
        )
    finally:
        _call("nvrtcDestroyProgram", program)


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _output(program: Any, kind: str) -> bytes:
    data = b" " * int(_call(f"nvrtcGet{kind}Size", program))
    if len(data) < 2:
        return b""  # Python shares its one-byte strings, so NVRTC must not write into one.
    _call(f"nvrtcGet{kind}", program, data)
    return data


def _usage(log: str, entry: str) -> tuple[int, int, int]:
    """Registers, static shared memory and local memory, from the assembler's report."""
    report = log.partition(f"Compiling entry function '{entry}'")[2].partition("Compiling entry")[0]
    patterns = (r"Used (\d+) registers", r"(\d+) bytes smem", r"(\d+) bytes stack frame")
    registers, shared, local = (int(found[1]) if (found := re.search(p, report)) else 0 for p in patterns)
    return registers, shared, local


def _failure(request: Request, log: str) -> BackendError | CompileError:
    first = _ERROR.search(log)
    if request.source and first and first[1] == request.source.name:
        return CompileError(f"NVRTC: {first[3]}", Span(request.source, int(first[2])))
    lines = [line for line in log.splitlines() if line.strip() and not line.startswith("ptxas info")]
    message = "\n".join([f"NVRTC could not compile {request.name_expression}:", *lines[:_LOG_LINES]])
    hint = "NVIDIA's headers come with the extras cu12 and cu13" if "open source file" in log else None
    return (CompileError if request.source else BackendError)(message, hint=hint)
