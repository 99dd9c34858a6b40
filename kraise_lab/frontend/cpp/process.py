"""Starts the libclang worker, and asks it questions."""

from __future__ import annotations

import atexit
import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from kraise_lab.errors import BackendError, CompileError
from kraise_lab.frontend.cpp.worker.serve import TOO_BIG, TOO_SLOW

MAX_SECONDS = 10.0
"""Of processor time."""
MAX_BYTES = 1 << 30

_START = "import sys; sys.path.append(sys.argv[1]); from worker.serve import main; main(sys.argv[2])"
_BOMB_HINT = "look for a macro, a template or an #include that expands without end, or for very deep nesting"


def _library() -> str:
    spec = importlib.util.find_spec("clang")
    for folder in (spec and spec.submodule_search_locations) or ():
        for path in Path(folder, "native").glob("libclang.*"):
            return str(path)
    raise BackendError("CUDA C++ needs libclang: pip install 'libclang>=18,<19'")


class _Worker:
    def __init__(self) -> None:
        self._forget()
        atexit.register(self.stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            process.kill()
            with contextlib.suppress(OSError), process:
                pass

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        line = json.dumps({**request, "limits": (MAX_SECONDS, MAX_BYTES)}).encode() + b"\n"
        with self._lock:
            try:
                answer: dict[str, Any] = json.loads(self._exchange(line))
            except BaseException:
                # After an interrupt too, or the next request would get this one's answer.
                self.stop()
                raise
        if "failure" in answer:
            raise CompileError(answer["failure"], hint=_BOMB_HINT)
        return answer

    def _exchange(self, line: bytes) -> bytes:
        if self.process is None or self.process.poll() is not None:
            self.stop()
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _START, str(Path(__file__).parent), _library()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        with contextlib.suppress(OSError):
            requests.write(line)
            requests.flush()
        answer: bytes = answers.readline()
        if answer.endswith(b"\n"):
            return answer
        reasons = {
            TOO_SLOW: f"the source takes more than {MAX_SECONDS:g} seconds to parse",
            TOO_BIG: f"the source takes more than {MAX_BYTES >> 20:,} MiB to parse",
        }
        raise CompileError(reasons.get(self.process.wait(), "clang crashed on the source"), hint=_BOMB_HINT)


WORKER = _Worker()
