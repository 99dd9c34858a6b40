"""Threads for the workers. Those of ``concurrent.futures`` refuse work once the main thread has ended."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future


class _Pool:
    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[Future[int], Callable[[], int]]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, call: Callable[[], int]) -> Future[int]:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="kraise-lab-cpu", daemon=True).start()
        self._waiting.put((future := Future[int](), call))
        return future

    def _serve(self) -> None:
        while True:
            future, call = self._waiting.get()
            status = call() if future.set_running_or_notify_cancel() else None
            self._idle.release()
            if status is not None:
                future.set_result(status)


POOL = _Pool()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.__init__)  # type: ignore[misc]
