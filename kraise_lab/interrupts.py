"""Holding an interrupt back until it can do no harm.

One that lands inside an import leaves half a module behind. If that is a native extension, the process may
die, or never be able to import it again.
"""

from __future__ import annotations

import _thread
import contextlib
import functools
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_SECONDS_BETWEEN_TRIES = 0.01
_SECONDS_FOR_JAX = 1.0
"""It keeps state while it traces. That is worth a short wait, but a large kernel takes long to trace."""
_MUST_FINISH = ("importlib._bootstrap", "_frozen_importlib", "jax._src.xla_bridge")


def safely_interrupted(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For whatever may be the first to need a library. It costs some microseconds."""

    @functools.wraps(function)
    def guarded(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        usual = signal.getsignal(signal.SIGINT)
        is_ours_to_set = threading.current_thread() is threading.main_thread() and callable(usual)
        if not is_ours_to_set or isinstance(usual, _Handler):
            return function(*args, **keywords)
        handler = _Handler(usual, sys._getframe())
        try:
            signal.signal(signal.SIGINT, handler)
            return function(*args, **keywords)
        finally:
            handler.is_closing = True
            handler.close()

    return guarded


@contextlib.contextmanager
def held_interrupts() -> Iterator[None]:
    """For short work that must not be left half done."""
    usual, held = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    signal.signal(signal.SIGINT, lambda number, frame: held.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            usual(signal.SIGINT, held[0])


class _Handler:
    def __init__(self, usual: Any, outermost: FrameType) -> None:
        self.is_closing = False
        self._usual = usual
        self._outermost: FrameType | None = outermost
        self._held_since: float | None = None
        self._retry: threading.Timer | None = None
        self._raised: BaseException | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self._held_since = self._held_since or time.monotonic()
        if self.is_closing:
            return
        if self._retry:
            self._retry.cancel()
        if self._must_wait(frame, time.monotonic() - self._held_since):
            self._retry = threading.Timer(_SECONDS_BETWEEN_TRIES, _thread.interrupt_main)
            self._retry.start()
            return
        self._held_since = None
        try:
            self._usual(number, frame)
        except KeyboardInterrupt as interrupt:
            self._raised = interrupt
            raise

    def _must_wait(self, frame: FrameType | None, waited: float) -> bool:
        while frame and frame is not self._outermost:
            module = str(frame.f_globals.get("__name__"))
            if module.startswith(_MUST_FINISH) or (module.startswith("jax.") and waited < _SECONDS_FOR_JAX):
                return True
            frame = frame.f_back
        return False

    def close(self) -> None:
        if self._retry:
            self._retry.cancel()
            self._retry.join()
        if isinstance(signal.getsignal(signal.SIGINT), _Handler):
            signal.signal(signal.SIGINT, self._usual)
        raised, self._raised, self._outermost = self._raised, None, None
        if isinstance(sys.exception(), KeyboardInterrupt):
            return
        if raised:  # A finaliser swallowed it, or a library made another error of it.
            raise raised from None
        if self._held_since:
            self._usual(signal.SIGINT, None)
