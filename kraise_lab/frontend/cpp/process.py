"""Starts the libclang worker, and asks it questions."""

from __future__ import annotations

import functools
import importlib.util
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kraise_lab.errors import BackendError, CompileError
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.workers import Limits, Worker, WorkerError, python_command

MAX_SECONDS = 10.0
"""Of processor time."""
MAX_BYTES = 1 << 30

_PATIENCE = 6
"""A loaded machine, or an include of a pipe, takes longer by the clock than in processor time."""
_BOMB_HINT = "look for a macro, a template or an #include that expands without end, or for very deep nesting"


def _library() -> str:
    spec = importlib.util.find_spec("clang")
    for folder in (spec and spec.submodule_search_locations) or ():
        for path in Path(folder, "native").glob("libclang.*"):
            return str(path)
    raise BackendError("CUDA C++ needs libclang: pip install 'libclang>=18,<19'")


@functools.cache
def worker() -> Worker:
    return Worker(python_command(f"{__package__}.worker.serve", light=True, library=_library()))


def parse_in_this_process() -> None:
    """For a process that is itself a worker with limits, and for its forks, which then start no other."""
    from kraise_lab.frontend.cpp.worker import serve

    global _reply
    usual = sys.getrecursionlimit()
    reply = serve.start(_library())
    deep = sys.getrecursionlimit()
    sys.setrecursionlimit(usual)
    _reply = deep_recursion(deep)(lambda request: json.loads(json.dumps(reply(request))))


def ask(request: dict[str, Any]) -> dict[str, Any]:
    answer = _reply(request)
    if "failure" in answer:
        raise CompileError(answer["failure"], hint=_BOMB_HINT)
    return answer


def _ask_worker(request: dict[str, Any]) -> dict[str, Any]:
    limits = Limits(_PATIENCE * MAX_SECONDS, MAX_BYTES >> 20, processor_seconds=MAX_SECONDS)
    try:
        answer: dict[str, Any] = worker().ask(request, limits)
    except WorkerError as error:
        if error.cause == "start":
            raise BackendError(f"clang {error}") from None
        reasons = {
            "time": f"the source takes more than {MAX_SECONDS:g} seconds to parse",
            "memory": f"the source takes more than {limits.megabytes:,} MiB to parse",
            "crash": "clang crashed on the source",
        }
        raise CompileError(reasons[error.cause], hint=_BOMB_HINT) from None
    return answer


_reply: Callable[[dict[str, Any]], dict[str, Any]] = _ask_worker
