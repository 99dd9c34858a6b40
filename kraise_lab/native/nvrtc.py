"""CUDA C++ to device code, through NVRTC 12 or 13. It needs no driver and no GPU."""

from __future__ import annotations

import functools
import importlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from kraise_lab import cache
from kraise_lab.errors import BackendError, CompileError, Source, Span
from kraise_lab.native import headers

INSTALL_HINT = 'help: install the extra that fits the driver: pip install ".[cu13]", or ".[cu12]"'

_FORMAT = 1
PROGRAM_NAME = "kernel.cu"
_ERROR = re.compile(r"^(.*)\((\d+)\): (?:catastrophic )?error[^:\n]*: (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Request:
    text: str
    name_expression: str
    symbols: tuple[str, ...] = ()
    """The ``__device__`` and ``__constant__`` variables that a launch sets or reads."""
    headers: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    source: Source | None = None
    """Set if the text is the user's own, line for line, so that its errors are theirs."""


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
        raise BackendError(f"NVIDIA's compiler, NVRTC, is not installed\n{INSTALL_HINT}")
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
            f"CUDA {version()[0]} no longer compiles for this GPU (sm_{number})\n"
            'help: install the older extra in a fresh environment: pip install ".[cu12]"'
        )
    return f"sm_{number}" if nearest == number else f"compute_{nearest}"


def compile(request: Request, arch: str = "sm_90") -> Binary:
    """Served from the disk cache where it can be."""
    parts = (request.text, request.name_expression, request.symbols, sorted(request.headers.items()))
    key = cache.key("nvrtc", _FORMAT, version(), headers.fingerprint(), arch, request.flags, parts)
    description, _, image = cache.fetch(key, lambda: _encode(_compile(request, arch))).partition(b"\n")
    fields = json.loads(description)
    return Binary(**fields | {"image": image, "symbols": tuple(fields["symbols"])})


def _encode(binary: Binary) -> bytes:
    return json.dumps(asdict(binary) | {"image": None}).encode() + b"\n" + binary.image


def _compile(request: Request, arch: str) -> Binary:
    flags = [f"-arch={arch}", "-std=c++17", "-default-device", "-w", "--ptxas-options=-v", *request.flags]
    flags += [f"-I{folder}" for folder in headers.toolkit_folders()]
    if version() >= (12, 9):
        flags.append("--no-cache")  # A hit in NVRTC's own cache has no log, and so no count of registers.
    included = dict(request.headers)
    if request.source:
        included |= headers.stand_ins(request.text, request.headers)
        flags.append(f"--pre-include={headers.PRELUDE}")
    texts, names = [_bytes(text) for text in included.values()], [_bytes(name) for name in included]
    program = _call(
        "nvrtcCreateProgram", _bytes(request.text), _bytes(PROGRAM_NAME), len(names), texts, names
    )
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
    if request.source and first and first[1] in (PROGRAM_NAME, request.source.name):
        span = Span(request.source, int(first[2]))
        return CompileError(f"NVRTC: {first[3]}", span, headers.hint_for(first[3]))
    lines = [line for line in log.splitlines() if line.strip() and not line.startswith("ptxas info")]
    hint = headers.hint_for(log)
    message = "\n".join([f"NVRTC could not compile {request.name_expression}:", *lines[:12]])
    return (
        CompileError(message, hint=hint)
        if request.source
        else BackendError(f"{message}\n{hint or ''}".strip())
    )
