"""Named NVIDIA GPUs, their limits, and the launches that those limits rule out."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kraise_lab.analysis.references import referents
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Buffer, Geometry, Program, Space, ops
from kraise_lab.ir.launch import MAX_BLOCK, MAX_GRID
from kraise_lab.ir.ops import WARP_SIZE
from kraise_lab.ir.program import per_program

KB = 1024

# These are the same on every GPU since Volta.
MAX_THREADS_PER_BLOCK = 1024
MAX_REGISTERS_PER_THREAD = 255
MAX_STATIC_SHARED = 48 * KB
MAX_CONSTANT = 64 * KB
MAX_LOCAL = 512 * KB


@dataclass(frozen=True)
class Gpu:
    """An SM is one streaming multiprocessor. Memory is in bytes."""

    name: str
    capability: tuple[int, int]
    threads_per_sm: int
    blocks_per_sm: int
    shared_per_sm: int
    multiprocessors: int | None = None
    """None for an architecture, such as ``sm_86``, which many cards share."""
    registers_per_sm: int = 65536

    @property
    def arch(self) -> str:
        return "sm_{}{}".format(*self.capability)

    @property
    def warps_per_sm(self) -> int:
        return self.threads_per_sm // WARP_SIZE

    @property
    def reserved_shared(self) -> int:
        """What the driver adds to each block's shared memory for its own use."""
        return KB if self.capability >= (8, 0) else 0

    @property
    def shared_per_block(self) -> int:
        """The most that a block may ask for, static and dynamic together."""
        return self.shared_per_sm - self.reserved_shared

    def allocated_shared(self, shared_bytes: int) -> int:
        """What a block that asks for this much takes from its SM."""
        return _round_up(shared_bytes + self.reserved_shared, 128 if self.capability >= (8, 0) else 256)

    def warps_that_fit(self, registers: int) -> int:
        """A warp takes its registers in units of 256, from one quarter of the SM's register file."""
        return 4 * (self.registers_per_sm // 4 // _round_up(max(registers, 1) * WARP_SIZE, 256))


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


ARCHITECTURES: dict[tuple[int, int], Gpu] = {
    (major, minor): Gpu(f"sm_{major}{minor}", (major, minor), threads, blocks, shared * KB)
    for major, minor, threads, blocks, shared in [
        (7, 0, 2048, 32, 96),
        (7, 2, 2048, 32, 96),
        (7, 5, 1024, 16, 64),
        (8, 0, 2048, 32, 164),
        (8, 6, 1536, 16, 100),
        (8, 7, 1536, 16, 164),
        (8, 9, 1536, 24, 100),
        (9, 0, 2048, 32, 228),
        (10, 0, 2048, 32, 228),
        (10, 3, 2048, 32, 228),
        (11, 0, 1536, 24, 228),
        (12, 0, 1536, 24, 100),
        (12, 1, 1536, 24, 100),
    ]
}


def gpu_of(name: str, capability: tuple[int, int], multiprocessors: int) -> Gpu:
    """An architecture that is not in the table gets the limits of the last one before it."""
    nearest = max((known for known in ARCHITECTURES if known <= capability), default=min(ARCHITECTURES))
    return replace(ARCHITECTURES[nearest], name=name, capability=capability, multiprocessors=multiprocessors)


GPUS: dict[str, Gpu] = {
    name: gpu_of(name, capability, multiprocessors)
    for name, capability, multiprocessors in [
        ("V100", (7, 0), 80),
        ("T4", (7, 5), 40),
        ("A100", (8, 0), 108),
        ("A10", (8, 6), 72),
        ("RTX 3090", (8, 6), 82),
        ("L4", (8, 9), 58),
        ("L40S", (8, 9), 142),
        ("RTX 4090", (8, 9), 128),
        ("H100", (9, 0), 132),
        ("H200", (9, 0), 132),
        ("B200", (10, 0), 148),
        ("RTX 5090", (12, 0), 170),
    ]
}
DEFAULT_GPU = GPUS["H100"]


def find_gpu(name: str | Gpu | None) -> Gpu:
    """Takes ``rtx4090``, ``sm_86``, ``8.6``, or a name as ``nvidia-smi`` prints it, such as ``Tesla T4``."""
    if name is None or isinstance(name, Gpu):
        return name or DEFAULT_GPU
    written = re.sub(r"^(\d+)\.(\d)$", r"sm_\1\2", str(name)).replace("compute_", "sm_")
    for gpu in (*GPUS.values(), *ARCHITECTURES.values()):
        spelling = re.sub("[ _]", "[ _-]?", gpu.name).replace("RTX[ _-]?", "(RTX[ _-]?)?")
        if re.search(rf"(?<![a-z0-9]){spelling}(?![a-z0-9])", written, re.IGNORECASE):
            return gpu
    close = difflib.get_close_matches(str(name).upper(), GPUS, n=1)
    raise LaunchError(
        f"there is no GPU called {name!r}{f'; did you mean {close[0]}?' if close else '.'} "
        f"Choose from {', '.join(GPUS)}, or name an architecture such as sm_86."
    )


@per_program
def declared_buffers(program: Program, space: Space) -> Sequence[Buffer]:
    """The buffers of a fixed size that the kernel touches. A compiler drops the others."""
    targets = referents(program)
    accesses = (op for op in program.body.walk() if isinstance(op, ops.Access))
    touched = {buffer for op in accesses for buffer in targets[op.address.ref]}
    return [
        buffer for buffer in program.buffers if buffer in touched and buffer.space is space and buffer.nbytes
    ]


def _total(buffers: Sequence[Buffer]) -> int:
    return sum(buffer.nbytes or 0 for buffer in buffers)


def declared_bytes(program: Program, space: Space) -> int:
    return _total(declared_buffers(program, space))


def static_shared_bytes(program: Program) -> int:
    return declared_bytes(program, Space.SHARED)


def _bytes(count: int) -> str:
    return f"{count} bytes" + (f" ({count // KB} KB)" if count % KB == 0 else "")


def check_geometry(geometry: Geometry) -> None:
    """Refuse a launch that no GPU takes, whatever the kernel."""
    for what, sizes in (
        ("ndrange", geometry.ndrange or ()),
        ("block", geometry.block),
        ("grid", geometry.grid),
    ):
        for axis, size in zip("xyz", sizes, strict=False):
            if size < 1:
                raise LaunchError(f"the {what}'s size along {axis} is {size}, and must be at least 1")
    if geometry.threads_per_block > MAX_THREADS_PER_BLOCK:
        factors = [str(size) for size in geometry.block if size > 1]
        product = f"{' x '.join(factors)} = " if len(factors) > 1 else ""
        message = (
            f"the block has {product}{geometry.threads_per_block} threads, "
            f"and the limit is {MAX_THREADS_PER_BLOCK} threads per block"
        )
        swappable = geometry.ndrange is None and 1 < geometry.blocks <= MAX_THREADS_PER_BLOCK
        hint = "the grid comes first in a launch, then the block" if swappable else "use more, smaller blocks"
        raise LaunchError(message, hint)
    for what, unit, sizes, limits in (
        ("block", "threads", geometry.block, MAX_BLOCK),
        ("grid", "blocks", geometry.grid, MAX_GRID),
    ):
        for axis, size, limit in zip("xyz", sizes, limits, strict=True):
            if size > limit:
                raise LaunchError(
                    f"the {what} has {size} {unit} along {axis}, and the limit on {what}Dim.{axis} is {limit}"
                )
    if geometry.shared_bytes < 0:
        raise LaunchError(f"dynamic shared memory is {geometry.shared_bytes} bytes, and must not be negative")


def _check_declared(what: str, size: int, limit: int, buffers: Sequence[Buffer], hint: str) -> None:
    if size <= limit:
        return
    lines = [f"the kernel declares {_bytes(size)} of {what}, and the limit is {_bytes(limit)}"]
    largest = max(buffers, key=lambda buffer: buffer.nbytes or 0, default=None)
    if largest and largest.span:
        place = largest.span.user
        lines += [f"--> {place.source.name}:{place.line}", place.excerpt()]
    raise LaunchError("\n".join(lines), hint)


def check_launch(
    program: Program | None,
    geometry: Geometry,
    gpu: Gpu | None = None,
    *,
    registers: int | None = None,
    static_shared: int | None = None,
) -> None:
    """Raises LaunchError, naming the limit. With no GPU named, only what no GPU takes is refused.

    ``registers`` and ``static_shared`` are a compiler's figures; an estimate must not refuse a launch.
    """
    check_geometry(geometry)
    shared, constant, local = (
        declared_buffers(program, space) if program else []
        for space in (Space.SHARED, Space.CONSTANT, Space.LOCAL)
    )
    static = _total(shared) if static_shared is None else static_shared
    hint = "declare less, or use dynamic shared memory, which may be larger"
    _check_declared("static shared memory per block", static, MAX_STATIC_SHARED, shared, hint)
    # Only __constant__ variables count. The kernel's own tables move to global memory when they are large.
    symbols = {param.buffer for param in program.array_params if param.symbol} if program else set()
    constant = [buffer for buffer in constant if buffer in symbols]
    hint = "declare the table __device__, or pass it as an argument"
    _check_declared("constant memory", _total(constant), MAX_CONSTANT, constant, hint)
    # Arrays of separate inlined calls may share a stack slot, so only one alone is sure to be too large.
    largest = max((buffer.nbytes or 0 for buffer in local), default=0)
    _check_declared(
        "local memory per thread", largest, MAX_LOCAL, local, "pass a scratch array as an argument"
    )

    where = f"on {gpu.name}" if gpu else "on the largest GPUs"
    gpu = gpu or max(GPUS.values(), key=lambda known: known.shared_per_block)
    if static + geometry.shared_bytes > gpu.shared_per_block:
        parts = f" ({static} static, {geometry.shared_bytes} dynamic)" if static else ""
        raise LaunchError(
            f"the launch asks for {static + geometry.shared_bytes} bytes of shared memory per block"
            f"{parts}, and the limit {where} is {_bytes(gpu.shared_per_block)}"
        )
    if registers and geometry.threads_per_block > (most := gpu.warps_that_fit(registers) * WARP_SIZE):
        raise LaunchError(
            f"{geometry.threads_per_block} threads of {registers} registers each do not fit the limit of "
            f"{gpu.registers_per_sm} registers per block",
            hint=f"use at most {most} threads per block, or cap the registers with launch bounds",
        )
