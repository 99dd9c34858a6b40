"""What the runtime asks of a GPU's driver. Another vendor's is one more class with these methods.

Pointers, streams and events are plain integers. Stream 0 is the default stream.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from kraise_lab.errors import BackendError
from kraise_lab.gpu.nvrtc import Binary, Request
from kraise_lab.ir import Geometry

_SPIN_SECONDS = 0.05
_NAP_SECONDS = 0.001


class OutOfMemory(BackendError):
    """The GPU has no room for an allocation."""


@dataclass(frozen=True)
class Device:
    name: str
    compute_capability: tuple[int, int]
    multiprocessors: int
    total_memory: int
    ordinal: int
    driver_version: tuple[int, int]


class Function(Protocol):
    """A kernel that is loaded, for as long as something refers to it."""

    def launcher(self, name: str, geometry: Geometry, cooperative: bool) -> Callable[[int, int], None]:
        """Its result takes the address of a table of pointers to the parameters, and a stream."""

    def symbol(self, index: int) -> tuple[int, int] | None:
        """The address and the size of one of the binary's symbols, unless the compiler dropped it."""


class Driver(Protocol):
    device: Device

    def __hash__(self) -> int: ...
    def compile(self, request: Request) -> Binary: ...
    def load(self, binary: Binary) -> Function: ...

    def property_of_device(self, name: str) -> int | str | None:
        """By Numba's name for it: ``uuid``, or one such as ``CLOCK_RATE``."""

    def allocate(self, nbytes: int) -> int: ...
    def free(self, pointer: int) -> None:
        """Waits for work that may use the memory. Like the two ``destroy`` methods, it never raises."""

    def can_reach(self, pointer: int) -> bool: ...
    def memory_info(self) -> tuple[int, int]: ...
    def copy(self, target: int, source: int, nbytes: int, stream: int) -> None:
        """Either address may be the host's."""

    def create_stream(self) -> int: ...
    def destroy_stream(self, stream: int) -> None: ...
    def is_idle(self, stream: int) -> bool: ...
    def synchronize(self, stream: int | None) -> None:
        """None stands for every stream."""

    def create_event(self, timing: bool) -> int: ...
    def destroy_event(self, event: int) -> None: ...
    def record(self, event: int, stream: int) -> None: ...
    def has_happened(self, event: int) -> bool: ...
    def wait(self, stream: int, event: int) -> None: ...
    def milliseconds(self, start: int, end: int) -> float: ...

    def profile(self, collect: bool) -> None:
        """Starts or stops any profiler that is attached."""


def poll(is_done: Callable[[], bool]) -> None:
    """Waits in Python, since a wait inside the driver cannot be interrupted."""
    drowsy = time.perf_counter() + _SPIN_SECONDS
    while not is_done():
        if time.perf_counter() > drowsy:
            time.sleep(_NAP_SECONDS)
