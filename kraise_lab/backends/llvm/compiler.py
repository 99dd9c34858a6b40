"""From LLVM IR to assembly or an object file, through a worker and the disk cache."""

from __future__ import annotations

import base64
import functools
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import llvmlite

from kraise_lab import cache
from kraise_lab.errors import BackendError
from kraise_lab.workers import Limits, Worker, WorkerError, python_command

MAX_SECONDS = 60

_LONGEST_REASON = 1000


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
    library = _digest(request.library) if request.library else None
    key = cache.key("llvm", llvmlite.__version__, json.dumps(request), library)
    return cache.fetch(key, lambda: _ask(worker, request))


@functools.cache
def _digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _ask(worker: Worker, request: Request) -> bytes:
    try:
        reply = worker.ask(request._asdict(), Limits(MAX_SECONDS))
    except WorkerError as error:
        late = f"it did not finish in {MAX_SECONDS} seconds"
        reply = {"failure": late if error.cause == "time" else error.said or f"it {error}"}
    if "failure" in reply:
        reason = reply["failure"].strip()[:_LONGEST_REASON]
        raise BackendError(f"LLVM could not compile this kernel for {request.arch}: {reason}")
    return base64.b64decode(reply["output"])
