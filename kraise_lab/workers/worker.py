"""Starts a worker, and asks it questions."""

from __future__ import annotations

import atexit
import contextlib
import io
import json
import os
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, cast

from kraise_lab.workers import protocol
from kraise_lab.workers.limits import SECONDS_BETWEEN_LOOKS, Family, Limits, Watch, WorkerError

_SECONDS_TO_TIDY_UP = 2
_SECONDS_FOR_LAST_WORDS = 1
_LONGEST_LAST_WORDS = 1000


def python_command(
    module: str, *, light: bool, path: Sequence[str] | None = None, **settings: object
) -> list[str]:
    """Runs ``module.start(**settings)``, which returns the function from a request to its reply.

    The worker imports what this process would, and not a numpy.py from the current folder. A ``light`` one
    starts at once, as it runs neither ``site`` nor the ``__init__`` of the packages above its module. With
    ``path``, it imports only what a new interpreter would, and what is in those folders.
    """
    path = [os.path.abspath(entry) for entry in (sys.path if path is None else path)]
    start = json.dumps({"module": module, "settings": settings, "path": path, "light": light})
    return [sys.executable, *(["-I", "-S"] if light else ["-P"]), protocol.__file__, start]


class Worker:
    """A request that finds no process running starts one. Threads take turns, and a fork gets its own."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str] | None = None, *, detached: bool = False
    ) -> None:
        """No signal to this process's group reaches a ``detached`` one, so it always gets to tidy up."""
        self._arguments = command, environment, detached
        self._lock = threading.Lock()
        self._process: _Process | None = None
        _WORKERS.add(self)

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.popen.poll() is None

    def start(self) -> None:
        """Ahead of a request. It does not wait until the worker is ready."""
        if not self.is_running:
            with self._lock:
                self._running_process()

    def _running_process(self) -> _Process:
        if self._process is None or not self.is_running:
            self.close()
            self._process = _Process(*self._arguments)
        return self._process

    def ask(self, request: object, limits: Limits, stop: threading.Event | None = None) -> Any:
        """The reply, or WorkerError. ``stop`` is how another thread interrupts this one."""
        with self._lock:
            try:
                return self._running_process().ask(request, limits, stop)
            except BaseException:
                # After an interrupt too, or the next request would get this one's reply.
                self.close()
                raise

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()

    def _disown(self) -> None:
        if self._process:
            self._process.close_pipes()
        self._lock, self._process = threading.Lock(), None


class _Process:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str] | None, detached: bool) -> None:
        try:
            self.popen = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=detached,
            )
        except OSError as error:
            raise WorkerError("start", f"could not be started ({error})") from None
        self._requests, self._replies = cast(io.FileIO, self.popen.stdin), cast(io.FileIO, self.popen.stdout)
        self._lines = protocol.lines(self._replies)
        self._is_detached = detached
        self._family = Family(self.popen.pid)
        self._reply: bytes | None = None
        self._said = b""

    def ask(self, request: object, limits: Limits, stop: threading.Event | None) -> Any:
        self._reply, self._said = None, b""
        # In a thread, as no way to wait on a pipe for a limited time works on every system.
        exchange = threading.Thread(target=self._exchange, args=(protocol.encode(request),), daemon=True)
        exchange.start()
        watch = Watch(self._family, limits)
        while True:
            exchange.join(SECONDS_BETWEEN_LOOKS)
            if has_ended := self.popen.poll() is not None:
                exchange.join(_SECONDS_FOR_LAST_WORDS)  # Replying may have been its last act.
            if stop and stop.is_set():
                raise KeyboardInterrupt
            if self._reply is not None:
                exchange.join()
                return _parsed(self._reply)
            if has_ended:
                said = self._said.decode(errors="replace").strip()
                raise WorkerError("crash", f"ended its process, with status {self.popen.returncode}", said)
            watch.look()
            if not exchange.is_alive() and self._reply is None:
                time.sleep(SECONDS_BETWEEN_LOOKS)

    def _exchange(self, request: bytes) -> None:
        # Either pipe fails once the process has ended, which the asking thread reports.
        with contextlib.suppress(OSError, ValueError):
            protocol.write(self._requests, request)
        with contextlib.suppress(OSError, ValueError):
            for line in self._lines:
                said, mark, reply = line.partition(protocol.MARK)
                self._said = (self._said + said)[:_LONGEST_LAST_WORDS]
                if mark and reply.endswith(b"\n"):
                    self._reply = reply
                    return

    def kill(self) -> None:
        if self._is_detached:
            self._family.take_census()
            self.popen.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.popen.wait(_SECONDS_TO_TIDY_UP)
        self._family.kill()
        self.popen.kill()
        self.popen.wait()
        self.close_pipes()

    def close_pipes(self) -> None:
        self._requests.close()
        self._replies.close()


def _parsed(reply: bytes) -> Any:
    try:
        return json.loads(reply)
    except ValueError:
        raise WorkerError("crash", "sent a damaged reply") from None


def _close_all() -> None:
    for worker in list(_WORKERS):
        worker.close()


def _disown_all() -> None:
    for worker in list(_WORKERS):
        worker._disown()


_WORKERS: weakref.WeakSet[Worker] = weakref.WeakSet()
atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
