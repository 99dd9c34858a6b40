"""How many blocks of a kernel one multiprocessor holds, what stops it holding more, and what block to use."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kraise_lab.errors import LaunchError
from kraise_lab.hardware.gpus import (
    MAX_THREADS_PER_BLOCK,
    Gpu,
    check_geometry,
    check_launch,
    find_gpu,
    static_shared_bytes,
)
from kraise_lab.hardware.registers import estimate_registers
from kraise_lab.ir import Dim3, Geometry, Program
from kraise_lab.ir.launch import MAX_BLOCK, MAX_GRID
from kraise_lab.ir.ops import WARP_SIZE

Limiter: TypeAlias = Literal["threads", "blocks", "registers", "shared memory"]

_PREFERRED_BLOCK_SIZES = (256, 128, 512, 64, 1024, 32)


@dataclass(frozen=True)
class Resources:
    """What a compiled kernel needs: registers for each thread, and bytes of shared memory for each block."""

    registers: int
    static_shared: int
    estimated: bool = False


def resources_of(
    program: Program, registers: int | None = None, static_shared: int | None = None
) -> Resources:
    """A compiler's figures where they are given, and otherwise what the IR suggests."""
    return Resources(
        estimate_registers(program) if registers is None else registers,
        static_shared_bytes(program) if static_shared is None else static_shared,
        estimated=registers is None,
    )


