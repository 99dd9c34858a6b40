"""Threads for the workers. They sleep and wake in the machine code of ``pool.ll``."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable

from kraise_lab.backends.cpu.compiler import Loaded
from kraise_lab.gpu.views import aligned_zeros

_MAILBOX_WORDS = 8

_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)


class Crew:
    """Threads that serve one launch at a time. They never end, and keep the code that they sleep in."""

    def __init__(self, room: int) -> None:
        self.room, self._size = room, 0
        memory, self.mailboxes = aligned_zeros(room * _MAILBOX_WORDS * 8)
        self._words = memory.view("u8").reshape(room, _MAILBOX_WORDS)

    def grow(self, size: int, loaded: Loaded) -> None:
        for number in range(self._size, size):
            self._words[number, :2] = _held_lock(), _held_lock()
            threading.Thread(
                target=self._serve, args=(loaded, number), name="kraise-lab-cpu", daemon=True
            ).start()
            self._size += 1

    def _serve(self, loaded: Loaded, number: int) -> None:
        loaded.serve(self._words[number].ctypes.data)


def _held_lock() -> int:
    lock: int | None = _new_lock()
    if not lock:
        raise MemoryError
    _acquire(lock, 0)
    return lock


_idle: list[Crew] = []
dismiss: Callable[[Crew], None] = _idle.append
"""For a crew whose threads have all been joined."""


def hire(size: int, loaded: Loaded) -> Crew:
    try:
        crew = _idle.pop()
    except IndexError:
        crew = None
    if crew is None or crew.room < size:
        crew = Crew(max(size, os.cpu_count() or 1))
    crew.grow(size, loaded)
    return crew


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
