"""What kernels print. The driver writes it to the process's own output, which a notebook may not show."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass

_STDOUT, _STDERR = 1, 2
_lock = threading.RLock()


@dataclass
class Captured:
    text: str = ""


@functools.cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


@contextlib.contextmanager
def captured(descriptor: int) -> Iterator[Captured]:
    """Its text is there once the block has ended, by an exception too."""
    result = Captured()
    with _lock, tempfile.TemporaryFile() as file:
        _c_library().fflush(None)
        original = os.dup(descriptor)
        try:
            os.dup2(file.fileno(), descriptor)
            yield result
        finally:
            _c_library().fflush(None)
            os.dup2(original, descriptor)
            os.close(original)
            file.seek(0)
            result.text = file.read().decode(errors="replace").replace("\r\n", "\n")


def printed() -> contextlib.AbstractContextManager[Captured]:
    return captured(_STDOUT)


def complaints() -> contextlib.AbstractContextManager[Captured]:
    """Failed assertions, one line for each thread."""
    return captured(_STDERR)
