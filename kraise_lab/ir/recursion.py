"""Nests of operations, and the terms made from them, can be deeper than Python usually recurses."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_wanted: list[int] = []
"""The limit as it was, and then each that is asked for now. All threads share it."""


@contextmanager
def deep_recursion(limit: int = 1_000_000) -> Iterator[None]:
    """Calls from Python to Python use no C stack, so recurse through list comprehensions and not ``map``."""
    with _lock:
        _wanted.extend([limit] if _wanted else [sys.getrecursionlimit(), limit])
        sys.setrecursionlimit(max(_wanted))
    try:
        yield
    finally:
        with _lock:
            del _wanted[_wanted.index(limit, 1)]
            sys.setrecursionlimit(max(_wanted))
            if len(_wanted) == 1:
                _wanted.clear()
