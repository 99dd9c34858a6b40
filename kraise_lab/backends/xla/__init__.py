"""The raised form of a kernel, run by XLA on JAX's default device."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kraise_lab.backends.guards import Prepare, guarded_runner, with_guards
from kraise_lab.backends.interface import Backend
from kraise_lab.backends.job import Job, Runner
from kraise_lab.backends.listings import Stage
from kraise_lab.backends.through_host import is_on_device, through_the_host
from kraise_lab.errors import FORKED, BackendError
from kraise_lab.ir import Listing
from kraise_lab.transforms.bounds import Doubts, Guarded

if TYPE_CHECKING:
    import jax


_was_forked_while_running = False


def _note_fork() -> None:
    global _was_forked_while_running
    # JAX has no public way to ask, and its private one takes a lock that another thread may have held.
    bridge = sys.modules.get("jax._src.xla_bridge")
    _was_forked_while_running = bridge is not None and bool(getattr(bridge, "_backends", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def _stablehlo(job: Job, values: Sequence[Any], arch: str | None) -> Listing:
    from kraise_lab.backends.raised import raised

    return raised(job.program, job.geometry, values).stablehlo_listing


class Xla(Backend):
    name = "xla"
    title = "XLA"
    form = "raised"
    stages = (Stage("stablehlo", "StableHLO", "What XLA compiles", _stablehlo, raised=True),)
    compiles_integers = True
    guards_accesses = True

    def place(self) -> str:
        jax = sys.modules.get("jax")
        return f"XLA ({jax.default_backend().upper()})" if jax else "XLA"

    def describe(self) -> str:
        import jax
        import jaxlib.version

        devices = jax.devices()
        versions = f"jax {jax.__version__}, jaxlib {jaxlib.version.__version__}"
        return f"{versions}; {len(devices)} x {devices[0].device_kind}"

    def missing(self) -> str | None:
        return FORKED.format("XLA") if _was_forked_while_running else None

    def takes_device_arrays(self) -> bool:
        from kraise_lab.backends.xla import on_device

        return on_device.jax_device() is not None

    def doubts(self, job: Job, values: Sequence[Any], static: frozenset[int]) -> Doubts:
        from kraise_lab.backends.xla.clearing import still_in_doubt

        doubts = super().doubts(job, values, static)
        return still_in_doubt(doubts, job, values, static) if doubts and not job.prints else doubts

    def guarded(self, prepare: Prepare, job: Job, values: Sequence[Any], doubts: Doubts) -> Runner:
        """A run that fails an assertion writes nothing, so it can be repeated with the costly log."""
        if job.prints or not job.on_strays:
            return guarded_runner(prepare, job, values, doubts)
        quick = prepare(with_guards(job, Guarded(job.program, job.geometry, doubts, "assert")), values)
        logged: Runner | None = None

        def run(values: Sequence[Any], stream: int) -> str | None:
            nonlocal logged
            with contextlib.suppress(BackendError):
                return quick(values, stream)
            logged = logged or guarded_runner(prepare, job, values, doubts)
            return logged(values, stream)

        return run

    def prepare(self, job: Job, values: Sequence[Any], static: frozenset[int]) -> Runner:
        if is_on_device(values):
            from kraise_lab.backends.xla import on_device

            return on_device.prepare(job, values, static) or through_the_host(
                self.prepare, job, values, static
            )
        from kraise_lab.backends.xla import in_place

        run = in_place.prepare(job.program, job.geometry, values, static)
        return lambda values, stream: run(values)

    def apply(
        self, job: Job, values: Sequence[Any], static: frozenset[int], max_trips: int | None
    ) -> dict[int, jax.Array]:
        from kraise_lab.backends.xla import under_jax

        return under_jax.apply(self, job, values, static, max_trips)