def _warps(threads: int) -> int:
    return -(-threads // WARP_SIZE)


def block_limits(gpu: Gpu, threads: int, registers: int, shared_bytes: int) -> dict[Limiter, int]:
    """The blocks that one multiprocessor could hold if each resource were the only limit."""
    limits: dict[Limiter, int] = {
        "threads": gpu.warps_per_sm // _warps(threads),
        "blocks": gpu.blocks_per_sm,
        "registers": gpu.warps_that_fit(registers) // _warps(threads),
    }
    if allocated := gpu.allocated_shared(shared_bytes):
        limits["shared memory"] = gpu.shared_per_sm // allocated
    return limits


def _resident_blocks(gpu: Gpu, threads: int, registers: int, shared_bytes: int) -> int:
    return min(block_limits(gpu, threads, registers, shared_bytes).values())


def cooperative_limit(gpu: Gpu, threads: int, shared_bytes: int, registers: int = 1) -> int:
    """The most blocks of a launch with a grid sync, which must all be resident."""
    return _resident_blocks(gpu, threads, registers, shared_bytes) * (gpu.multiprocessors or 0)


@dataclass(frozen=True)
class LaunchConfig:
    """A launch on one GPU. The figures are ceilings: a small grid leaves multiprocessors emptier."""

    grid: Dim3
    block: Dim3
    gpu: Gpu
    registers: int
    registers_estimated: bool
    static_shared_bytes: int
    dynamic_shared_bytes: int

    @property
    def threads_per_block(self) -> int:
        return math.prod(self.block)

    @property
    def shared_bytes(self) -> int:
        """For each block, static and dynamic together."""
        return self.static_shared_bytes + self.dynamic_shared_bytes

    @property
    def limits(self) -> dict[Limiter, int]:
        return block_limits(self.gpu, self.threads_per_block, self.registers, self.shared_bytes)

    @property
    def limiter(self) -> Limiter:
        """Of resources that tie, the first in ``limits``: the one that the kernel's code cannot change."""
        limits = self.limits
        return min(limits, key=limits.__getitem__)

    @property
    def blocks_per_sm(self) -> int:
        return self.limits[self.limiter]

    @property
    def occupancy(self) -> float:
        """Resident warps, as a share of those that a multiprocessor can hold."""
        return self._occupancy_at(self.threads_per_block)

    @property
    def waves(self) -> float | None:
        """How many times the grid fills the whole GPU."""
        resident = self.blocks_per_sm * (self.gpu.multiprocessors or 0)
        return math.prod(self.grid) / resident if resident else None

    @property
    def best_block_size(self) -> int:
        resources = Resources(self.registers, self.static_shared_bytes)
        return best_block_size(resources, self.gpu, self.dynamic_shared_bytes)

    def curve(self) -> tuple[tuple[int, float], ...]:
        """The occupancy at each block of whole warps, with registers and shared memory as they are."""
        sizes = range(WARP_SIZE, MAX_THREADS_PER_BLOCK + 1, WARP_SIZE)
        return tuple((threads, self._occupancy_at(threads)) for threads in sizes)

    def _occupancy_at(self, threads: int) -> float:
        blocks = _resident_blocks(self.gpu, threads, self.registers, self.shared_bytes)
        return blocks * _warps(threads) / self.gpu.warps_per_sm

    def __repr__(self) -> str:
        return (
            f"grid {self.grid}, block {self.block} on {self.gpu.name}\n"
            f"{self.registers} registers a thread{' (an estimate)' if self.registers_estimated else ''}, "
            f"{self.shared_bytes:,} bytes of shared memory a block\n"
            f"occupancy {self.occupancy:.0%}: {self.blocks_per_sm} block{'s' * (self.blocks_per_sm != 1)} "
            f"an SM, limited by {self.limiter}"
        )


def launch_config(
    geometry: Geometry, resources: Resources, gpu: str | Gpu | None = None, cooperative: bool = False
) -> LaunchConfig:
    """Raises LaunchError if that GPU would refuse the launch. A ``cooperative`` one has a grid sync."""
    gpu = find_gpu(gpu)
    registers = resources.registers
    check_launch(
        None,
        geometry,
        gpu,
        registers=None if resources.estimated else registers,
        static_shared=resources.static_shared,
    )
    if cooperative and gpu.multiprocessors:
        shared, threads = resources.static_shared + geometry.shared_bytes, geometry.threads_per_block
        most = cooperative_limit(gpu, threads, shared, 1 if resources.estimated else registers)
        if geometry.blocks > most:
            raise LaunchError(
                f"a grid sync needs all {geometry.blocks:,} blocks to be running at once, and the limit on "
                f"{gpu.name} is {most:,} such blocks",
                hint="use fewer blocks, and let each thread loop over several elements",
            )
    # A guess must not say that no block fits: a compiler that is told the block's size spills instead.
    while gpu.warps_that_fit(registers) < _warps(geometry.threads_per_block):
        registers -= 1
    return LaunchConfig(
        geometry.grid,
        geometry.block,
        gpu,
        registers,
        resources.estimated,
        resources.static_shared,
        geometry.shared_bytes,
    )


def _fullest(sizes: list[int], resources: Resources, gpu: Gpu, dynamic_shared: int) -> int:
    """The first of the block sizes that keep the most threads resident."""
    shared = resources.static_shared + dynamic_shared
    return max(
        sizes, key=lambda threads: threads * _resident_blocks(gpu, threads, resources.registers, shared)
    )


def best_block_size(
    resources: Resources,
    gpu: str | Gpu | None = None,
    dynamic_shared: int = 0,
    limit: int = MAX_THREADS_PER_BLOCK,
) -> int:
    """The largest block with the best occupancy, as ``cudaOccupancyMaxPotentialBlockSize`` picks it."""
    limit = min(limit, MAX_THREADS_PER_BLOCK)
    sizes = [min(warps * WARP_SIZE, limit) for warps in range(_warps(limit), 0, -1)]
    return _fullest(sizes, resources, find_gpu(gpu), dynamic_shared)


def ndrange_geometry(
    ndrange: Dim3,
    resources: Resources,
    gpu: str | Gpu | None = None,
    *,
    block: Dim3 | None = None,
    shared_bytes: int = 0,
    limit: int = MAX_THREADS_PER_BLOCK,
) -> Geometry:
    """Whole blocks that cover the range. The block that we choose is a power of two, as tree sums expect."""
    check_geometry(Geometry((1, 1, 1), block or (1, 1, 1), ndrange, shared_bytes))
    usual = None
    if block is None:
        sizes = [size for size in _PREFERRED_BLOCK_SIZES if size <= limit] or [1 << (limit.bit_length() - 1)]
        threads = _fullest(sizes, resources, find_gpu(gpu), shared_bytes)
        x, y, z = (MAX_THREADS_PER_BLOCK if not axis or max(ndrange[axis:]) > 1 else 1 for axis in range(3))
        block, usual = (shape_block(items, threads, max(sizes)) for items in (ndrange, (x, y, z)))
    x, y, z = (-(-items // threads) for items, threads in zip(ndrange, block, strict=True))
    geometry = Geometry((x, y, z), block, ndrange, shared_bytes, usual)
    check_geometry(geometry)
    return geometry


def shape_block(ndrange: Dim3, threads: int, limit: int = MAX_THREADS_PER_BLOCK) -> Dim3:
    """Spread a power of two of threads over the axes of a range, using no more than the range needs."""
    block = [1, 1, 1]

    def grow(axis: int, wanted: float, budget: int) -> None:
        while block[axis] < min(wanted, ndrange[axis], MAX_BLOCK[axis]) and 2 * math.prod(block) <= budget:
            block[axis] *= 2

    # The grid is short along y and z, so a long range there decides first.
    for axis in range(3):
        grow(axis, ndrange[axis] / MAX_GRID[axis], limit)
    # A whole warp along x coalesces; the other axes then grow evenly, and x takes what is left.
    grow(0, WARP_SIZE, threads)
    for doublings in range(1, threads.bit_length()):
        grow(1, 2**doublings, threads)
        grow(2, 2**doublings, threads)
    grow(0, threads, threads)
    return block[0], block[1], block[2]
