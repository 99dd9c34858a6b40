"""From LLVM IR to assembly or an object file, through a worker and the disk cache."""

from __future__ import annotations

import base64
import functools
import hashlib
import json
import os
import threading
from pathlib import Path
from typing import NamedTuple

import llvmlite

from kraise_lab import cache
from kraise_lab.errors import BackendError
from kraise_lab.workers import Limits, Worker, WorkerError, python_command

MAX_SECONDS = 60

_LONGEST_REASON = 1000
_SECONDS_BETWEEN_LOOKS = 0.1


class Request(NamedTuple):
    module: str
    triple: str
    arch: str
    features: str
    object: bool
    library: str | None = None
    """Bitcode to link in."""
    for_host: bool = False


def new_worker() -> Worker:
    return Worker(python_command(f"{__package__}.worker", light=True))


def compiled(request: Request, worker: Worker) -> bytes:
    """Raises BackendError if LLVM fails, however it does."""
    key = _key(request)
    errand = _errands.pop(key, None)
    return cache.fetch(key, errand.result if errand else lambda: _ask(worker, request))


def begin(request: Request, worker: Worker) -> None:
    """Has the worker start on what ``compiled`` may soon be asked for."""
    if (key := _key(request)) not in _errands and not cache.has(key):
        _errands.clear()
        _errands[key] = _Errand(request, worker)


class _Errand:
    """It leaves the cache alone, as nobody may ever want its result."""

    def __init__(self, request: Request, worker: Worker) -> None:
        self._outcome: bytes | BaseException = b""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(request, worker), daemon=True)
        self._thread.start()

    def _run(self, request: Request, worker: Worker) -> None:
        try:
            self._outcome = _ask(worker, request, self._stop)
        except BaseException as error:
            self._outcome = error

    def result(self) -> bytes:
        try:
            while self._thread.is_alive():  # On Windows a wait with no timeout cannot be interrupted.
                self._thread.join(_SECONDS_BETWEEN_LOOKS)
        finally:
            self._stop.set()
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        return self._outcome


_errands: dict[str, _Errand] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_errands.clear)


def _key(request: Request) -> str:
    library = _digest(request.library) if request.library else None
    return cache.key("llvm", llvmlite.__version__, json.dumps(request), library)


@functools.cache
def _digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _ask(worker: Worker, request: Request, stop: threading.Event | None = None) -> bytes:
    try:
        reply = worker.ask(request._asdict(), Limits(MAX_SECONDS), stop)
    except WorkerError as error:
        late = f"it did not finish in {MAX_SECONDS} seconds"
        reply = {"failure": late if error.cause == "time" else error.said or f"it {error}"}
    if "failure" in reply:
        reason = reply["failure"].strip()[:_LONGEST_REASON]
        raise BackendError(f"LLVM could not compile this kernel for {request.arch}: {reason}")
    return base64.b64decode(reply["output"])
