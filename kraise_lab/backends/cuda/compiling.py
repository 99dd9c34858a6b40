"""From a launch to the text that NVRTC compiles, and the parameters which that text takes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab import gpu
from kraise_lab.analysis.facts import Facts
from kraise_lab.backends.cuda.emit import Slot, emit
from kraise_lab.backends.job import Job
from kraise_lab.errors import LaunchError
from kraise_lab.gpu import driver, nvrtc
from kraise_lab.gpu.views import overlapping
from kraise_lab.hardware import gpus
from kraise_lab.hardware.occupancy import Resources
from kraise_lab.ir import Listing

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp import NativeSource

_POINTER = np.dtype(np.uint64)
_LINE_MARK = re.compile(r'#line (\d+) "(.*)"')
_LOCATION = re.compile(r"(?:\.loc|inlined_at)\s+(\d+)\s+(\d+)")


@dataclass(frozen=True)
class Plan:
    request: nvrtc.Request
    listing: Listing
    slots: tuple[Slot, ...]
    symbols: tuple[int, ...] = ()
    """For each symbol of the request, its position among the values."""


def plan(job: Job, values: Sequence[Any]) -> Plan:
    if native := job.as_written:
        return _plan_as_written(native, job, values)
    facts = Facts.of(job.program, job.geometry, values, overlapping(values, job.written(values)))
    # Launch bounds would override a limit on registers.
    emitted = emit(job.program, facts, job.options.launch_bounds, bound_block=not job.options.max_registers)
    request = nvrtc.Request(str(emitted.listing), emitted.name_expression, flags=job.options.flags)
    return Plan(request, emitted.listing, emitted.slots)


def _plan_as_written(native: NativeSource, job: Job, values: Sequence[Any]) -> Plan:
    slots = tuple(
        Slot("pointer", _POINTER, position)
        if parameter.is_pointer and values[position].ndim
        else Slot("scalar", _POINTER if parameter.is_pointer else parameter.dtype, position)
        for position, parameter in enumerate(native.parameters)
    )
    symbols = tuple(symbol.name for symbol in native.symbols)
    flags = (*native.options, *job.options.flags)
    request = nvrtc.Request(native.text, native.expression, symbols, flags, native.source)
    positions = tuple(range(len(slots), len(slots) + len(symbols)))
    return Plan(request, Listing(tuple(_own_lines(native))), slots, positions)


def _own_lines(native: NativeSource) -> Iterator[tuple[str, int | None]]:
    """The user's device code and local headers, without our stand-ins for the standard library."""
    begun, file, number = False, "", 0
    for text in native.text.rstrip().split("\n"):
        if mark := _LINE_MARK.fullmatch(text):
            number, file = int(mark[1]), re.sub(r"\\(.)", r"\1", mark[2])
            begun |= file == native.filename
        elif begun:
            yield text, number if file == native.filename else None
            number += 1


def precompile(job: Job, values: Sequence[Any], arch: str | None = None) -> nvrtc.Binary:
    """Fills the disk cache, by default for this machine's GPU. It takes no GPU memory, and needs no GPU."""
    request = plan(job, values).request
    if arch is None and not driver.missing():
        return driver.current().compile(request)
    return nvrtc.compile(request, arch or gpus.DEFAULT_GPU.arch)


def resources(job: Job, values: Sequence[Any], target: gpus.Gpu) -> Resources | None:
    if not (arch := architecture(target.arch)):
        return None
    binary = precompile(job, values, arch)
    return Resources(binary.registers, binary.shared_bytes)


def architecture(name: str | None) -> str | None:
    """The target's name for NVRTC, if NVRTC is installed and still knows that target."""
    if not nvrtc.available():
        return None
    try:
        target = (name is None and gpu.model()) or gpus.find_gpu(name)
    except LaunchError:
        return None
    return target.arch if int(target.arch.removeprefix("sm_")) in nvrtc.architectures() else None


def ptx(job: Job, values: Sequence[Any], arch: str) -> Listing:
    with_lines = replace(job, options=replace(job.options, lineinfo=True))
    binary = nvrtc.compile(plan(with_lines, values).request, arch)
    own = job.native.filename if job.find_native else job.program.source.name
    return Listing(tuple(_with_source_lines(binary.ptx, own)))


def _with_source_lines(text: str, file_name: str) -> Iterator[tuple[str, int | None]]:
    """Turns the debugging directives, which also hold local paths, into the line of each instruction."""
    files = re.findall(r'^\s*\.file\s+(\d+)\s+"(.*)"', text, re.MULTILINE)
    own = {number for number, path in files if path.endswith(re.split(r"[\\/]", file_name)[-1])}
    number = None
    for line in (
        re.split(r"^\s*\.(?:file|section)\b", text, maxsplit=1, flags=re.MULTILINE)[0].strip().split("\n")
    ):
        if line.lstrip().startswith(".loc\t") or line.lstrip().startswith(".loc "):
            number = next((int(at) or None for file, at in _LOCATION.findall(line) if file in own), number)
        else:
            number = None if line.startswith("}") else number
            yield line.expandtabs(4), number if line.strip() else None
