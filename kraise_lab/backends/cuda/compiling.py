"""From a launch to the text that NVRTC compiles, and the parameters which that text takes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.backends.cuda.emit import Facts, Slot, emit
from kraise_lab.errors import LaunchError
from kraise_lab.gpu import driver, nvrtc
from kraise_lab.gpu.views import DeviceView, address_of, stand_in
from kraise_lab.hardware import gpus
from kraise_lab.ir import Geometry, Listing, Op, Program, ops
from kraise_lab.ir.flow import written_params

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp import NativeSource

_POINTER = np.dtype(np.uint64)
_LINE_MARK = re.compile(r'#line (\d+) "(.*)"')
_LOCATION = re.compile(r"(?:\.loc|inlined_at)\s+(\d+)\s+(\d+)")


@dataclass(frozen=True)
class Options:
    """Those of ``cuda.jit`` that reach the compiler."""

    fastmath: bool = False
    debug: bool = False
    lineinfo: bool = False
    max_registers: int | None = None
    launch_bounds: tuple[int, ...] | None = None

    @property
    def flags(self) -> tuple[str, ...]:
        chosen = {
            "--use_fast_math": self.fastmath,
            "--generate-line-info": self.lineinfo or self.debug,
            f"--maxrregcount={self.max_registers}": self.max_registers,
        }
        return tuple(flag for flag, wanted in chosen.items() if wanted)


@dataclass(frozen=True)
class Job:
    """One launch of one kernel. ``program`` is None for C++ that only NVRTC takes."""

    program: Program | None
    geometry: Geometry
    native: NativeSource | None
    options: Options

    @property
    def as_written(self) -> NativeSource | None:
        """The user's C++, unless threads past an ndrange need a guard that it lacks."""
        whole = replace(self.geometry, ndrange=None).range_dim
        if self.geometry.range_dim == whole:
            return self.native
        if self.program is None:
            raise LaunchError(
                "this kernel runs only as it is written, so its ndrange must be whole blocks\n"
                "help: launch it with a grid and a block, and guard its last threads with an if"
            )
        return None

    @property
    def name(self) -> str:
        return self.program.name if self.program else self._native.expression

    @property
    def cooperative(self) -> bool:
        return self.uses(ops.GridSync) if self.program else self._native.cooperative

    @property
    def prints(self) -> bool:
        return self.uses(ops.Print) if self.program else bool(re.search(r"\bprintf\s*\(", self._native.text))

    @property
    def may_assert(self) -> bool:
        return self.program is None or self.uses(ops.Assert)

    @property
    def _native(self) -> NativeSource:
        assert self.native
        return self.native

    def written(self, values: Sequence[Any]) -> tuple[int, ...]:
        if self.program:
            return written_params(self.program)
        parameters = self._native.parameters
        arguments = [
            n for n, p in enumerate(parameters) if p.is_pointer and not p.is_const and values[n].ndim
        ]
        return (*arguments, *range(len(parameters), len(values)))

    def uses(self, kind: type[Op]) -> bool:
        return self.program is not None and any(isinstance(op, kind) for op in self.program.body.walk())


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
    assert job.program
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


def overlapping(values: Sequence[Any], written: Sequence[int]) -> frozenset[int]:
    """The positions of the arrays that may share memory with another that is written."""
    arrays = {n: v for n, v in enumerate(values) if isinstance(v, np.ndarray | DeviceView) and address_of(v)}
    return frozenset(
        position
        for position, other in itertools.product(arrays, arrays.keys() & written)
        if position != other and np.may_share_memory(stand_in(arrays[position]), stand_in(arrays[other]))
    )


def listing(
    program: Program | None, geometry: Geometry, values: Sequence[Any], native: NativeSource | None
) -> Listing:
    """The CUDA C++ that a launch would compile."""
    return plan(Job(program, geometry, native, Options()), values).listing


def precompile(
    program: Program | None,
    geometry: Geometry,
    values: Sequence[Any],
    native: NativeSource | None,
    options: Options,
    arch: str | None = None,
) -> nvrtc.Binary:
    """Fills the disk cache, by default for this machine's GPU. It takes no GPU memory, and needs no GPU."""
    request = plan(Job(program, geometry, native, options), values).request
    if arch is None and not driver.missing():
        return driver.current().compile(request)
    return nvrtc.compile(request, arch or gpus.DEFAULT_GPU.arch)


def ptx(
    program: Program | None,
    geometry: Geometry,
    values: Sequence[Any],
    native: NativeSource | None,
    options: Options,
    arch: str,
) -> Listing:
    job = Job(program, geometry, native, replace(options, lineinfo=True))
    binary = nvrtc.compile(plan(job, values).request, arch)
    own = native.filename if native else job.program.source.name if job.program else ""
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
