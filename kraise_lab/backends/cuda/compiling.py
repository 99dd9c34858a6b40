"""From a launch to the text that NVRTC compiles, and the parameters which that text takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Plan:
    request: nvrtc.Request
    listing: Listing | None
    """Of the text, unless that is the user's own."""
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
    return Plan(request, None, slots, positions)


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
