"""A worker's way to do each job in a process and a folder of its own, and to leave nothing of either.

On Linux that process is a fork, so it starts with all that the worker has loaded. Elsewhere a fork is unsafe
or missing, and it is a new interpreter.
"""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeAlias

from kraise_lab.workers import activity, protocol
from kraise_lab.workers.limits import SECONDS_BETWEEN_LOOKS, Family, Limits, Watch, WorkerError

Job: TypeAlias = Callable[[], Iterator[dict[str, Any]]]
"""It yields once when it is ready, from when the limits apply, and once more when it is done."""

FORKS = activity.IS_LINUX

_TO_GET_READY = Limits(120)


def run_apart(job: Job, limits: Limits, folder: str) -> tuple[dict[str, Any], WorkerError | None]:
    """What the job yielded, merged, and why it stopped short if it did. ``folder`` begins its folder's path.

    It is for the main thread of a worker with no other child. A SIGTERM ends the job, and then the worker.
    """
    activity.adopt_orphans()
    context: Any = multiprocessing.get_context("fork" if FORKS else "spawn")
    parent, prefix = os.path.split(folder)
    ours, theirs = context.Pipe()
    with (
        termination_held() as terminations,
        tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as scratch,
        ours,
    ):
        process = context.Process(target=_work, args=(job, theirs, scratch))
        with theirs:
            process.start()
        family = Family(process.pid, with_orphans=FORKS)
        said: dict[str, Any] = {}
        try:
            said |= _next_message(ours, process, Watch(family, _TO_GET_READY), terminations)
            watch = Watch(family, limits, is_fresh=True)
            with contextlib.suppress(OSError):
                ours.send_bytes(b"go")
            said |= _next_message(ours, process, watch, terminations)
            watch.look_at_memory()
        except WorkerError as error:
            return said, error
        finally:
            _end(process, family)
        return said, None


@contextlib.contextmanager
def termination_held() -> Iterator[list[int]]:
    """The list gains any SIGTERM, which ends the process only afterwards."""
    received: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)


def _next_message(pipe: Connection, process: BaseProcess, watch: Watch, terminations: list[int]) -> Any:
    while not terminations:
        is_alive = process.is_alive()
        try:
            if pipe.poll(SECONDS_BETWEEN_LOOKS * is_alive):
                return json.loads(pipe.recv_bytes())
        except (EOFError, OSError, ValueError):
            time.sleep(SECONDS_BETWEEN_LOOKS * is_alive)
        if not is_alive:
            raise WorkerError("crash", f"ended its process, with status {process.exitcode}")
        watch.look()
    raise WorkerError("crash", "was stopped")


def _end(process: BaseProcess, family: Family) -> None:
    ended = family.kill()
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(process.pid or 0, signal.SIGKILL)
    process.join()
    process.close()
    for orphan in ended[1:] if FORKS else ():  # Parents come first, so each has been adopted by its turn.
        with contextlib.suppress(ChildProcessError):
            os.waitpid(orphan, 0)


def _work(job: Job, pipe: Connection, scratch: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    activity.die_with_parent()
    if sys.platform != "win32":
        os.setpgid(0, 0)
    protocol.silence(2)  # Its worker's replies go there too.
    folder = os.path.join(scratch, "work")  # So that even ".." is thrown away.
    os.mkdir(folder)
    os.chdir(folder)
    tempfile.tempdir = scratch
    os.environ.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch))
    pid = os.getpid()
    for message in job():
        if os.getpid() != pid:  # The job has forked.
            os._exit(0)
        pipe.send_bytes(json.dumps(message).encode())
        pipe.recv_bytes()  # Each time it waits to be measured.
