"""The CPU that code is made for."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Host:
    triple: str
    name: str
    features: str
    """As LLVM lists them, such as ``+avx2,-avx512f``."""

    def has(self, feature: str) -> bool:
        return f"+{feature}," in f"{self.features},"

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw") else 32 if self.has("avx2") else 16

    def masks(self, size: int) -> bool:
        """Whether one instruction loads or stores some of a vector of elements of this size."""
        return self.has("avx512bw") or self.gathers(size)

    def gathers(self, size: int) -> bool:
        return size >= 4 and self.has("avx2")

    def scatters(self, size: int) -> bool:
        return size >= 4 and self.has("avx512f")


@functools.cache
def this_host() -> Host:
    import llvmlite.binding as llvm

    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot ask on every system, and then the name alone decides.
        features = ""
    return Host(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def cores() -> int:
    """Those that this process may use now."""
    if hasattr(os, "sched_getaffinity"):  # psutil would read files first, for a tenth of a millisecond.
        return len(os.sched_getaffinity(0))
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
