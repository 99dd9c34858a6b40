"""The geometry that a launch has on the GPU that it is meant for."""

from __future__ import annotations

from dataclasses import replace

from kraise_lab import backends
from kraise_lab.errors import LaunchError
from kraise_lab.hardware import gpus, occupancy
from kraise_lab.ir import Geometry
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.settings import Settings

_UNKNOWN_RESOURCES = occupancy.Resources(registers=32, static_shared=0, estimated=True)


def geometry_of(settings: Settings, binding: Binding, target: gpus.Gpu | None = None) -> Geometry:
    """Refuses a launch past the target's limits: by default the GPU that it would run on, else any GPU's."""
    target = target or backends.choose(settings.backend).target()
    program, bounds = binding.compiled, binding.template.options.launch_bounds
    if settings.is_empty:
        return Geometry((1, 1, 1), settings.block or (1, 1, 1), settings.ndrange, settings.shared_bytes)
    if settings.ndrange is None:
        assert settings.grid and settings.block
        geometry = Geometry(settings.grid, settings.block, None, settings.shared_bytes)
    else:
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
    if bounds and geometry.threads_per_block > bounds[0]:
        raise LaunchError(
            f"the block has {geometry.threads_per_block} threads, and {binding.template.name}'s launch "
            f"bounds limit it to {bounds[0]}"
        )
    return geometry
