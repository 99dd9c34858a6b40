"""The clock that a simulation's budget is measured on."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

CLOCK: ContextVar[Callable[[], float]] = ContextVar("clock", default=time.monotonic)


@contextmanager
def by_processor_time() -> Iterator[None]:
    """Inside it, neither a pause nor a busy machine uses up a budget."""
    token = CLOCK.set(time.thread_time)
    try:
        yield
    finally:
        CLOCK.reset(token)
