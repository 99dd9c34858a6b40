"""Streams and events. Without a GPU all work is done when its call returns, and events read the clock."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

from kraise_lab import gpu
from kraise_lab.errors import LaunchError

_DEFAULT, _LEGACY, _PER_THREAD = 0, 1, 2


class Stream:
    def __init__(self, native: gpu.Stream | None) -> None:
        self._native = native
        self.handle = native.handle if native else _DEFAULT

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    def __int__(self) -> int:
        return self.handle

    def synchronize(self) -> None:
        if self._native:
            self._native.synchronize()

    def query(self) -> bool:
        return self._native.query() if self._native else True

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[Self]:
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[[Self, int, Any], object], arg: Any = None) -> None:
        """Waits for the work so far, then calls back on this thread."""
        self.synchronize()
        callback(self, 0, arg)

    async def async_done(self) -> Self:
        import asyncio

        await asyncio.to_thread(self.synchronize)
        return self

    def __repr__(self) -> str:
        return f"<CUDA stream {self.handle:#x}>" if self._native else "<simulated CUDA stream>"


class Event:
    def __init__(self, timing: bool = True) -> None:
        self._timing = timing
        self._native = gpu.Event(timing) if gpu.available() else None
        self._recorded_at: float | None = None

    def record(self, stream: object = 0) -> None:
        handle = gpu.stream_handle(stream)
        if self._native:
            self._native.record(handle)
        self._recorded_at = time.perf_counter()

    def synchronize(self) -> None:
        if self._native:
            self._native.synchronize()

    def query(self) -> bool:
        return self._native.query() if self._native else True

    def wait(self, stream: object = 0) -> None:
        """Later work on the stream waits for this event."""
        handle = gpu.stream_handle(stream)
        if self._native:
            gpu.Stream(handle).wait(self._native)

    def elapsed_time(self, evtend: Event) -> float:
        return event_elapsed_time(self, evtend)


def stream() -> Stream:
    return Stream(gpu.Stream.create() if gpu.available() else None)


def external_stream(ptr: int) -> Stream:
    return Stream(gpu.Stream(ptr) if gpu.available() else None)


def default_stream() -> Stream:
    return external_stream(_DEFAULT)


def legacy_default_stream() -> Stream:
    return external_stream(_LEGACY)


def per_thread_default_stream() -> Stream:
    return external_stream(_PER_THREAD)


def event(timing: bool = True) -> Event:
    return Event(timing)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    """In milliseconds."""
    if not (isinstance(evtstart, Event) and isinstance(evtend, Event)):
        raise LaunchError("elapsed time is taken between two events", hint="make each with cuda.event()")
    if not (evtstart._timing and evtend._timing):
        raise LaunchError("an event made with timing=False has no time")
    if evtstart._recorded_at is None or evtend._recorded_at is None:
        raise LaunchError("an event has no time until it is recorded", hint="call record() on both events")
    if evtstart._native and evtend._native:
        evtend.synchronize()
        return evtstart._native.milliseconds_until(evtend._native)
    return 1000 * (evtend._recorded_at - evtstart._recorded_at)
