"""Streams and events, ours and other libraries'."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from kraise_lab.errors import LaunchError
from kraise_lab.gpu import driver, vendor
from kraise_lab.gpu.views import LEGACY_STREAM, DeviceView


def stream_handle(stream: Any) -> int:
    """Takes a stream of ours, CuPy's, PyTorch's, Numba's or cuda.core's, or a handle. It needs no GPU."""
    if stream is None:
        return 0
    handle = stream if isinstance(stream, int) else _handle_of(stream)
    if isinstance(handle, bool) or not isinstance(handle, int | np.integer) or not 0 <= handle < 2**64:
        raise LaunchError(
            f"the stream is {stream!r}, and must be a stream or 0",
            hint="a launch is written kernel[grid, block, stream, shared_bytes]",
        )
    return 0 if handle == LEGACY_STREAM else int(handle)


def _handle_of(stream: Any) -> Any:
    if protocol := getattr(stream, "__cuda_stream__", None):
        return (protocol() if callable(protocol) else protocol)[1]
    for name in ("cuda_stream", "ptr", "handle"):
        if hasattr(stream, name):
            handle = getattr(stream, name)
            return int(getattr(handle, "value", handle) or 0)  # Older Numba has a ctypes pointer.
    return stream


class Stream:
    def __init__(self, handle: int = 0) -> None:
        self.handle = handle

    @classmethod
    def create(cls) -> Stream:
        gpu = driver.current()
        stream = cls(gpu.create_stream())
        weakref.finalize(stream, gpu.destroy_stream, stream.handle).atexit = False
        return stream

    def synchronize(self) -> None:
        driver.current().synchronize(self.handle)

    def query(self) -> bool:
        return driver.current().is_idle(self.handle)

    def wait(self, event: Event) -> None:
        """Later work on this stream waits for the event. The host does not."""
        driver.current().wait(self.handle, event.handle)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


class Event:
    def __init__(self, timing: bool = True) -> None:
        gpu = driver.current()
        self.handle = gpu.create_event(timing)
        weakref.finalize(self, gpu.destroy_event, self.handle).atexit = False

    def record(self, stream: int = 0) -> None:
        driver.current().record(self.handle, stream)

    def query(self) -> bool:
        return driver.current().has_happened(self.handle)

    def synchronize(self) -> None:
        vendor.poll(self.query)

    def milliseconds_until(self, later: Event) -> float:
        self.synchronize()
        later.synchronize()
        return driver.current().milliseconds(self.handle, later.handle)


def order(earlier: int, later: int) -> None:
    """Work that is queued on ``later`` from now on follows what ``earlier`` holds now."""
    gpu = driver.current()
    event = gpu.create_event(timing=False)
    try:
        gpu.record(event, earlier)
        gpu.wait(later, event)
    finally:
        gpu.destroy_event(event)


def acquire(views: Iterable[DeviceView], stream: int) -> set[int]:
    """Makes the stream wait for the views' own libraries. Gives their streams, for ``release``."""
    others = {view.stream for view in views if view.stream is not None and view.stream != stream}
    for other in others:
        order(other, stream)
    return others


def release(others: Iterable[int], stream: int) -> None:
    """Makes those libraries wait for the stream: they may read the memory next, or free and reuse it."""
    for other in others:
        order(stream, other)
