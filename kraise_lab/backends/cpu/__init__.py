"""Machine code for this CPU, on all its cores and vector units."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from kraise_lab.backends.interface import Backend
from kraise_lab.backends.job import Job, Runner
from kraise_lab.backends.listings import Stage
from kraise_lab.backends.through_host import is_on_device
from kraise_lab.ir import Listing
from kraise_lab.transforms.bounds import Doubts
from kraise_lab.workers import WorkerError


def _assembly(job: Job, values: Sequence[Any], arch: str | None) -> Listing:
    from kraise_lab.backends.cpu.code import listing

    return listing(job, values)


class Cpu(Backend):
    name = "cpu"
    title = "CPU"
    form = "compiled"
    stages = (Stage("cpu", "CPU", "What this machine's processor runs", _assembly, "assembly"),)
    preference = 1
    guards_accesses = True

    def place(self) -> str:
        return "the CPU"

    def describe(self) -> str:
        import llvmlite

        from kraise_lab.backends.cpu.host import cores, this_host

        host = this_host()
        return (
            f"llvmlite {llvmlite.__version__}; {cores()} x {host.name}, {8 * host.vector_bytes}-bit vectors"
        )

    def get_ready(self) -> None:
        from kraise_lab.backends.cpu.compiler import WORKER

        with contextlib.suppress(WorkerError):  # A kernel that needs it will say so.
            WORKER.start()

    def begin(self, job: Job, values: Sequence[Any]) -> None:
        from kraise_lab.backends.cpu.code import begin_code

        if not is_on_device(values):
            begin_code(job, values)

    def doubts(self, job: Job, values: Sequence[Any], static: frozenset[int]) -> Doubts:
        """Its code has guards of its own, which test a whole vector at once and serve every launch."""
        return {}

    def prepare(self, job: Job, values: Sequence[Any], static: frozenset[int]) -> Runner:
        from kraise_lab.backends.cpu.launching import Launcher

        return Launcher(job, values).run
