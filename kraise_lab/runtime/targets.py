"""Where a launch runs, and the geometry that it has there."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from kraise_lab import gpu
from kraise_lab.errors import BackendError
from kraise_lab.hardware import gpus, occupancy
from kraise_lab.ir import Geometry
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.settings import Settings

_UNKNOWN_RESOURCES = occupancy.Resources(registers=32, static_shared=0, estimated=True)


def resolve_backend(settings: Settings) -> Literal["xla", "cuda"]:
    if settings.backend == "auto":
        return "cuda" if gpu.available() else "xla"
    return settings.backend


def require_gpu() -> None:
    if reason := gpu.missing():
        raise BackendError(reason)


def local_gpu() -> gpus.Gpu | None:
    if not gpu.available():
        return None
    device = gpu.device()
    return gpus.gpu_of(device.name, device.compute_capability, device.multiprocessors)


def geometry_of(settings: Settings, binding: Binding, target: gpus.Gpu | None = None) -> Geometry:
    """Refuses a launch past the target's limits: by default the GPU that it would run on, else any GPU's."""
    if target is None and resolve_backend(settings) == "cuda":
        target = local_gpu()
    program = binding.compiled
    if settings.is_empty:
        return Geometry((1, 1, 1), settings.block or (1, 1, 1), settings.ndrange, settings.shared_bytes)
    if settings.ndrange is None:
        assert settings.grid and settings.block
        geometry = Geometry(settings.grid, settings.block, None, settings.shared_bytes)
    else:
        bounds = binding.kernel.options.launch_bounds
        geometry = occupancy.ndrange_geometry(
            settings.ndrange,
            occupancy.resources_of(program) if program else _UNKNOWN_RESOURCES,
            target,
            block=settings.block,
            shared_bytes=settings.shared_bytes,
            limit=bounds[0] if bounds else gpus.MAX_THREADS_PER_BLOCK,
        )
        if settings.whole_blocks:
            geometry = replace(geometry, ndrange=None)
    gpus.check_launch(program, geometry, target)
    binding.kernel.check_launch_bounds(geometry)
    return geometry
