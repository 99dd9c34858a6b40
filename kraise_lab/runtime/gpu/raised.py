"""The raised form of a kernel, run in place on arrays that are in GPU memory."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from kraise_lab.ir import Geometry, Program
from kraise_lab.ir.flow import written_params
from kraise_lab.native import driver
from kraise_lab.runtime.gpu.copying import copy
from kraise_lab.runtime.gpu.launching import Runner
from kraise_lab.runtime.gpu.twins import mirror


def jax_device() -> Any:
    """JAX's name for our GPU, or None if JAX was installed without CUDA."""
    import jax

    if not driver.missing():
        ordinal = driver.current().device.ordinal
        with contextlib.suppress(RuntimeError):
            return next((d for d in jax.local_devices(backend="gpu") if d.local_hardware_id == ordinal), None)
    return None


def prepare_raised(
    program: Program, geometry: Geometry, values: Sequence[Any], static: frozenset[int]
) -> Runner:
    from kraise_lab.runtime import xla

    run_on_host = xla.prepare(program, geometry, mirror(values), static)
    written = written_params(program)

    def run(values: Sequence[Any], stream: int) -> str | None:
        mirrored = mirror(values, stream)
        printed = run_on_host(mirrored)
        for position in written:
            if mirrored[position] is not values[position]:
                copy(values[position], mirrored[position], stream)
        return printed

    return run
