"""Running on arrays in GPU memory what can run only on the host's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from kraise_lab import gpu
from kraise_lab.backends.job import Job, Runner
from kraise_lab.errors import KernelError, KernelWarning


def is_on_device(values: Sequence[Any]) -> bool:
    return any(isinstance(value, gpu.DeviceView) for value in values)


def through_the_host(
    prepare: Callable[[Job, Sequence[Any], frozenset[int]], Runner],
    job: Job,
    values: Sequence[Any],
    static: frozenset[int],
) -> Runner:
    """``prepare`` sees copies on the host, which are strided and overlap as the originals do."""
    run_on_host, written = prepare(job, gpu.mirror(values), static), job.written(values)

    def run(values: Sequence[Any], stream: int) -> str | None:
        mirrored = gpu.mirror(values, stream)

        def copy_back() -> None:
            for position in written:
                if mirrored[position] is not values[position]:
                    gpu.copy(values[position], mirrored[position], stream)

        try:
            printed = run_on_host(mirrored, stream)
        except (KernelError, KernelWarning):  # It has run.
            copy_back()
            raise
        copy_back()
        return printed

    return run
