"""CUDA C++, compiled by NVRTC and launched through the driver."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kraise_lab import gpu
from kraise_lab.backends.cuda.stages import COMPILERS, DEVICE_CODE
from kraise_lab.backends.interface import Backend
from kraise_lab.backends.job import Job, Runner
from kraise_lab.hardware.gpus import Gpu
from kraise_lab.hardware.occupancy import Resources


class Cuda(Backend):
    name = "cuda"
    title = "NVIDIA GPU"
    form = "native"
    stages = DEVICE_CODE
    tools = COMPILERS
    preference = 2
    takes_cpp = True

    def place(self) -> str:
        return f"{gpu.device().name} (CUDA)"

    def describe(self) -> str:
        device = gpu.device()
        return "{}, compute capability {}.{}".format(device.name, *device.compute_capability)

    def missing(self) -> str | None:
        return gpu.missing()

    def takes_device_arrays(self) -> bool:
        return True

    def target(self) -> Gpu | None:
        return gpu.model()

    def prepare(self, job: Job, values: Sequence[Any], static: frozenset[int]) -> Runner:
        from kraise_lab.backends.cuda import launching

        return launching.prepare(job, values)

    def precompile(self, job: Job, values: Sequence[Any]) -> bool:
        from kraise_lab.backends.cuda import compiling

        compiling.precompile(job, values)
        return True

    def resources(self, job: Job, values: Sequence[Any], target: Gpu) -> Resources | None:
        from kraise_lab.backends.cuda import compiling

        return compiling.resources(job, values, target)
