"""The messages between a process and its worker, and a Python worker's side of the exchange.

A message is ``MARK`` and then one line of JSON, so nothing that a worker sends is ever run. Requests come on
the worker's standard input, and each gets one reply on its standard output. Whatever else it writes there,
or to standard error, is kept only to explain a crash. It ends when its input is closed.

A Python worker runs this file as a script, so it uses only the standard library.
"""

from __future__ import annotations

import importlib
import io
import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any

MARK = b"\x1ekraise "


def encode(message: object) -> bytes:
    return MARK + json.dumps(message, separators=(",", ":")).encode() + b"\n"


def write(pipe: io.FileIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[pipe.write(rest) :]


def lines(pipe: io.FileIO) -> Iterator[bytes]:
    """Not a buffered reader, whose lock a waiting thread would hold through a fork or an exit."""
    parts: list[bytes] = []
    while chunk := pipe.read(1 << 16):
        *ended, rest = chunk.split(b"\n")
        for end in ended:
            yield b"".join([*parts, end, b"\n"])
            parts = []
        parts.append(rest)
    yield b"".join(parts)


def silence(*descriptors: int) -> None:
    with open(os.devnull, "r+b") as nowhere:
        for descriptor in descriptors:
            os.dup2(nowhere.fileno(), descriptor)


def _skip_packages_above(module: str) -> None:
    """Their ``__init__`` files would load NumPy, and much else."""
    root, names = os.path.dirname(os.path.dirname(os.path.dirname(__file__))), module.split(".")
    for count in range(1, len(names)):
        package = ModuleType(".".join(names[:count]))
        package.__path__ = [os.path.join(root, *names[:count])]
        sys.modules[package.__name__] = package


def _listen(requests: io.FileIO, waiting: queue.SimpleQueue[bytes]) -> None:
    for line in lines(requests):
        if line.endswith(b"\n"):
            waiting.put(line.removeprefix(MARK))
    # Even in the middle of a request, so that no worker outlives its parent. It may catch this, to tidy up.
    signal.raise_signal(signal.SIGTERM)


def _serve(module: str, settings: dict[str, Any], path: list[str], light: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what an interrupt ends.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The work must not read the requests or print among the replies, and a fork of it must not answer too.
    requests, replies = io.FileIO(os.dup(0)), io.FileIO(os.dup(1), "w")
    silence(0, 1)
    if hasattr(os, "register_at_fork"):
        for pipe in (requests, replies):
            os.register_at_fork(after_in_child=pipe.close)
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
    if light:
        sys.path += path
        _skip_packages_above(module)
    else:
        sys.path[:0] = [folder for folder in path if folder not in sys.path]
    answer = importlib.import_module(module).start(**settings)
    while True:
        write(replies, encode(answer(json.loads(waiting.get()))))


if __name__ == "__main__":
    _serve(**json.loads(sys.argv[1]))
